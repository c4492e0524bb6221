//! Every instruction set and precision gives what the interpreter gives.

use std::collections::HashSet;
use std::mem::discriminant;

use gridsight_cpu::{Backend, CpuBackend, InstructionSet, Options, Precision};
use gridsight_model::{Activation, Attention, Builder, Conv, Model, Op, Pool};
use ndarray::Axis;

use crate::interpreter::interpret;
use crate::networks::{SEEDS, Sketch, assert_close, noise, outputs, random_model};

/// Runs two images, so that the second finds the arena dirty. Returns the labels of the steps.
pub(crate) fn check(model: &Model, case: &str) -> Vec<String> {
    let images = noise(model, 2, 0);
    let expected = interpret(model, &images);
    let mut labels = Vec::new();
    for set in InstructionSet::available() {
        for precision in [Precision::F32, Precision::F16, Precision::Auto] {
            let options = Options { precision, instructions: Some(set), threads: None };
            let backend = CpuBackend::new(model, &options).unwrap();
            let formats = backend.describe();
            let tolerance = match precision {
                Precision::Auto if formats.contains("bf16") => 1e-2,
                Precision::Auto | Precision::F16 if formats.contains("int16") => 3e-3,
                _ => 2e-5,
            };
            let case = format!("{case}, {formats}");
            assert_close(&outputs(&backend, &images), &expected, tolerance, &case);
            let steps = backend.profile(images.index_axis(Axis(0), 0)).unwrap();
            labels.extend(steps.into_iter().map(|step| step.label));
        }
    }
    labels
}

/// Checks that some step's label ends in `method`, if the processor has `needed`.
fn assert_used(labels: &[String], method: &str, needed: InstructionSet) {
    if InstructionSet::available().any(|set| set == needed) {
        assert!(labels.iter().any(|label| label.ends_with(method)), "{method} was not used");
    } else {
        eprintln!("not tested, for lack of {needed}: {method}");
    }
}

#[test]
fn random_networks_agree() {
    let mut ops = HashSet::new();
    let mut activations = HashSet::new();
    for seed in 0..SEEDS {
        let model = random_model(seed);
        ops.extend(model.graph().nodes().iter().map(|node| discriminant(&node.op)));
        activations.extend(model.graph().nodes().iter().map(|node| node.activation));
        check(&model, &format!("seed {seed}"));
    }
    assert_eq!((ops.len(), activations.len()), (17, 15));
}

#[test]
fn every_winograd_tile_agrees_with_residuals_and_pooling() {
    let mut labels = Vec::new();
    for (rows, cols, channels) in [(4, 6, 48), (9, 9, 48), (15, 13, 48), (28, 34, 48), (14, 22, 19)]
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
        assert_used(&labels, &format!("{method}, int16"), InstructionSet::Avx2);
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
fn bf16_is_used_and_agrees_wherever_it_is_fast() {
    let mut net = Sketch::new(2, 20, 20);
    let stem = net.conv(Builder::INPUT, Conv::new(16, 1, 1), Activation::Relu).unwrap();
    let wide = net.conv(stem, Conv::new(96, 1, 1), Activation::Relu).unwrap();
    let depthwise = Conv { groups: 96, ..Conv::new(96, 3, 1) };
    let filtered = net.conv(wide, depthwise, Activation::Relu6).unwrap();
    let projected = net.conv(filtered, Conv::new(40, 1, 1), Activation::Relu).unwrap();
    let labels = check(&net.finish(&[projected]), "an inverted bottleneck");
    assert_eq!(labels.iter().any(|label| label.ends_with("bf16")), has_fast_bf16());
}

fn has_fast_bf16() -> bool {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("sse4a") {
        return true;
    }
    eprintln!("not tested, for lack of a recent AMD processor: bf16");
    false
}

#[test]
fn direct_convolutions_agree_over_many_bands() {
    for (channels, filters, size, stride, padding) in [
        (16, 32, 3, [2, 2], 1),
        (8, 16, 3, [1, 1], 1),
        (24, 5, 3, [1, 1], 0),
        (40, 70, 5, [1, 2], 2),
        (16, 16, 2, [5, 1], 9),
    ] {
        let mut net = Sketch::new(6, 19, 37);
        let stem = net.conv(Builder::INPUT, Conv::new(channels, 3, 1), Activation::Swish).unwrap();
        let conv = Conv { stride, padding, ..Conv::new(filters, size, 1) };
        let direct = net.conv(stem, conv, Activation::Swish).unwrap();
        let labels = check(&net.finish(&[direct]), &format!("{conv:?}"));
        assert_used(&labels, "direct, int16", InstructionSet::Avx2);
    }
}

#[test]
fn attention_agrees_over_many_blocks_and_panels_and_on_sharp_scores() {
    for (key_channels, value_channels, scale) in [(32, 64, 0.18), (7, 70, 1.0), (4, 9, 8.0)] {
        let mut net = Sketch::new(7, 9, 15);
        let attention = Attention { heads: 2, key_channels, value_channels, scale };
        let channels = 2 * attention.head_channels();
        let inputs = net.conv(Builder::INPUT, Conv::new(channels, 1, 1), Activation::Tanh).unwrap();
        let attended = net.add(Op::Attention(attention), &[inputs], Activation::Linear).unwrap();
        check(&net.finish(&[attended]), &format!("{attention:?}"));
    }
}

#[test]
fn a_split_block_needs_no_copy_and_no_separate_sum() {
    let mut net = Sketch::new(8, 12, 12);
    let joined = net.split_block(Builder::INPUT, 16, Activation::Swish).unwrap();
    for label in check(&net.finish(&[joined]), "a split block") {
        assert!(!label.contains("copy") && !label.contains("arithmetic"), "{label}");
    }
}

#[test]
fn a_pyramid_mixes_before_it_upsamples_whatever_comes_before_and_after() {
    for (factor, [small_channels, large_channels, filters], activation) in [
        (2, [64, 32, 80], Activation::Swish),
        (3, [5, 19, 7], Activation::Mish),
        (2, [32, 16, 96], Activation::Linear),
    ] {
        for small_first in [true, false] {
            let mut net = Sketch::new(9, 12, 18);
            let stem = net.conv(Builder::INPUT, Conv::new(16, 3, 1), Activation::Relu).unwrap();
            // The engine would fuse a lone 1×1 convolution with each of these linear ones.
            let large =
                net.conv(stem, Conv::new(large_channels, 1, 1), Activation::Linear).unwrap();
            let halved = Conv { groups: 16, ..Conv::new(16, 3, factor) };
            let halved = net.conv(stem, halved, Activation::Relu).unwrap();
            let small = net.conv(halved, Conv::new(small_channels, 1, 1), Activation::Linear);
            let sources = [small.unwrap(), large];
            let mixed = net.pyramid_step(sources, small_first, filters, activation).unwrap();
            for label in check(&net.finish(&[mixed]), &format!("{activation:?}, {small_first}")) {
                assert!(!label.contains("copy"), "{label}");
            }
        }
    }
}

#[test]
fn a_shuffle_that_is_repeated_runs_once() {
    let mut net = Sketch::new(10, 6, 6);
    let stem = net.conv(Builder::INPUT, Conv::new(24, 3, 1), Activation::Relu).unwrap();
    let shuffles = [2, 2, 3]
        .map(|groups| net.add(Op::Shuffle { groups }, &[stem], Activation::Linear).unwrap());
    let labels = check(&net.finish(&shuffles), "three shuffles");
    let ran = shuffles.map(|node| labels.iter().any(|it| it.starts_with(&format!("n{node} "))));
    assert_eq!(ran, [true, false, true]);
}

#[test]
fn whole_vectors_are_written_into_a_concatenation_at_any_channel() {
    let mut net = Sketch::new(11, 7, 9);
    let parts = [4, 32, 1, 16].map(|filters| {
        net.conv(Builder::INPUT, Conv::new(filters, 3, 1), Activation::Relu).unwrap()
    });
    let joined = net.add(Op::Concat, &parts, Activation::Linear).unwrap();
    let model = net.finish(&[joined]);
    check(&model, "uneven parts");
    let backend = CpuBackend::new(&model, &Options::default()).unwrap();
    let steps = backend.profile(noise(&model, 1, 0).index_axis(Axis(0), 0)).unwrap();
    assert!(steps.iter().filter(|step| step.label.ends_with("copy")).count() <= 2);
}
