//! Which CPUs a thread runs on, and how much of them the process has used.

const SET_BYTES: usize = size_of::<libc::cpu_set_t>();

fn empty_set() -> libc::cpu_set_t {
    // SAFETY: the set is a bit mask, for which any bits are valid.
    unsafe { std::mem::zeroed() }
}

/// The CPUs that the calling thread may run on, in order. Empty if Linux does not say.
pub(crate) fn allowed_cpus() -> Vec<usize> {
    let mut set = empty_set();
    // SAFETY: the pointer is to a local of that size. A failure leaves it empty.
    unsafe { libc::sched_getaffinity(0, SET_BYTES, &mut set) };
    // SAFETY: each index lies inside the set.
    (0..8 * SET_BYTES).filter(|&cpu| unsafe { libc::CPU_ISSET(cpu, &set) }).collect()
}

/// Lets the calling thread run only on `cpus`. If Linux refuses, it stays where it may be now.
pub(crate) fn allow_cpus(cpus: &[usize]) {
    let mut set = empty_set();
    for &cpu in cpus.iter().filter(|&&cpu| cpu < 8 * SET_BYTES) {
        // SAFETY: the index lies inside the set.
        unsafe { libc::CPU_SET(cpu, &mut set) };
    }
    // SAFETY: the pointer is to a local of that size.
    unsafe { libc::sched_setaffinity(0, SET_BYTES, &set) };
}

/// The CPU that the calling thread is on.
pub(crate) fn current_cpu() -> usize {
    // SAFETY: it takes no arguments.
    unsafe { libc::sched_getcpu() }.try_into().unwrap_or(0)
}

/// The CPU time of all of this process's threads so far.
pub(crate) fn process_cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}
