//! The native engine against libtorch, and its default precision against f32.

#![cfg(feature = "torch")]

#[path = "../../cpu/tests/engine/networks.rs"]
mod networks;

use gridsight::cpu::{CpuBackend, InstructionSet, Options};
use gridsight::data::{Dataset, OpenOptions};
use gridsight::model::{Activation, Architecture, Builder, Conv, Model};
use gridsight::torch::{TorchBackend, select_device};
use gridsight::{Detector, Device, ImageSize, Precision};
use gridsight_testing::reference;

use networks::{Sketch, assert_close, noise, outputs, random_model, with_random_weights};

fn native(model: &Model, set: InstructionSet, precision: Precision) -> CpuBackend {
    CpuBackend::new(model, &Options { precision, instructions: Some(set), threads: None }).unwrap()
}

/// Compares f32 on each of `sets`, and the default precision, with libtorch's f32, which
/// runs on a GPU if there is one.
fn check(model: &Model, sets: &[InstructionSet], case: &str) {
    let images = noise(model, 2, 0);
    let device = select_device(Device::Auto, 0).unwrap();
    let expected = outputs(&TorchBackend::new(model, device, Precision::F32).unwrap(), &images);
    for &set in sets {
        for (precision, tolerance) in [(Precision::F32, 1e-4), (Precision::Auto, 2e-2)] {
            let found = outputs(&native(model, set, precision), &images);
            assert_close(&found, &expected, tolerance, &format!("{case}, {set}, {precision:?}"));
        }
    }
}

/// The architectures whose number of parameters passes `wanted`, at a small input that is not square.
fn check_architectures(sets: &[InstructionSet], wanted: impl Fn(usize) -> bool) {
    let mut checked = 0;
    for name in Architecture::names() {
        let architecture = Architecture::named(&name).unwrap();
        let stride = architecture.stride();
        let input = match architecture.has_fixed_input() {
            true => architecture.input(),
            false => ImageSize::new(3 * stride, 2 * stride),
        };
        let spec = architecture.spec(vec!["cat".into(), "dog".into()], input, None).unwrap();
        if wanted(spec.graph.parameter_count(input).unwrap()) {
            check(&with_random_weights(spec, 1), sets, &name);
            checked += 1;
        }
    }
    assert!(checked > 0);
}

/// Larger networks take seconds each to plan in an unoptimised build.
const QUICK_PARAMETERS: usize = 3_000_000;

#[test]
fn every_op_agrees_with_libtorch() {
    let sets: Vec<_> = InstructionSet::available().collect();
    for seed in 0..networks::SEEDS {
        check(&random_model(seed), &sets, &format!("seed {seed}"));
    }
}

#[test]
fn wide_layers_agree_with_libtorch_over_many_blocks() {
    let mut net = Sketch::new(0, 131, 125);
    let mut last = Builder::INPUT;
    for (filters, size, stride) in [(32, 7, 2), (48, 3, 1), (272, 3, 2), (350, 3, 1), (257, 1, 1)] {
        last = net.conv(last, Conv::new(filters, size, stride), Activation::Leaky).unwrap();
    }
    check(&net.finish(&[last]), &Vec::from_iter(InstructionSet::available()), "wide layers");
}

#[test]
fn small_architectures_agree_with_libtorch() {
    let sets: Vec<_> = InstructionSet::available().collect();
    check_architectures(&sets, |parameters| parameters <= QUICK_PARAMETERS);
}

#[test]
#[ignore = "takes a minute"]
fn large_architectures_agree_with_libtorch() {
    let best: Vec<_> = InstructionSet::available().take(1).collect();
    check_architectures(&best, |parameters| parameters > QUICK_PARAMETERS);
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn the_default_precision_keeps_the_scores_of_real_models() {
    let dataset = Dataset::open(reference("data/coco-val129"), &OpenOptions::default()).unwrap();
    let split = dataset.scoring_split(None).unwrap();
    for cfg in [
        "models/yolo-fastest/yolo-fastest-1.1-xl.cfg",
        "models/yolo-fastest/yolo-fastest-1.1.cfg",
        "models/mobilenetv2-nano/MobileNetV2-YOLOv3-Nano-coco.cfg",
    ] {
        let model = gridsight::darknet::open(reference(cfg), &Default::default()).unwrap();
        let [exact, default] = [Precision::F32, Precision::Auto].map(|precision| {
            let backend = CpuBackend::new(&model, &Options { precision, ..Options::default() });
            let detector = Detector::new(model.spec(), Box::new(backend.unwrap()));
            gridsight::evaluate(&detector, &dataset, split).unwrap().evaluator.coco().ap.unwrap()
        });
        assert!(exact > 0.15 && (default - exact).abs() < 0.003, "{cfg}: {default} and {exact}");
    }
}
