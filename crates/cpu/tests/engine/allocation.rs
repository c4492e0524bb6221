//! A frame allocates nothing, but for the job that rayon needs for each helper.

use gridsight_backend::Backend;
use gridsight_cpu::{CpuBackend, Options};
use rayon::ThreadPoolBuilder;

use crate::networks::{noise, random_model};

/// The allocations on the calling thread in `frames` frames.
fn allocations(seed: u64, threads: usize, frames: usize) -> allocation_counter::AllocationInfo {
    let model = random_model(seed);
    let options = Options { threads: Some(threads), ..Options::default() };
    let backend = CpuBackend::new(&model, &options).unwrap();
    let images = noise(&model, frames, 0);
    allocation_counter::measure(|| backend.run(images.view(), &mut |_| ()).unwrap())
}

#[test]
fn on_one_thread_no_frame_allocates_not_even_the_first() {
    for seed in 0..60 {
        assert_eq!(allocations(seed, 1, 2).count_total, 0, "seed {seed}");
    }
}

#[test]
fn a_helper_costs_one_small_job_a_frame() {
    let pool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let counted = pool.install(|| allocations(5, 2, 50));
    assert!(
        (1..=50).contains(&counted.count_total) && counted.bytes_total <= 50 * 32,
        "{counted:?}"
    );
}
