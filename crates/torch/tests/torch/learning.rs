//! The network's gradients, and the step that follows them.

use gridsight_backend::Precision;
use gridsight_encoding::Head;
use gridsight_geometry::{ImageSize, Overlap, Rect, ResizeMode, Size, Truth};
use gridsight_model::{Activation, Builder, Conv, Model, Op, Pool, Role, Spec};
use gridsight_torch::tch::Device;
use gridsight_torch::{
    Algorithm, Compute, Freezing, Group, Learner, LearnerSettings, LossSettings, OptimizerSettings,
    PendingLosses,
};
use ndarray::{Array4, ArrayD, s};

use crate::device;

pub(crate) fn model() -> Model {
    let mut net = Builder::new();
    let stem = net.conv("stem", Builder::INPUT, Conv::new(8, 3, 2), Activation::Swish);
    let pooled = net.op("pool", Op::MaxPool(Pool::new(2, 2)), &[stem]);
    let body = net.conv("body", pooled, Conv::new(16, 3, 2), Activation::Mish);
    let head = Head::v3([Size::new(12.0, 12.0)], 2);
    let last = net.op("head", Op::Conv(Conv::new(head.channels(), 1, 1)), &[body]);
    net.output(last, head);
    let (classes, input) = (vec!["a".into(), "b".into()], ImageSize::new(48, 32));
    let spec = Spec {
        graph: net.finish().unwrap(),
        classes,
        input,
        resize: ResizeMode::Stretch,
        overlap: Overlap::Iou,
    };
    Model::seeded(spec, 1).unwrap()
}

pub(crate) fn batch() -> (Array4<u8>, Vec<Vec<Truth>>) {
    let images = Array4::from_shape_fn((4, 32, 48, 3), |(n, y, x, c)| {
        (n * 53 + y * y * 7 + x * (3 + c)) as u8
    });
    let truth = |n: usize| Truth {
        class_id: n % 2,
        rect: Rect::new(7.0 * n as f32, 5.0, 7.0 * n as f32 + 15.0, 18.0),
    };
    (images, (0..4).map(|n| vec![truth(n)]).collect())
}

pub(crate) fn learner(
    model: &Model,
    algorithm: Algorithm,
    precision: Precision,
    freezing: Freezing,
    device: Device,
) -> Learner {
    let settings = LearnerSettings {
        rate_factors: Vec::new(),
        compute: Compute::for_training(device, precision).unwrap(),
        batch: 4,
        autotune: false,
        freezing,
        class_weights: Vec::new(),
        loss: LossSettings { ignore_iou: 1.0, ..LossSettings::V3 },
        optimizer: OptimizerSettings {
            algorithm,
            momentum: 0.9,
            weight_decay: 0.0,
            max_gradient_norm: 0.0,
        },
    };
    Learner::new(model, &settings).unwrap()
}

/// Takes one step, and returns the loss before it.
fn step(learner: &mut Learner, rate: f64) -> f32 {
    let (images, truths) = batch();
    let losses = learner.forward_backward(images.view(), &truths, &[], 0).unwrap();
    learner.update(&Group::alone(), rate, 0.0).unwrap();
    PendingLosses::read_all([&losses]).unwrap()[0].iter().sum()
}

fn tensor<'a>(model: &'a Model, node: &str, role: Role) -> &'a ArrayD<f32> {
    model.weights().get(node, role).unwrap()
}

#[test]
fn a_step_of_sgd_follows_the_slope_that_finite_differences_give() {
    let start = model();
    let new = |model: &Model| {
        learner(model, Algorithm::Sgd, Precision::F32, Freezing::default(), device())
    };
    let mut stepped = new(&start);
    step(&mut stepped, 1.0);
    let stepped = stepped.model().unwrap();
    for (node, role) in [
        ("stem", Role::Weight),
        ("body", Role::Weight),
        ("body", Role::Scale),
        ("head", Role::Bias),
    ] {
        let gradient = tensor(&start, node, role) - tensor(&stepped, node, role);
        let length = gradient.mapv(|x| x * x).sum().sqrt();
        let [ahead, behind] = [0.004, -0.004].map(|distance| {
            let (spec, mut weights) = start.clone().into_parts();
            weights.insert(
                node,
                role,
                tensor(&start, node, role) + &gradient * (distance / length),
            );
            step(&mut new(&Model::new(spec, weights).unwrap()), 0.0)
        });
        let slope = (ahead - behind) / 0.008;
        assert!((slope - length).abs() < 0.03 * length, "{node} {role}: {slope} for {length}");
    }
}

#[test]
fn adams_first_step_moves_each_weight_by_the_rate() {
    let (start, mut learner) = (
        model(),
        learner(&model(), Algorithm::AdamW, Precision::F32, Freezing::default(), device()),
    );
    step(&mut learner, 0.01);
    let moved =
        tensor(&start, "head", Role::Bias) - tensor(&learner.model().unwrap(), "head", Role::Bias);
    assert!(moved.iter().all(|change| (change.abs() - 0.01).abs() < 1e-5), "{moved}");
}

#[test]
fn every_precision_learns_a_batch() {
    for precision in [Precision::F32, Precision::Bf16, Precision::F16] {
        let mut learner =
            learner(&model(), Algorithm::AdamW, precision, Freezing::default(), device());
        let losses: Vec<_> = (0..60).map(|_| step(&mut learner, 0.03)).collect();
        assert!(losses[59] < 0.4 * losses[0], "{precision:?}: {} to {}", losses[0], losses[59]);
    }
}

#[test]
fn frozen_layers_stay_as_they_were() {
    let (start, freezing) = (model(), Freezing { nodes: 3, statistics: true });
    let mut learner = learner(&start, Algorithm::AdamW, Precision::F32, freezing, device());
    step(&mut learner, 0.01);
    let end = learner.model().unwrap();
    let is_kept = |node, role| tensor(&start, node, role) == tensor(&end, node, role);
    assert!(
        is_kept("stem", Role::Weight)
            && is_kept("stem", Role::Scale)
            && is_kept("body", Role::Mean)
    );
    assert!(!is_kept("body", Role::Weight) && !is_kept("body", Role::Scale));
}

#[test]
fn accumulated_parts_make_the_step_of_the_whole_batch() {
    let new = || {
        learner(
            &model(),
            Algorithm::Sgd,
            Precision::F32,
            Freezing { nodes: 0, statistics: true },
            device(),
        )
    };
    let (mut whole, mut parts, (images, truths)) = (new(), new(), batch());
    for _ in 0..2 {
        step(&mut whole, 0.01);
        for n in 0..4 {
            parts
                .forward_backward(images.slice(s![n..=n, .., .., ..]), &truths[n..=n], &[], 0)
                .unwrap();
        }
        parts.update(&Group::alone(), 0.01, 0.0).unwrap();
    }
    let gap = &whole.state().unwrap()["values"] - &parts.state().unwrap()["values"];
    assert!(gap.iter().all(|gap| gap.abs() < 1e-4));
}

#[test]
fn a_restored_learner_takes_the_same_next_step() {
    let new =
        || learner(&model(), Algorithm::AdamW, Precision::Auto, Freezing::default(), device());
    let (mut first, mut second) = (new(), new());
    step(&mut first, 0.01);
    second.restore(&first.state().unwrap()).unwrap();
    assert_eq!(first.state().unwrap(), second.state().unwrap());
    assert_eq!(step(&mut first, 0.01), step(&mut second, 0.01));
}

#[test]
fn a_step_that_is_not_finite_changes_nothing() {
    // The stem's outputs overflow f16, so its batch statistics are not numbers.
    let (spec, mut weights) = model().into_parts();
    let kernel = weights.get("stem", Role::Weight).unwrap().mapv(|_| 6e4);
    weights.insert("stem", Role::Weight, kernel);
    let start = Model::new(spec, weights).unwrap();
    let mut learner =
        learner(&start, Algorithm::AdamW, Precision::F16, Freezing::default(), device());
    assert!(!step(&mut learner, 0.01).is_finite());
    assert_eq!(learner.model().unwrap().weights(), start.weights());
}
