//! Workers, with a kernel that makes all of them meet in one step.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::*;
use crate::kernels::kernel::{Access, Kernel};
use crate::kernels::program::Step;

const WORKERS: usize = 3;
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Each task waits until all have started, so each must be on a thread of its own.
struct Meeting {
    arrived: AtomicUsize,
    /// The task that then panics, in the first frame only.
    faulty: Option<usize>,
}

impl Kernel for Meeting {
    fn access(&self) -> Access {
        Access { reads: Vec::new(), writes: None, whole_vectors: false }
    }

    unsafe fn run(&self, task: &Task) {
        let frame = self.arrived.fetch_add(1, SeqCst) / WORKERS;
        let start = Instant::now();
        wait_until(|| {
            assert!(start.elapsed() < PATIENCE, "a helper never came");
            self.arrived.load(SeqCst) >= (frame + 1) * WORKERS
        });
        assert!(frame > 0 || self.faulty != Some(task.part[0]), "the kernel failed");
    }
}

/// Runs two frames, and gives the message of each that panics.
fn two_frames(faulty: Option<usize>) -> [Option<&'static str>; 2] {
    let kernel = Box::new(Meeting { arrived: AtomicUsize::new(0), faulty });
    let steps = vec![Step { label: String::new(), kernel }];
    let program = Arc::new(Program::new(steps, [0; 3], Vec::new(), 0, 1).unwrap());
    let mut workspace = Workspace::new(&program, WORKERS).unwrap();
    let (sender, receiver) = mpsc::channel();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(WORKERS).build().unwrap();
    pool.spawn(move || {
        for _ in 0..2 {
            let frame = AssertUnwindSafe(|| workspace.run(&[], WORKERS, &mut || ()));
            let payload = panic::catch_unwind(frame).err();
            sender.send(payload.map(|it| *it.downcast::<&str>().unwrap())).unwrap();
        }
    });
    std::array::from_fn(|_| receiver.recv_timeout(2 * PATIENCE).expect("the frame hangs"))
}

#[test]
fn helpers_join_every_frame() {
    assert_eq!(two_frames(None), [None, None]);
}

#[test]
fn a_panic_on_any_worker_reaches_the_caller_and_the_next_frame_runs() {
    for faulty in 0..WORKERS {
        assert_eq!(two_frames(Some(faulty)), [Some("the kernel failed"), None]);
    }
}
