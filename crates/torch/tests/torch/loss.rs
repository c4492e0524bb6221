//! Each loss and its gradient.

use gridsight_encoding::{
    Assignment, BoxCoding, ClassActivation, Field, Grid, Head, Level, Predictions, assign,
};
use gridsight_geometry::{ImageSize, Rect, Size, Truth};
use gridsight_torch::tch::{Kind, Tensor};
use gridsight_torch::{Error, Loss, LossSettings, Penalty};
use ndarray::Array3;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::device;
use crate::scalar_loss::{self, Outputs};

pub(crate) const INPUT: ImageSize = ImageSize::new(96, 64);
pub(crate) const CLASSES: usize = 3;

fn anchored(stride: u32, coding: BoxCoding, activation: ClassActivation) -> Level {
    let side = stride as f32;
    let mut level = Level::v3(
        INPUT,
        stride,
        [Size::new(side, 1.5 * side), Size::new(1.7 * side, side)],
        CLASSES,
    );
    (level.head.coding, level.head.class_activation) = (coding, activation);
    level
}

fn cases() -> Vec<(&'static str, Vec<Level>, LossSettings)> {
    use ClassActivation::{Sigmoid, Softmax};
    let exponential = |scale_xy| BoxCoding::Exponential { scale_xy };
    let pyramid =
        |coding| vec![anchored(32, exponential(1.0), Sigmoid), anchored(16, coding, Sigmoid)];
    let neighbours = LossSettings {
        assignment: Assignment::Neighbours { max_ratio: 4.0 },
        iou_as_objectness: true,
        truth_balance: 1.0,
        ignore_iou: 1.0,
        ..LossSettings::V4
    };
    let squared_classes = LossSettings { classes: Penalty::Squared, ..LossSettings::V2 };
    vec![
        ("v1", vec![Level::v1(INPUT, 3, 2, CLASSES)], LossSettings::V1),
        ("hizhangp", vec![Level::v1(INPUT, 2, 3, CLASSES)], LossSettings::V1_HIZHANGP),
        ("v2", vec![anchored(32, exponential(1.0), Softmax)], LossSettings::V2),
        ("squared softmax", vec![anchored(32, exponential(1.0), Softmax)], squared_classes),
        ("v3", pyramid(exponential(1.0)), LossSettings { ignore_iou: 0.3, ..LossSettings::V3 }),
        ("v4", pyramid(exponential(1.2)), LossSettings::V4),
        ("neighbours", pyramid(BoxCoding::Squared { scale_xy: 2.0 }), neighbours),
    ]
}

/// A batch: no objects, two that want one slot, and several at random.
pub(crate) fn truths(random: &mut ChaCha8Rng) -> Vec<Vec<Truth>> {
    let truth = |class_id, x, y, width, height| Truth {
        class_id,
        rect: Rect::from_center([x, y], Size::new(width, height)),
    };
    let mut within = |low: f32, high: f32| random.random_range(low..high);
    let scattered = (0..5).map(|n| {
        truth(n % CLASSES, within(5., 90.), within(5., 60.), within(4., 60.), within(4., 50.))
    });
    vec![
        vec![],
        vec![truth(0, 40., 20., 30., 44.), truth(2, 41., 21., 31., 45.)],
        scattered.collect(),
    ]
}

pub(crate) fn tensors(levels: &[Level], batch: &[Outputs]) -> Vec<Tensor> {
    let tensor = |(index, level): (usize, &Level)| {
        let values: Vec<f64> = batch.iter().flat_map(|outputs| outputs[index].clone()).collect();
        let [channels, rows, cols] = level.head.output_shape(level.grid).map(|size| size as i64);
        Tensor::from_slice(&values)
            .view([-1, channels, rows, cols])
            .to(device())
            .set_requires_grad(true)
    };
    levels.iter().enumerate().map(tensor).collect()
}

pub(crate) fn numbers(tensor: &Tensor) -> Vec<f64> {
    tensor.flatten(0, -1).to_kind(Kind::Double).try_into().unwrap()
}

#[test]
fn every_loss_equals_its_scalar_version_and_passes_finite_differences() {
    for (seed, (name, levels, settings)) in (0..4).flat_map(|_| cases()).enumerate() {
        let mut random = ChaCha8Rng::seed_from_u64(seed as u64);
        let mut truths = truths(&mut random);
        if seed >= 3 * cases().len() {
            truths.iter_mut().for_each(Vec::clear);
        }
        let regions = [
            vec![Rect::new(0.0, 0.0, 50.0, 30.0)],
            vec![],
            vec![Rect::new(60.0, 20.0, 99.0, 70.0)],
        ];
        let mut output = |level: &Level| -> Vec<f64> {
            (0..level.head.output_shape(level.grid).iter().product())
                .map(|_| random.random_range(-1.0..1.0))
                .collect()
        };
        let batch: Vec<Outputs> =
            (0..3).map(|_| levels.iter().map(&mut output).collect()).collect();
        let scalar = |image: usize, outputs: &Outputs| {
            let labels = (&truths[image][..], &regions[image][..]);
            scalar_loss::terms(&levels, &settings, (outputs, &batch[image]), labels)
                .map(|term| term / 3.0)
        };

        let mut loss = Loss::new(levels.clone(), settings, device())
            .unwrap()
            .with_class_weights(scalar_loss::CLASS_WEIGHTS.into());
        let (outputs, targets) =
            (tensors(&levels, &batch), loss.targets(&truths, &regions, 0).unwrap());
        let terms = loss.terms(&outputs, &targets).unwrap();
        for (term, found) in numbers(&terms.stacked().unwrap()).into_iter().enumerate() {
            let expected: f64 = (0..3).map(|image| scalar(image, &batch[image])[term]).sum();
            assert!(
                (found - expected).abs() < 1e-6 * (1.0 + expected),
                "{name}, term {term}: {found} for {expected}"
            );
        }

        terms.total().unwrap().backward();
        for (level, output) in outputs.iter().enumerate() {
            let gradient = numbers(&output.grad());
            // Every positive's numbers have a gradient; of the many zeros, a sample is enough.
            for (at, found) in
                gradient.into_iter().enumerate().filter(|(at, found)| *found != 0.0 || at % 7 == 0)
            {
                let expected = finite_difference(&batch, level, at, scalar);
                assert!(
                    (found - expected).abs() < 1e-5,
                    "{name}, value {at}: {found} for {expected}"
                );
            }
        }
    }
}

/// The slope of the sum of a picture's `terms` along value `at` of the whole batch's `level`.
pub(crate) fn finite_difference<const TERMS: usize>(
    batch: &[Outputs],
    level: usize,
    at: usize,
    terms: impl Fn(usize, &Outputs) -> [f64; TERMS],
) -> f64 {
    let length = batch[0][level].len();
    let nudged = |by: f64| {
        let mut outputs = batch[at / length].clone();
        outputs[level][at % length] += by;
        terms(at / length, &outputs).iter().sum::<f64>()
    };
    (nudged(1e-6) - nudged(-1e-6)) / 2e-6
}

/// One picture's output for `level`, and the gradient of the term called `term`.
fn output_and_gradient(
    level: &Level,
    settings: LossSettings,
    values: Vec<f64>,
    truths: &[Truth],
    term: &str,
) -> [Array3<f32>; 2] {
    let outputs = tensors(std::slice::from_ref(level), &[vec![values.clone()]]);
    let mut loss = Loss::new(vec![level.clone()], settings, device()).unwrap();
    let targets = loss.targets(&[truths.into()], &[], 0).unwrap();
    loss.terms(&outputs, &targets).unwrap().get(term).unwrap().backward();
    [values, numbers(&outputs[0].grad())].map(|values| {
        let array = Array3::from_shape_vec(level.head.output_shape(level.grid), values);
        array.unwrap().mapv(|value| value as f32)
    })
}

#[test]
fn the_loss_trains_the_box_that_encoding_calls_responsible() {
    let level = Level::v1(INPUT, 7, 3, CLASSES);
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for _ in 0..40 {
        // So small that often no box overlaps it, and the tie-break decides.
        let center = [random.random_range(1.0..95.0), random.random_range(1.0..63.0)];
        let rect = Rect::from_center(center, Size::new(1.0, 0.7));
        let values = (0..level.head.channels()).map(|_| random.random_range(0.0..0.5)).collect();
        let truths = [Truth { class_id: 0, rect }];
        let [output, gradient] =
            output_and_gradient(&level, LossSettings::V1, values, &truths, "box");
        let predictions = Predictions::new(&level.head, INPUT, output.view()).unwrap();
        let (responsible, _) = predictions.responsible(rect).unwrap();
        let is_trained = |&slot: &_| gradient[level.head.position(slot, Field::Box(0))] != 0.0;
        assert_eq!(Vec::from_iter(level.grid.slots(3).filter(is_trained)), [responsible]);
    }
}

#[test]
fn the_loss_spares_the_slots_that_encoding_calls_ignored() {
    let level = anchored(16, BoxCoding::Exponential { scale_xy: 1.0 }, ClassActivation::Sigmoid);
    let settings = LossSettings { ignore_iou: 0.2, ..LossSettings::V3 };
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let truths = truths(&mut random).remove(2);
    let count = level.head.output_shape(level.grid).iter().product();
    let values = (0..count).map(|_| random.random_range(-1.0..1.0)).collect();
    let [output, gradient] = output_and_gradient(&level, settings, values, &truths, "no_object");
    let ignored =
        Predictions::new(&level.head, INPUT, output.view()).unwrap().ignored(&truths, 0.2);
    let positives = assign(std::slice::from_ref(&level), &truths, settings.assignment).positives;
    assert!(ignored.iter().filter(|&&is| is).count() > positives.len());
    for slot in level.grid.slots(2) {
        let is_spared = ignored[[slot.anchor, slot.row, slot.col]]
            || positives.iter().any(|positive| positive.slot == slot);
        assert_eq!(gradient[level.head.position(slot, Field::Objectness)] == 0.0, is_spared);
    }
}

#[test]
fn yolov1_gives_its_worked_numbers() {
    let level = Level::v1(ImageSize::square(448), 1, 2, 2);
    let truths =
        [vec![Truth { class_id: 0, rect: Rect::from_center([224.0; 2], Size::new(112.0, 112.0)) }]];
    let (classes, confidences) = ([0.8, 0.1], [0.7, 0.3]);
    let output =
        [&classes[..], &confidences, &[0.5, 0.5, 0.5, 0.4], &[0.2, 0.2, 0.3, 0.3]].concat();
    let outputs = tensors(std::slice::from_ref(&level), &[vec![output]]);
    for (settings, expected, total) in [
        (LossSettings::V1, [5.0 * 0.01, 0.0036, 0.5 * 0.09, 0.05], 0.1486),
        (LossSettings::V1_HIZHANGP, [5.0 * 0.01, 0.0036, 0.09, 2.0 * 0.05], 0.2436),
    ] {
        let mut loss = Loss::new(vec![level.clone()], settings, device()).unwrap();
        let targets = loss.targets(&truths, &[], 0).unwrap();
        let terms = loss.terms(&outputs, &targets).unwrap();
        let found = numbers(&terms.stacked().unwrap());
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{found:?}");
        assert!((numbers(&terms.total().unwrap())[0] - total).abs() < 1e-9);
    }
}

#[test]
fn the_class_term_grows_with_the_number_of_classes_up_to_eight_times() {
    let truths = [vec![Truth { class_id: 0, rect: Rect::new(9.0, 9.0, 40.0, 30.0) }]];
    for (classes, factor) in [(3, 1.0), (20, 2.0), (90, 8.0)] {
        let level = Level::v3(INPUT, 32, [Size::new(30.0, 20.0)], classes);
        let settings = LossSettings { scale_with_classes: true, ..LossSettings::V3 };
        let mut loss = Loss::new(vec![level], settings, device()).unwrap();
        let targets = loss.targets(&truths, &[], 0).unwrap();
        let zeros = Tensor::zeros([1, 5 + classes as i64, 2, 3], (Kind::Double, device()));
        let found = numbers(loss.terms(&[zeros], &targets).unwrap().get("class").unwrap())[0];
        assert!((found - factor * classes as f64 * 2_f64.ln()).abs() < 1e-9, "{classes}: {found}");
    }
}

#[test]
fn the_pull_toward_anchors_ends_after_12800_pictures() {
    let (_, levels, settings) = cases().swap_remove(2);
    let outputs = [Tensor::ones([1, 16, 2, 3], (Kind::Float, device()))];
    let mut loss = Loss::new(levels, settings, device()).unwrap();
    let [before, after] = [12_799, 12_800].map(|seen| {
        let targets = loss.targets(&[vec![]], &[], seen).unwrap();
        numbers(loss.terms(&outputs, &targets).unwrap().get("box").unwrap())[0]
    });
    assert!(before > 0.1 && after == 0.0, "{before} then {after}");
}

#[test]
fn wild_outputs_and_empty_boxes_give_a_finite_loss_and_gradient() {
    let flat = Truth { class_id: 0, rect: Rect::new(9.0, 9.0, 9.0, 30.0) };
    let truths = [vec![flat, Truth { class_id: 1, rect: Rect::new(9.0, 9.0, 40.0, 30.0) }]];
    for ((name, levels, settings), value) in
        cases().into_iter().flat_map(|case| [-200.0, 0.0, 200.0].map(|v| (case.clone(), v)))
    {
        let filled = levels
            .iter()
            .map(|level| vec![value; level.head.output_shape(level.grid).iter().product()]);
        let outputs = tensors(&levels, &[filled.collect()]);
        let in_f32: Vec<_> = outputs.iter().map(|output| output.to_kind(Kind::Float)).collect();
        let mut loss = Loss::new(levels, settings, device()).unwrap();
        let targets = loss.targets(&truths, &[], 0).unwrap();
        let total = loss.terms(&in_f32, &targets).unwrap().total().unwrap();
        total.backward();
        let mut all =
            outputs.iter().flat_map(|output| numbers(&output.grad())).chain(numbers(&total));
        assert!(all.all(f64::is_finite), "{name} at {value}");
    }
}

#[test]
fn what_does_not_fit_is_an_error() {
    let v1 = || vec![Level::v1(INPUT, 2, 2, CLASSES)];
    assert!(matches!(Loss::new(v1(), LossSettings::V3, device()), Err(Error::UnfitLoss(_))));
    let anchor_free = Level { head: Head::yolox(32, CLASSES), grid: Grid::with_stride(INPUT, 32) };
    let refusal = Loss::new(vec![anchor_free], LossSettings::V4, device());
    assert!(matches!(refusal, Err(Error::UnfitLoss(_))));
    let anchored = vec![Level::v3(INPUT, 32, [Size::new(9.0, 9.0)], CLASSES)];
    let refusal = Loss::new(anchored, LossSettings::ANCHOR_FREE, device());
    assert!(matches!(refusal, Err(Error::UnfitLoss(_))));
    let mut loss = Loss::new(v1(), LossSettings::V1, device()).unwrap();
    let stranger = [vec![Truth { class_id: 3, rect: Rect::new(0.0, 0.0, 9.0, 9.0) }]];
    assert!(matches!(
        loss.targets(&stranger, &[], 0),
        Err(Error::UnknownClass { class_id: 3, .. })
    ));
    let targets = loss.targets(&[vec![]], &[], 0).unwrap();
    let narrow = Tensor::zeros([1, 51, 1, 1], (Kind::Float, device()));
    assert!(matches!(loss.terms(&[narrow], &targets), Err(Error::Shape { .. })));
}
