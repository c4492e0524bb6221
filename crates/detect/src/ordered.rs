//! A parallel map that keeps its order and never runs far ahead.

use std::sync::Mutex;
use std::sync::mpsc::sync_channel;
use std::thread;

use rayon::ThreadPoolBuilder;

/// Jobs that may wait for the consumer, for each worker. Some slack rides out one slow job.
const JOBS_AHEAD: usize = 3;

/// Runs `work` on up to `workers` threads, and hands the results to `each` in the order of
/// `jobs`, on the calling thread. The first error from `each` stops it, and `each` is dropped
/// before the workers are waited for.
///
/// The workers divide the current rayon pool's count of threads between pools of their own. In
/// one shared pool, a thread that waits inside a job would steal and start another whole job.
pub(crate) fn map<J: Send, R: Send, E>(
    jobs: impl Iterator<Item = J> + Send,
    workers: usize,
    work: impl Fn(J) -> R + Sync,
    each: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    if workers <= 1 {
        return jobs.map(work).try_for_each(each);
    }
    let share = (rayon::current_num_threads() / workers).max(1);
    let jobs = &Mutex::new(jobs.fuse());
    let work = &work;
    thread::scope(|scope| {
        let (queue, pending) = sync_channel(workers * JOBS_AHEAD);
        for _ in 0..workers {
            let queue = queue.clone();
            // A job takes its place in the queue under the lock that it was drawn under.
            let take = move || {
                let mut jobs = jobs.lock().ok()?;
                let (reply, result) = sync_channel(1);
                queue.send(result).ok()?;
                Some((jobs.next()?, reply))
            };
            let serve = move || {
                while let Some((job, reply)) = take() {
                    // This fails only when the consumer has stopped, which `take` then sees too.
                    reply.send(work(job)).ok();
                }
            };
            scope.spawn(move || match ThreadPoolBuilder::new().num_threads(share).build() {
                Ok(pool) => pool.install(serve),
                Err(_) => serve(),
            });
        }
        drop(queue);
        // A place without a result is the end of the jobs, or a panic that the scope passes on.
        pending.into_iter().map_while(|result| result.recv().ok()).try_for_each(each)
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::sync::mpsc::channel;
    use std::time::Duration;

    use super::*;

    #[test]
    fn results_keep_their_order_and_jobs_are_drawn_only_a_little_ahead() {
        let drawn = AtomicUsize::new(0);
        let jobs = (0..).inspect(|_| _ = drawn.fetch_add(1, Ordering::Relaxed));
        let uneven = |job: usize| {
            thread::sleep(Duration::from_micros(job as u64 * 7919 % 500));
            job
        };
        let mut expected = 0;
        let stopped = map(jobs, 3, uneven, |job| {
            assert_eq!(job, expected);
            expected += 1;
            assert!(drawn.load(Ordering::Relaxed) <= expected + 3 * JOBS_AHEAD);
            if job == 200 { Err("enough") } else { Ok(()) }
        });
        assert_eq!(stopped, Err("enough"));
    }

    #[test]
    fn a_result_arrives_while_the_next_job_is_awaited() {
        let (ask, jobs) = channel();
        ask.send(0).unwrap();
        let mut ask = Some(ask);
        let mut last = None;
        let answer = |job| {
            last = Some(job);
            ask.take_if(|_| job == 5);
            ask.iter().try_for_each(|ask| ask.send(job + 1))
        };
        map(jobs.into_iter(), 2, |job| job, answer).unwrap();
        assert_eq!(last, Some(5));
    }
}
