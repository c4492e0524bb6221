//! Threads, pools, batches and wrong input.

use std::sync::{Arc, Barrier};

use gridsight_backend::{Backend, Precision};
use gridsight_cpu::{CpuBackend, Error, InstructionSet, Options};
use ndarray::{Array4, s};
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::networks::{noise, outputs, random_model};

fn on_threads(threads: usize) -> Options {
    Options { threads: Some(threads), ..Options::default() }
}

#[test]
fn results_are_identical_in_pools_of_any_size() {
    let pools =
        [2, 3, 8].map(|threads| ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    for seed in 0..60 {
        let model = random_model(seed);
        let images = noise(&model, 2, seed);
        let expected = outputs(&CpuBackend::new(&model, &on_threads(1)).unwrap(), &images);
        let backend = CpuBackend::new(&model, &on_threads(8)).unwrap();
        for pool in &pools {
            assert_eq!(pool.install(|| outputs(&backend, &images)), expected, "seed {seed}");
        }
    }
}

#[test]
fn many_callers_share_one_backend() {
    let model = random_model(7);
    let backend = CpuBackend::new(&model, &on_threads(4)).unwrap();
    let frames: Vec<_> = (0..8).map(|seed| noise(&model, 1, seed)).collect();
    let expected: Vec<_> = frames.iter().map(|frame| outputs(&backend, frame)).collect();
    let check =
        |index: usize| assert_eq!(outputs(&backend, &frames[index % 8]), expected[index % 8]);
    std::thread::scope(|scope| {
        for caller in 0..6 {
            scope.spawn(move || (caller..caller + 100).for_each(check));
        }
        let pool = ThreadPoolBuilder::new().num_threads(8).build().unwrap();
        pool.install(|| (0..400).into_par_iter().for_each(check));
    });
}

#[test]
fn a_frame_finishes_while_the_rest_of_the_pool_is_blocked() {
    let model = random_model(3);
    let backend = CpuBackend::new(&model, &on_threads(2)).unwrap();
    let images = noise(&model, 3, 0);
    let expected = outputs(&backend, &images);
    let pool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let barrier = Arc::new(Barrier::new(2));
    let blocker = barrier.clone();
    pool.spawn(move || {
        blocker.wait();
        blocker.wait();
    });
    barrier.wait();
    let found = pool.install(|| outputs(&backend, &images));
    barrier.wait();
    assert_eq!(found, expected);
}

#[test]
fn an_empty_batch_makes_no_call_and_strided_images_work() {
    let model = random_model(1);
    let backend = CpuBackend::new(&model, &Options::default()).unwrap();
    assert!(outputs(&backend, &noise(&model, 0, 0)).is_empty());
    let flipped = noise(&model, 1, 0).slice_move(s![.., ..;-1, .., ..;-1]);
    assert_eq!(
        outputs(&backend, &flipped),
        outputs(&backend, &flipped.as_standard_layout().into_owned())
    );
}

#[test]
fn images_of_another_size_are_refused() {
    let backend = CpuBackend::new(&random_model(1), &Options::default()).unwrap();
    let error = backend.run(Array4::zeros((1, 30, 40, 3)).view(), &mut |_| panic!()).unwrap_err();
    assert!(error.to_string().ends_with("not [30, 40, 3]"), "{error}");
}

#[test]
fn instructions_are_chosen_by_name_and_missing_ones_are_refused() {
    let with = |set| Options { instructions: Some(set), precision: Precision::F32, threads: None };
    let scalar = CpuBackend::new(&random_model(1), &with("Scalar".parse().unwrap())).unwrap();
    assert_eq!(scalar.describe(), "native scalar, f32");
    assert!(matches!("sse9".parse::<InstructionSet>(), Err(Error::UnknownInstructions(_))));
    let foreign =
        if cfg!(target_arch = "aarch64") { InstructionSet::Avx2 } else { InstructionSet::Neon };
    let refused = CpuBackend::new(&random_model(1), &with(foreign));
    assert!(matches!(refused, Err(Error::MissingInstructions(set)) if set == foreign));
}
