//! A planned network, checked once so that its frames need no checks.

use super::kernel::{Access, Kernel};
use super::layout::{LINE, View};
use crate::error::Error;

/// Steps that are known to stay inside an arena, and never to write where they read.
pub(crate) struct Program {
    steps: Vec<Step>,
    input: [usize; 3],
    outputs: Vec<View>,
    arena: usize,
}

pub(crate) struct Step {
    pub(crate) label: String,
    pub(crate) kernel: Box<dyn Kernel>,
}

impl Program {
    /// Checks `steps` and `outputs` against an arena of `arena` floats, for vectors of `lanes`.
    /// `input` is the image's rows, columns and colours.
    pub(crate) fn new(
        steps: Vec<Step>,
        input: [usize; 3],
        outputs: Vec<View>,
        arena: usize,
        lanes: usize,
    ) -> Result<Self, Error> {
        let check = |access: &Access, step: &str| {
            check_access(access, arena, lanes)
                .map_err(|fault| Error::InvalidPlan { step: step.to_owned(), fault })
        };
        for step in &steps {
            check(&step.kernel.access(), &step.label)?;
        }
        check(&Access { reads: outputs.clone(), writes: None, whole_vectors: false }, "outputs")?;
        Ok(Self { steps, input, outputs, arena })
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The image's rows, columns and colours.
    pub(crate) fn input(&self) -> [usize; 3] {
        self.input
    }

    pub(super) fn outputs(&self) -> &[View] {
        &self.outputs
    }

    /// The floats in the arena.
    pub(super) fn arena(&self) -> usize {
        self.arena
    }

    /// How many threads get enough of a typical step to make up for waiting on each other.
    pub(crate) fn useful_threads(&self) -> usize {
        const LEAST_MULTIPLICATIONS: u64 = 500_000;
        let total: u64 = self.steps.iter().map(|step| step.kernel.multiplications()).sum();
        let typical = total / self.steps.len().max(1) as u64;
        (typical / LEAST_MULTIPLICATIONS).clamp(4, u16::MAX.into()) as usize
    }

    /// The most `floats` that any step needs, in whole cache lines.
    pub(super) fn most(&self, floats: fn(&dyn Kernel) -> usize) -> usize {
        let most = self.steps.iter().map(|step| floats(&*step.kernel)).max();
        most.unwrap_or(0).div_ceil(LINE).saturating_mul(LINE)
    }
}

fn check_access(access: &Access, arena: usize, lanes: usize) -> Result<(), &'static str> {
    let lanes = if access.whole_vectors { lanes } else { 1 };
    let footprint = |view: &View| {
        let width = view.shape.channels.next_multiple_of(lanes);
        if width == 0 || width > view.stride {
            return Err("has pixels that overlap each other");
        }
        match end_of(view, width) {
            Some(end) if end <= arena => {
                Ok(Footprint { start: view.offset, end, width, stride: view.stride })
            }
            _ => Err("reaches outside the arena"),
        }
    };
    let written = access.writes.as_ref().map(footprint).transpose()?;
    for view in &access.reads {
        let read = footprint(view)?;
        if written.is_some_and(|written| written.overlaps(read)) {
            return Err("writes where it reads");
        }
    }
    Ok(())
}

/// Where the `width` floats of the last pixel end. `None` if there is none, or on overflow.
fn end_of(view: &View, width: usize) -> Option<usize> {
    let last_pixel = view.shape.rows.checked_mul(view.shape.cols)?.checked_sub(1)?;
    last_pixel.checked_mul(view.stride)?.checked_add(view.offset)?.checked_add(width)
}

/// The first `width` floats of every `stride`, from `start` to `end`.
#[derive(Clone, Copy)]
struct Footprint {
    start: usize,
    end: usize,
    width: usize,
    stride: usize,
}

impl Footprint {
    fn overlaps(self, other: Self) -> bool {
        let (first, second) = if self.start <= other.start { (self, other) } else { (other, self) };
        if first.end <= second.start {
            return false;
        }
        // Different channels of one tensor interleave without touching.
        let shift = (second.start - first.start) % first.stride;
        let fits_between = shift >= first.width && shift + second.width <= first.stride;
        first.stride != second.stride || !fits_between
    }
}

#[cfg(test)]
mod tests {
    use gridsight_model::Shape;

    use super::*;
    use crate::kernels::CopyChannels;

    /// Four pixels.
    fn view(offset: usize, stride: usize, channels: usize) -> View {
        View { offset, stride, shape: Shape::new(channels, 2, 2) }
    }

    fn fault(read: View, written: View) -> Option<&'static str> {
        check_access(&Access::by_vectors([read], written), 256, 16).err()
    }

    #[test]
    fn separate_blocks_and_separate_channels_pass() {
        assert_eq!(fault(view(0, 32, 32), view(128, 32, 20)), None);
        assert_eq!(fault(view(16, 48, 16), view(32, 48, 16)), None);
        assert_eq!(fault(view(32, 48, 16), view(0, 48, 17)), None);
    }

    #[test]
    fn overlaps_are_found_down_to_the_lanes_past_the_last_channel() {
        for (read, written) in [
            (view(0, 32, 32), view(112, 16, 16)),
            (view(0, 32, 16), view(32, 32, 16)),
            (view(24, 48, 16), view(0, 48, 20)),
            (view(0, 48, 16), view(32, 48, 32)),
            (view(0, 32, 16), view(16, 48, 16)),
        ] {
            assert_eq!(fault(read, written), Some("writes where it reads"), "{read:?}");
        }
    }

    #[test]
    fn views_must_fit_the_arena_and_their_stride() {
        let inside = view(0, 16, 16);
        assert_eq!(fault(inside, view(193, 16, 1)), Some("reaches outside the arena"));
        assert_eq!(fault(view(usize::MAX, 16, 1), inside), Some("reaches outside the arena"));
        assert_eq!(fault(inside, view(64, 24, 20)), Some("has pixels that overlap each other"));
    }

    #[test]
    fn a_program_is_refused_with_the_step_named() {
        let kernel = Box::new(CopyChannels::new(view(0, 16, 8), view(4, 16, 8), 1));
        let steps = vec![Step { label: "join".to_owned(), kernel }];
        let error = Program::new(steps, [2, 2, 3], Vec::new(), 256, 16).err().unwrap();
        assert!(error.to_string().contains("join writes where it reads"), "{error}");
    }
}
