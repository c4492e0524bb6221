//! Runs a program on one frame, with as many threads as turn up.
//!
//! Forking and joining for each of a hundred small steps would cost as much as the steps. So the
//! caller asks rayon for helpers once a frame, and every thread walks through the steps on its
//! own. In each step it takes the tasks of its own queue, which keeps the same pixels in the same
//! cache from step to step, and then steals any that others have left. It waits only for tasks
//! that are running, never for a thread to arrive, so a busy or blocked pool cannot stall a frame.

mod queue;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};

use ndarray::{ArrayView3, ShapeBuilder};

use super::buffer::Buffer;
use super::kernel::{Task, even_part};
use super::layout::View;
use super::program::Program;
use crate::error::Error;
use queue::Queue;

/// The memory for one frame at a time: the arena, the shared buffer, and each worker's scratch.
pub(crate) struct Workspace {
    memory: Buffer,
    state: Arc<SharedState>,
}

/// What the workers of a frame share. The caller is worker 0, and the others are its helpers. A
/// helper that rayon starts late finds the frame closed, or joins a later one.
struct SharedState {
    program: Arc<Program>,
    shared_floats: usize,
    scratch_floats: usize,
    most_workers: usize,
    /// The workers that the open frame is split for, or zero between frames.
    workers: AtomicUsize,
    next_worker: AtomicUsize,
    /// Helpers that rayon has yet to start.
    queued_helpers: AtomicUsize,
    /// Helpers that may be in a frame.
    active_helpers: AtomicUsize,
    image: AtomicPtr<u8>,
    memory: AtomicPtr<f32>,
    /// As `[worker][step]`.
    queues: Vec<Queue>,
    /// The tasks finished in each step.
    finished: Vec<AtomicUsize>,
    /// Set when a worker panics, so that no other waits for its task.
    abandoned: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Workspace {
    pub(crate) fn new(program: &Arc<Program>, most_workers: usize) -> Result<Self, Error> {
        let shared_floats = program.most(|kernel| kernel.shared());
        let scratch_floats = program.most(|kernel| kernel.scratch());
        let floats = scratch_floats
            .saturating_mul(most_workers)
            .saturating_add(shared_floats)
            .saturating_add(program.arena());
        let steps = program.steps().len();
        let state = SharedState {
            program: program.clone(),
            shared_floats,
            scratch_floats,
            most_workers,
            workers: AtomicUsize::new(0),
            next_worker: AtomicUsize::new(0),
            queued_helpers: AtomicUsize::new(0),
            active_helpers: AtomicUsize::new(0),
            image: AtomicPtr::default(),
            memory: AtomicPtr::default(),
            queues: (0..most_workers * steps).map(|_| Queue::default()).collect(),
            finished: (0..steps).map(|_| AtomicUsize::new(0)).collect(),
            abandoned: AtomicBool::new(false),
            panic: Mutex::new(None),
        };
        Ok(Self { memory: Buffer::zeroed(floats)?, state: Arc::new(state) })
    }

    /// Runs the program on `image` with up to `workers` threads, the calling one included.
    ///
    /// A panic on any of them ends the frame, and goes on in the caller once all have left it.
    pub(crate) fn run(&mut self, image: &[u8], workers: usize, after_step: &mut dyn FnMut()) {
        let state = &self.state;
        assert_eq!(image.len(), state.program.input().iter().product::<usize>());
        assert!((1..=state.most_workers).contains(&workers));
        state.queues.iter().for_each(Queue::reset);
        state.finished.iter().for_each(|count| count.store(0, Relaxed));
        state.image.store(image.as_ptr().cast_mut(), Relaxed);
        state.memory.store(self.memory.as_mut_ptr(), Relaxed);
        state.next_worker.store(1, Relaxed);
        state.abandoned.store(false, Relaxed);

        let frame = OpenFrame::new(state, workers);
        for _ in state.queued_helpers.load(Relaxed)..workers - 1 {
            state.queued_helpers.fetch_add(1, Relaxed);
            let state = state.clone();
            rayon::spawn(move || state.help());
        }
        // SAFETY: the frame is open, and helpers are numbered from one up.
        state.catch_panic(|| unsafe { state.work(0, workers, after_step) });
        drop(frame);

        let payload = state.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(payload) = payload {
            panic::resume_unwind(payload);
        }
    }

    /// The last frame's outputs, as `[channels, rows, cols]`.
    pub(crate) fn outputs(&self) -> impl ExactSizeIterator<Item = ArrayView3<'_, f32>> {
        self.state.program.outputs().iter().map(|&View { offset, stride, shape }| {
            let layout =
                (shape.channels, shape.rows, shape.cols).strides((1, shape.cols * stride, stride));
            ArrayView3::from_shape(layout, &self.memory[offset..]).expect("views lie in the arena")
        })
    }
}

/// Lets helpers use the image and the memory. Dropping it waits until the last has left.
struct OpenFrame<'a>(&'a SharedState);

impl<'a> OpenFrame<'a> {
    fn new(state: &'a SharedState, workers: usize) -> Self {
        state.workers.store(workers, SeqCst);
        Self(state)
    }
}

impl Drop for OpenFrame<'_> {
    fn drop(&mut self) {
        self.0.workers.store(0, SeqCst);
        wait_until(|| self.0.active_helpers.load(SeqCst) == 0);
    }
}

impl SharedState {
    fn help(&self) {
        self.queued_helpers.fetch_sub(1, Relaxed);
        self.active_helpers.fetch_add(1, SeqCst);
        let workers = self.workers.load(SeqCst);
        if workers > 0 {
            let worker = self.next_worker.fetch_add(1, Relaxed);
            if worker < workers {
                // SAFETY: the frame was open after `active_helpers` rose, so its caller cannot
                // return until that falls. The counter gives each number out once.
                self.catch_panic(|| unsafe { self.work(worker, workers, &mut || ()) });
            }
        }
        self.active_helpers.fetch_sub(1, SeqCst);
    }

    /// Keeps a panic for the caller. One that reached rayon would abort the process.
    fn catch_panic(&self, work: impl FnOnce()) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(work)) {
            self.abandoned.store(true, Relaxed);
            self.panic.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(payload);
        }
    }

    /// # Safety
    /// The frame's image and memory outlive the call, and no other thread is `worker`.
    unsafe fn work(&self, worker: usize, workers: usize, after_step: &mut dyn FnMut()) {
        let steps = self.program.steps();
        let image_bytes = self.program.input().iter().product();
        // SAFETY: `run` checked the image's length, and the caller vouches for its life.
        let image = unsafe { std::slice::from_raw_parts(self.image.load(Relaxed), image_bytes) };
        let arena = self.memory.load(Relaxed);
        let shared = arena.wrapping_add(self.program.arena());
        let scratch = shared.wrapping_add(self.shared_floats + worker * self.scratch_floats);
        for (index, (step, finished)) in steps.iter().zip(&self.finished).enumerate() {
            let parts = step.kernel.split(workers);
            let tasks = parts[0] * parts[1];
            for owner in (worker..workers).chain(0..worker) {
                if finished.load(Relaxed) == tasks {
                    break;
                }
                // Counted from the end, so that a lone task is the caller's, who is always there.
                let from_end = even_part(tasks, workers - 1 - owner, workers);
                let owned = tasks - from_end.end..tasks - from_end.start;
                let queue = &self.queues[owner * steps.len() + index];
                let mut done = 0;
                while let Some(number) = queue.take(owned.clone(), owner == worker) {
                    let part = [number / parts[1], number % parts[1]];
                    let follows = owner == worker && done > 0;
                    let task = Task { part, parts, follows, image, arena, shared, scratch };
                    // SAFETY: earlier steps have finished, and the queue gives each task out once.
                    unsafe { step.kernel.run(&task) };
                    done += 1;
                }
                if done > 0 {
                    finished.fetch_add(done, Release);
                }
            }
            wait_until(|| finished.load(Acquire) == tasks || self.abandoned.load(Relaxed));
            if self.abandoned.load(Relaxed) {
                return;
            }
            after_step();
        }
    }
}

/// Spins for a few microseconds, and then offers the core to whoever is being waited for.
fn wait_until(ready: impl Fn() -> bool) {
    const SPINS: usize = 400;
    let mut tries = 0;
    while !ready() {
        if tries < SPINS {
            tries += 1;
            std::hint::spin_loop();
        } else {
            std::thread::yield_now();
        }
    }
}
