//! The engine behind the [`Backend`] interface.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use gridsight_backend::{Backend, BackendError};
use gridsight_model::Model;
use ndarray::{ArrayView3, ArrayView4};

use crate::error::Error;
use crate::kernels::{Format, Processor, Program, Workspace};
use crate::options::Options;
use crate::plan;

/// The most outputs that a frame passes on without allocating.
const FEW_OUTPUTS: usize = 8;

/// One model, planned for its input size.
///
/// Many threads may run it at once. They share its weights, and each borrows an arena that is
/// kept for later frames. Results do not depend on the number of threads.
pub struct CpuBackend {
    program: Arc<Program>,
    processor: Processor,
    formats: BTreeSet<Format>,
    most_threads: usize,
    idle: Mutex<Vec<Workspace>>,
    /// Frames in progress, which divide the threads between them.
    running: AtomicUsize,
}

/// What one step of the plan costs. A step is one or more fused layers.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StepProfile {
    /// The step's last layer, its shape and its method.
    pub label: String,
    /// The multiplications that the step really does, after Winograd's savings.
    pub multiplications: u64,
    /// Wall time.
    pub time: Duration,
}

impl CpuBackend {
    /// Plans `model` at its input size, and packs a copy of its weights.
    ///
    /// Batch norm is folded on the way, so there is no need to call [`Model::folded`] first.
    pub fn new(model: &Model, options: &Options) -> Result<Self, Error> {
        let processor = options.processor()?;
        let target = plan::Target::new(processor, options.precision);
        let (program, formats) = plan::compile(model, target)?;
        let program = Arc::new(program);
        let most_threads = options.most_threads().min(program.useful_threads());
        let idle = Mutex::new(vec![Workspace::new(&program, most_threads)?]);
        Ok(Self { program, processor, formats, most_threads, idle, running: AtomicUsize::new(0) })
    }

    /// Runs one `[rows, cols, 3]` RGB image, and times each step.
    pub fn profile(&self, image: ArrayView3<'_, u8>) -> Result<Vec<StepProfile>, Error> {
        let steps = self.program.steps();
        let mut times = Vec::with_capacity(steps.len() + 1);
        times.push(Instant::now());
        self.run_frame(image, &mut || times.push(Instant::now()), &mut |_| ())?;
        let profiles = steps.iter().zip(times.windows(2)).map(|(step, span)| StepProfile {
            label: step.label.clone(),
            multiplications: step.kernel.multiplications(),
            time: span[1] - span[0],
        });
        Ok(profiles.collect())
    }

    fn run_frame(
        &self,
        image: ArrayView3<'_, u8>,
        after_step: &mut dyn FnMut(),
        each: &mut dyn FnMut(&[ArrayView3<'_, f32>]),
    ) -> Result<(), Error> {
        let expected = self.program.input();
        let found = image.dim().into();
        if found != expected {
            return Err(Error::InputShape { expected, found });
        }
        let image = image.as_standard_layout();
        let bytes = image.as_slice().expect("standard layout is contiguous");
        let spare = self.idle().pop();
        let mut workspace =
            spare.map_or_else(|| Workspace::new(&self.program, self.most_threads), Ok)?;

        let running = Running::start(&self.running);
        workspace.run(bytes, self.threads(running.frames), after_step);
        drop(running);

        with_outputs(&workspace, each);
        self.idle().push(workspace);
        Ok(())
    }

    /// The threads for one of `frames` frames that are in progress.
    fn threads(&self, frames: usize) -> usize {
        // Asking rayon for its size would start its pool.
        if self.most_threads == 1 {
            return 1;
        }
        (rayon::current_num_threads() / frames).clamp(1, self.most_threads)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Workspace>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Counts one frame as in progress until it ends or panics.
struct Running<'a> {
    counter: &'a AtomicUsize,
    /// The frames in progress at its start, itself included.
    frames: usize,
}

impl<'a> Running<'a> {
    fn start(counter: &'a AtomicUsize) -> Self {
        Self { counter, frames: counter.fetch_add(1, Relaxed) + 1 }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.counter.fetch_sub(1, Relaxed);
    }
}

/// Calls `each` with the outputs of the frame that `workspace` has just run.
fn with_outputs(workspace: &Workspace, each: &mut dyn FnMut(&[ArrayView3<'_, f32>])) {
    let mut outputs = workspace.outputs();
    let count = outputs.len();
    if count > FEW_OUTPUTS {
        return each(&outputs.collect::<Vec<_>>());
    }
    let filler = ArrayView3::from_shape((0, 0, 0), &[]).expect("an empty view needs no values");
    let few: [_; FEW_OUTPUTS] = std::array::from_fn(|_| outputs.next().unwrap_or(filler));
    each(&few[..count]);
}

impl Backend for CpuBackend {
    fn run(
        &self,
        images: ArrayView4<'_, u8>,
        each: &mut dyn FnMut(&[ArrayView3<'_, f32>]),
    ) -> Result<(), BackendError> {
        Ok(images.outer_iter().try_for_each(|image| self.run_frame(image, &mut || (), each))?)
    }

    fn describe(&self) -> String {
        let formats: Vec<_> = self.formats.iter().map(ToString::to_string).collect();
        format!("native {}, {}", self.processor.instructions(), formats.join("/"))
    }
}

impl std::fmt::Debug for CpuBackend {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("CpuBackend").field(&self.describe()).finish()
    }
}
