//! Runs a program on one frame, with as many threads as turn up.
//!
//! Forking and joining for each of a hundred small steps would cost as much as the steps. So the
//! caller asks rayon for helpers once a frame, and every thread walks through the steps on its
//! own. In each step it takes the tasks of its own seat, which keeps the same pixels in the same
//! cache from step to step, and then any that others have left. It waits only for tasks that are
//! running, never for a thread to arrive, so a busy or blocked pool cannot stall a frame.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use ndarray::{ArrayView3, ShapeBuilder};

use super::buffer::Buffer;
use super::{Format, Kernel, LINE, Task, View};
use crate::Error;

/// A planned network.
pub(crate) struct Program {
    pub(crate) steps: Vec<Step>,
    /// The image's rows, columns and colours.
    pub(crate) input: [usize; 3],
    pub(crate) outputs: Vec<View>,
    /// The floats in the arena.
    pub(crate) arena: usize,
    pub(crate) formats: BTreeSet<Format>,
}

pub(crate) struct Step {
    pub(crate) label: String,
    pub(crate) kernel: Box<dyn Kernel>,
}

impl Program {
    /// How many threads get enough of a typical step to make up for waiting on each other.
    pub(crate) fn useful_threads(&self) -> usize {
        const LEAST_MULTIPLICATIONS: usize = 500_000;
        let total: usize = self.steps.iter().map(|step| step.kernel.multiplications()).sum();
        (total / self.steps.len().max(1) / LEAST_MULTIPLICATIONS).max(4)
    }

    fn most(&self, floats: fn(&dyn Kernel) -> usize) -> usize {
        let most = self.steps.iter().map(|step| floats(&*step.kernel)).max();
        most.unwrap_or(0).next_multiple_of(LINE)
    }
}

/// The memory for one frame at a time: the arena, the handover, and each seat's scratch.
pub(crate) struct Workspace {
    memory: Buffer,
    crew: Arc<Crew>,
}

/// What the threads of a frame share. A helper that rayon starts late finds the frame closed, or
/// joins a later one.
struct Crew {
    program: Arc<Program>,
    handover: usize,
    scratch: usize,
    seats: usize,
    /// The seats of the open frame, or zero between frames.
    threads: AtomicUsize,
    next_seat: AtomicUsize,
    /// Helpers that rayon has yet to start, and helpers that may be in a frame.
    queued: AtomicUsize,
    inside: AtomicUsize,
    image: AtomicPtr<u8>,
    memory: AtomicPtr<f32>,
    /// As `[seat][step]`.
    queues: Vec<Queue>,
    /// The tasks finished in each step.
    finished: Vec<AtomicUsize>,
}

impl Workspace {
    pub(crate) fn new(program: &Arc<Program>, seats: usize) -> Result<Self, Error> {
        let (handover, scratch) =
            (program.most(|it| it.handover()), program.most(|it| it.scratch()));
        let floats = program.arena + handover + seats * scratch;
        let memory =
            Buffer::try_zeroed(floats).ok_or(Error::OutOfMemory { megabytes: floats >> 18 })?;
        let steps = program.steps.len();
        let crew = Crew {
            program: program.clone(),
            handover,
            scratch,
            seats,
            threads: AtomicUsize::new(0),
            next_seat: AtomicUsize::new(0),
            queued: AtomicUsize::new(0),
            inside: AtomicUsize::new(0),
            image: AtomicPtr::default(),
            memory: AtomicPtr::default(),
            queues: (0..seats * steps).map(|_| Queue::default()).collect(),
            finished: (0..steps).map(|_| AtomicUsize::new(0)).collect(),
        };
        Ok(Self { memory, crew: Arc::new(crew) })
    }

    /// Runs the program on `image` with up to `threads` threads, the calling one included.
    pub(crate) fn run(&mut self, image: &[u8], threads: usize, after_step: &mut dyn FnMut()) {
        let crew = &self.crew;
        assert_eq!(image.len(), crew.program.input.iter().product::<usize>());
        assert!((1..=crew.seats).contains(&threads));
        crew.queues.iter().for_each(|queue| queue.0.store(0, Relaxed));
        crew.finished.iter().for_each(|count| count.store(0, Relaxed));
        crew.image.store(image.as_ptr().cast_mut(), Relaxed);
        crew.memory.store(self.memory.as_mut_ptr(), Relaxed);
        crew.next_seat.store(1, Relaxed);

        let _open = OpenFrame::new(crew, threads);
        for _ in crew.queued.load(Relaxed)..threads - 1 {
            crew.queued.fetch_add(1, Relaxed);
            let crew = crew.clone();
            rayon::spawn(move || crew.help());
        }
        // SAFETY: the frame is open, and helpers take the seats from one up.
        unsafe { crew.work(0, threads, after_step) };
    }

    /// The last frame's outputs, as `[channels, rows, cols]`.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = ArrayView3<'_, f32>> {
        self.crew.program.outputs.iter().map(|&View { offset, stride, shape }| {
            let layout =
                (shape.channels, shape.rows, shape.cols).strides((1, shape.cols * stride, stride));
            ArrayView3::from_shape(layout, &self.memory[offset..]).expect("views lie in the arena")
        })
    }
}

/// Lets helpers use the image and the memory. Dropping it waits until the last has left.
struct OpenFrame<'a>(&'a Crew);

impl<'a> OpenFrame<'a> {
    fn new(crew: &'a Crew, threads: usize) -> Self {
        crew.threads.store(threads, SeqCst);
        Self(crew)
    }
}

impl Drop for OpenFrame<'_> {
    fn drop(&mut self) {
        self.0.threads.store(0, SeqCst);
        wait_until(|| self.0.inside.load(SeqCst) == 0);
    }
}

impl Crew {
    fn help(&self) {
        self.queued.fetch_sub(1, Relaxed);
        self.inside.fetch_add(1, SeqCst);
        let threads = self.threads.load(SeqCst);
        if threads > 0 {
            let seat = self.next_seat.fetch_add(1, Relaxed);
            if seat < threads {
                // SAFETY: the frame was open after `inside` rose, so its caller cannot return
                // until `inside` falls. The counter gives each seat out once.
                unsafe { self.work(seat, threads, &mut || ()) };
            }
        }
        self.inside.fetch_sub(1, SeqCst);
    }

    /// # Safety
    /// The frame's image and memory outlive the call, and no other thread has `seat`.
    unsafe fn work(&self, seat: usize, threads: usize, after_step: &mut dyn FnMut()) {
        let (steps, arena) = (&self.program.steps, self.memory.load(Relaxed));
        let image = self.image.load(Relaxed).cast_const();
        let handover = arena.wrapping_add(self.program.arena);
        let scratch = handover.wrapping_add(self.handover + seat * self.scratch);
        for (index, (step, finished)) in steps.iter().zip(&self.finished).enumerate() {
            let parts = step.kernel.split(threads);
            let tasks = parts[0] * parts[1];
            for owner in (seat..threads).chain(0..seat) {
                if finished.load(Relaxed) == tasks {
                    break;
                }
                let owned =
                    (owner * tasks).div_ceil(threads)..((owner + 1) * tasks).div_ceil(threads);
                let queue = &self.queues[owner * steps.len() + index];
                let mut done = 0;
                while let Some(task) = queue.take(owned.clone(), owner == seat) {
                    let (part, follows) =
                        ([task / parts[1], task % parts[1]], owner == seat && done > 0);
                    // SAFETY: earlier steps have finished, and the queue gives each task out once.
                    unsafe {
                        step.kernel.run(&Task {
                            part,
                            parts,
                            follows,
                            image,
                            arena,
                            handover,
                            scratch,
                        })
                    };
                    done += 1;
                }
                if done > 0 {
                    finished.fetch_add(done, Release);
                }
            }
            wait_until(|| finished.load(Acquire) == tasks);
            after_step();
        }
    }
}

/// How many of one seat's tasks have been taken from the front (low half) and back (high half).
#[derive(Default)]
struct Queue(AtomicU64);

impl Queue {
    /// The seat's own thread takes from the front and others from the back, so that the owner's
    /// tasks follow each other.
    fn take(&self, tasks: Range<usize>, own: bool) -> Option<usize> {
        let halves = |taken: u64| (taken as u32 as usize, (taken >> 32) as usize);
        let one_more = |taken| {
            let (front, back) = halves(taken);
            (front + back < tasks.len()).then_some(taken + if own { 1 } else { 1 << 32 })
        };
        let (front, back) = halves(self.0.fetch_update(Relaxed, Relaxed, one_more).ok()?);
        Some(if own { tasks.start + front } else { tasks.end - 1 - back })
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
