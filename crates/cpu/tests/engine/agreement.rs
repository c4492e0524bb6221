//! Every instruction set and precision gives what the interpreter gives.

use std::collections::HashSet;
use std::mem::discriminant;

use gridsight_backend::Precision;
use gridsight_cpu::{CpuBackend, InstructionSet, Options};
use gridsight_model::{Activation, Builder, Conv, Model, Op, Pool};
use ndarray::Axis;

use crate::interpreter::interpret;
use crate::networks::{SEEDS, Sketch, assert_close, noise, outputs, random_model};

/// Runs two images, so that the second finds the arena dirty. Returns the labels of the steps.
fn check(model: &Model, case: &str) -> Vec<String> {
    let images = noise(model, 2, 0);
    let expected = interpret(model, &images);
    let mut labels = Vec::new();
    for set in InstructionSet::available() {
        for (precision, tolerance) in
            [(Precision::F32, 2e-5), (Precision::F16, 3e-3), (Precision::Auto, 2e-2)]
        {
            let options = Options { precision, instructions: Some(set), threads: None };
            let backend = CpuBackend::new(model, &options).unwrap();
            let case = format!("{case}, {set}, {precision:?}");
            assert_close(&outputs(&backend, &images), &expected, tolerance, &case);
            let steps = backend.profile(images.index_axis(Axis(0), 0)).unwrap();
            labels.extend(steps.into_iter().map(|step| step.label));
        }
    }
    labels
}

#[test]
fn random_networks_agree() {
    let (mut ops, mut activations) = (HashSet::new(), HashSet::new());
    for seed in 0..SEEDS {
        let model = random_model(seed);
        ops.extend(model.graph().nodes().iter().map(|node| discriminant(&node.op)));
        activations.extend(model.graph().nodes().iter().map(|node| node.activation));
        check(&model, &format!("seed {seed}"));
    }
    assert_eq!((ops.len(), activations.len()), (14, 15));
}

#[test]
fn every_winograd_tile_agrees_with_residuals_and_pooling() {
    let mut labels = Vec::new();
    for (rows, cols, channels) in [(4, 6, 48), (9, 9, 48), (15, 13, 48), (28, 34, 32), (14, 22, 19)]
    {
        let mut net = Sketch::new(1, rows, cols);
        let wide = Conv::new(channels, 3, 1);
        let stem = net.conv(Builder::INPUT, wide, Activation::Leaky).unwrap();
        let branch = net.conv(stem, wide, Activation::Leaky).unwrap();
        let sum = net.add(Op::Add, &[stem, branch], Activation::Mish).unwrap();
        let last = net.conv(sum, Conv::new(70, 3, 1), Activation::Relu6).unwrap();
        let pool = Pool { size: 2, stride: [2, 2], pad_before: 0, pad_after: 1 };
        let pooled = net.add(Op::MaxPool(pool), &[last], Activation::Linear).unwrap();
        labels.extend(check(&net.finish(&[pooled]), &format!("{channels}×{rows}×{cols}")));
    }
    for method in ["Winograd 2×2", "Winograd 3×3", "Winograd 4×4"] {
        assert!(labels.iter().any(|label| label.ends_with(method)), "{method} was not used");
    }
}

#[test]
fn bottlenecks_agree_over_many_bands_and_chunks() {
    for (size, stride, padding) in [(3, 1, 1), (3, 2, 1), (5, 1, 2), (5, 2, 0), (3, 1, 7)] {
        let mut net = Sketch::new(2, 171, 5);
        let stem = net.conv(Builder::INPUT, Conv::new(32, 1, 1), Activation::Relu).unwrap();
        let expanded = net.conv(stem, Conv::new(96, 1, 1), Activation::Relu6).unwrap();
        let depthwise = Conv { groups: 96, padding, ..Conv::new(96, size, stride) };
        let depthwise = Conv { stride: [stride.max(padding / 3); 2], ..depthwise };
        let filtered = net.conv(expanded, depthwise, Activation::HardSwish).unwrap();
        let projected = net.conv(filtered, Conv::new(40, 1, 1), Activation::Linear).unwrap();
        check(&net.finish(&[projected]), &format!("{depthwise:?}"));
    }
}

#[test]
fn integers_keep_their_accuracy_on_huge_and_tiny_values() {
    for factor in [1e-9, 1e9] {
        let mut net = Sketch::new(3, 12, 12);
        let stem = net.conv(Builder::INPUT, Conv::new(64, 3, 1), Activation::Logistic).unwrap();
        let scaled = net.add(Op::Scale { factor }, &[stem], Activation::Linear).unwrap();
        let convs = [(1, 1), (3, 1), (3, 2)].map(|(size, stride)| {
            net.conv(scaled, Conv::new(64, size, stride), Activation::Linear).unwrap()
        });
        check(&net.finish(&convs), &format!("values near {factor}"));
    }
}
