//! Running Rust on libtorch's threads, which are an OpenMP team.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::error::{Error, Result};

unsafe extern "C" {
    fn torch_parallel_for(
        begin: i64,
        end: i64,
        grain: i64,
        work: unsafe extern "C" fn(i64, i64, *mut c_void),
        context: *mut c_void,
    ) -> i32;
}

/// Does every job, or fails. A job's panic goes on in the caller.
///
/// It uses libtorch's threads, because they spin between operators and would fight a second pool
/// for the cores. Each takes consecutive jobs, as in libtorch's own operators, so it tends to find
/// its part of a tensor still in its cache.
pub(crate) fn on_team<Job: Send>(
    jobs: impl Iterator<Item = Job>,
    work: impl Fn(Job) -> Result<()> + Sync,
) -> Result<()> {
    type Worker<'a> = &'a (dyn Fn(Range<usize>) + Sync);
    unsafe extern "C" fn run(begin: i64, end: i64, worker: *mut c_void) {
        // SAFETY: it is the pointer that was passed below.
        unsafe { (*worker.cast::<Worker<'_>>())(begin as usize..end as usize) }
    }

    let jobs: Vec<_> = jobs.map(|job| Mutex::new(Some(job))).collect();
    let overall = Mutex::new(Ok(Ok(())));
    let mut worker: Worker<'_> = &|share| {
        let mut own = jobs[share].iter().filter_map(|job| job.lock().ok()?.take());
        // A panic that reached C++ would abort the process.
        let result = catch_unwind(AssertUnwindSafe(|| own.try_for_each(&work)));
        if !matches!(result, Ok(Ok(()))) {
            *overall.lock().unwrap_or_else(PoisonError::into_inner) = result;
        }
    };
    // SAFETY: the call returns once every thread is done with `worker`, which they may share.
    let status =
        unsafe { torch_parallel_for(0, jobs.len() as i64, 1, run, (&raw mut worker).cast()) };
    match overall.into_inner().unwrap_or_else(PoisonError::into_inner) {
        Err(panic) => resume_unwind(panic),
        Ok(Ok(())) if status != 0 => Err(Error::Torch("its threads could not run".into())),
        Ok(result) => result,
    }
}

/// What a compiler turns `#pragma omp parallel` into: the work, its data, the threads and flags.
type Parallel =
    unsafe extern "C" fn(unsafe extern "C" fn(*mut c_void), *mut c_void, c_uint, c_uint);

/// The OpenMP runtime that libtorch has loaded.
#[derive(Clone, Copy)]
pub(crate) struct OpenMp {
    parallel: Parallel,
    proc_bind: unsafe extern "C" fn() -> c_int,
    set_threads: unsafe extern "C" fn(c_int),
}

impl OpenMp {
    /// `None` if libtorch was built without one. It is looked up by name, since PyTorch's wheels
    /// ship it under no name that a linker accepts.
    pub(crate) fn find() -> Option<Self> {
        static FOUND: OnceLock<Option<OpenMp>> = OnceLock::new();
        // SAFETY: libgomp's manual gives the functions these types.
        *FOUND.get_or_init(|| unsafe {
            Some(Self {
                parallel: function(c"GOMP_parallel")?,
                proc_bind: function(c"omp_get_proc_bind")?,
                set_threads: function(c"omp_set_num_threads")?,
            })
        })
    }

    /// Does `work` with libtorch's operators planned for, and run on, this many threads.
    pub(crate) fn with_threads<T>(self, threads: usize, work: impl FnOnce() -> T) -> T {
        // This also has libtorch set up a new thread now, rather than undo our setting later.
        let earlier = tch::get_num_threads();
        // SAFETY: it sets a number that belongs to the calling thread.
        unsafe { (self.set_threads)(threads as c_int) };
        let result = catch_unwind(AssertUnwindSafe(work));
        // SAFETY: as above.
        unsafe { (self.set_threads)(earlier) };
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Whether the user has tied the threads to CPUs, as with `OMP_PROC_BIND`.
    pub(crate) fn binds_threads(self) -> bool {
        // SAFETY: it takes no arguments.
        unsafe { (self.proc_bind)() != 0 }
    }

    /// Calls `work` once on each thread of the caller's team, the caller included. The team then
    /// has `threads` threads, which live as long as the caller does. `work` must not panic.
    pub(crate) fn on_each_thread(self, threads: usize, mut work: &(dyn Fn() + Sync)) {
        unsafe extern "C" fn run(work: *mut c_void) {
            // SAFETY: it is the pointer that was passed below.
            unsafe { (*work.cast::<&(dyn Fn() + Sync)>())() }
        }
        // SAFETY: the call returns once every thread is done with `work`, which they may share.
        unsafe { (self.parallel)(run, (&raw mut work).cast(), threads as c_uint, 0) }
    }
}

/// The loaded function called `name`, if there is one.
///
/// # Safety
/// `F` is a pointer to a function of its type.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: the name is a C string, and the caller vouches for the type.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jobs_error_or_panic_reaches_the_caller() {
        let failed = on_team(0..8, |job| match job {
            5 => Err(Error::allocating::<u8>(5)),
            _ => Ok(()),
        });
        assert!(matches!(failed, Err(Error::OutOfMemory(_))));

        let panicked = catch_unwind(|| {
            on_team(0..8, |job| if job == 7 { panic!("the last") } else { Ok(()) })
        });
        assert_eq!(panicked.unwrap_err().downcast_ref(), Some(&"the last"));
    }
}
