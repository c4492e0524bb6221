//! What a step of a program is, and how its work is cut into tasks.

use std::ops::Range;

use super::layout::{Destination, OutputRows, Rows, View};

/// One step of a program.
pub(crate) trait Kernel: Send + Sync {
    /// All of the arena that it touches.
    fn access(&self) -> Access;

    /// Into how many parts to cut the work for `threads`, along two axes of the kernel's choice.
    fn split(&self, threads: usize) -> [usize; 2] {
        [threads, 1]
    }

    /// The floats of scratch memory that each thread needs.
    fn scratch(&self) -> usize {
        0
    }

    /// The floats that it needs in the buffer that all threads share, outside the arena.
    fn shared(&self) -> usize {
        0
    }

    /// The multiplications of one frame.
    fn multiplications(&self) -> u64 {
        0
    }

    /// Does one part of the work.
    ///
    /// # Safety
    /// The [rules of the kernels](super) hold, and `task.parts` came from [`Self::split`].
    unsafe fn run(&self, task: &Task);
}

/// The parts of the arena that a kernel reads and writes.
#[derive(Debug, Clone)]
pub(crate) struct Access {
    pub(super) reads: Vec<View>,
    pub(super) writes: Option<View>,
    /// Whether it also touches the lanes from each view's last channel to the end of that vector.
    pub(super) whole_vectors: bool,
}

impl Access {
    pub(super) fn by_vectors(reads: impl IntoIterator<Item = View>, writes: View) -> Self {
        Self { reads: reads.into_iter().collect(), writes: Some(writes), whole_vectors: true }
    }

    pub(super) fn by_floats(reads: impl IntoIterator<Item = View>, writes: View) -> Self {
        Self { whole_vectors: false, ..Self::by_vectors(reads, writes) }
    }

    /// By vectors, from `input` and the residual to `output`.
    pub(super) fn to_destination(input: Option<View>, output: &Destination) -> Self {
        Self::by_vectors(input.into_iter().chain(output.residual), output.view)
    }
}

/// One part of a step, and the memory that it works in.
pub(crate) struct Task<'a> {
    pub(super) part: [usize; 2],
    pub(super) parts: [usize; 2],
    /// Whether this thread has just done the step's previous task, and left its scratch memory.
    pub(super) follows: bool,
    /// RGB bytes, as `[rows][cols][3]`.
    pub(super) image: &'a [u8],
    pub(super) arena: *mut f32,
    pub(super) shared: *mut f32,
    pub(super) scratch: *mut f32,
}

impl Task<'_> {
    /// This task's share of `total` items along `axis`. It may be empty.
    pub(super) fn share(&self, axis: usize, total: usize) -> Range<usize> {
        even_part(total, self.part[axis], self.parts[axis])
    }

    /// A row for each pixel of `view`.
    pub(super) fn rows(&self, view: &View) -> Rows {
        Rows { first: self.arena.wrapping_add(view.offset), stride: view.stride }
    }

    /// A row for each pixel of `destination`, from `pixel` on.
    pub(super) fn output(&self, destination: &Destination, pixel: usize) -> OutputRows {
        OutputRows {
            rows: self.rows(&destination.view).skip(pixel, 0),
            residual: destination.residual.map(|view| self.rows(&view).skip(pixel, 0)),
            final_activation: destination.final_activation,
        }
    }
}

/// Part `part` of `total` items that are cut into `parts` of nearly equal length.
pub(super) fn even_part(total: usize, part: usize, parts: usize) -> Range<usize> {
    // The product passes 32 bits in a layer of a million pixels.
    let boundary = |part: usize| (part as u64 * total as u64 / parts as u64) as usize;
    boundary(part)..boundary(part + 1)
}

/// Cuts `range` into the fewest runs of at most `most` items, of nearly equal length.
pub(super) fn even_runs(range: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    let runs = range.len().div_ceil(most);
    (0..runs).map(move |run| {
        let part = even_part(range.len(), run, runs);
        range.start + part.start..range.start + part.end
    })
}

/// Into how many parts to cut the `rows` and the `panels` of a product, so that no task has more
/// than `most_rows`. Panels are cut only if threads would otherwise get fewer than `least_rows`
/// each, since every task must then prepare the same rows again.
pub(super) fn split_product(
    [rows, panels]: [usize; 2],
    [least_rows, most_rows]: [usize; 2],
    threads: usize,
) -> [usize; 2] {
    let blocks = rows.div_ceil(most_rows);
    let even = blocks.next_multiple_of(threads);
    if rows / even >= least_rows || blocks >= threads {
        return [even.min(rows), 1];
    }
    let blocks = (rows / least_rows).clamp(blocks, threads);
    [blocks, threads.div_ceil(blocks).min(panels)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_tile_a_layer_whose_pixels_times_parts_pass_32_bits() {
        let mut next = 0;
        for part in 0..4370 {
            let pixels = even_part(1 << 20, part, 4370);
            assert!(pixels.start == next && matches!(pixels.len(), 239 | 240), "{pixels:?}");
            next = pixels.end;
        }
        assert_eq!(next, 1 << 20);
    }
}
