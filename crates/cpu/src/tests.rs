//! The splits of large machines, which the backend would not give to a network small enough to test.

#[path = "../tests/engine/networks.rs"]
#[allow(dead_code, reason = "the integration tests use the rest")]
mod networks;

use std::sync::Arc;

use gridsight_model::{Activation, Builder, Conv, Model};

use crate::kernels::Workspace;
use crate::{Options, Precision, plan};
use networks::{Sketch, noise, random_model};

fn assert_identical_on_any_workers(model: &Model, case: &str) {
    let image = noise(model, 1, 0);
    let processor = Options::default().processor().unwrap();
    for precision in [Precision::F32, Precision::Auto] {
        let (program, _) = plan::compile(model, plan::Target::new(processor, precision)).unwrap();
        let program = Arc::new(program);
        let run = |workers: usize| {
            let mut workspace = Workspace::new(&program, workers).unwrap();
            workspace.run(image.as_slice().unwrap(), workers, &mut || ());
            workspace.outputs().map(|output| output.to_owned()).collect::<Vec<_>>()
        };
        let expected = run(1);
        for workers in [2, 3, 7, 16, 64] {
            assert_eq!(run(workers), expected, "{case}, {precision:?}, {workers} workers");
        }
    }
}

#[test]
fn random_networks_give_identical_results_on_up_to_64_workers() {
    for seed in 0..60 {
        assert_identical_on_any_workers(&random_model(seed), &format!("seed {seed}"));
    }
}

#[test]
fn wide_layers_give_identical_results_on_up_to_64_workers() {
    let mut net = Sketch::new(0, 45, 70);
    let mut last = Builder::INPUT;
    for (filters, size, stride) in [(32, 3, 1), (144, 3, 2), (144, 3, 1), (272, 3, 2), (200, 3, 1)]
    {
        last = net.conv(last, Conv::new(filters, size, stride), Activation::Swish).unwrap();
    }
    assert_identical_on_any_workers(&net.finish(&[last]), "wide layers");
}

#[test]
fn a_pyramid_gives_identical_results_on_up_to_64_workers() {
    let mut net = Sketch::new(0, 6, 10);
    let large = net.conv(Builder::INPUT, Conv::new(32, 3, 1), Activation::Swish).unwrap();
    let small = net.conv(large, Conv::new(48, 3, 2), Activation::Swish).unwrap();
    let mixed = net.pyramid_step([small, large], true, 200, Activation::Swish).unwrap();
    assert_identical_on_any_workers(&net.finish(&[mixed]), "a pyramid");
}
