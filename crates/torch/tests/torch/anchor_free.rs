//! The loss of anchor-free heads, against the same loss one number at a time in f64.

use gridsight_encoding::{BoxCoding, Grid, Head, Layout, Level, Predictions, Slot, TaskAligned};
use gridsight_geometry::{Rect, Truth};
use gridsight_torch::tch::Kind;
use gridsight_torch::{Loss, LossSettings};
use ndarray::Array3;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::device;
use crate::loss::{CLASSES, INPUT, finite_difference, numbers, tensors, truths};
use crate::scalar_loss::{
    CLASS_WEIGHTS, Centered, Outputs, binary_cross_entropy, centered, ciou, iou,
};

const STRIDES: [u32; 2] = [16, 32];

fn cases() -> Vec<(Vec<Level>, LossSettings)> {
    let levels = |head: &dyn Fn(u32) -> Head| {
        Vec::from(
            STRIDES
                .map(|stride| Level { head: head(stride), grid: Grid::with_stride(INPUT, stride) }),
        )
    };
    let with_objectness = |stride| Head {
        layout: Layout::AnchorFree { stride, objectness: true, one_to_one: false, rounded: None },
        ..Head::distances(stride, 3, CLASSES)
    };
    let usual = LossSettings::ANCHOR_FREE;
    let other =
        LossSettings { iou_as_objectness: !usual.iou_as_objectness, truth_balance: 0.5, ..usual };
    vec![
        (levels(&|stride| Head::yolox(stride, CLASSES)), usual),
        (levels(&|stride| Head::distances(stride, 4, CLASSES)), other),
        (levels(&|stride| Head::distances(stride, 1, CLASSES)), usual),
        (levels(&with_objectness), other),
    ]
}

fn fields(Level { head, grid }: &Level, output: &[f64], slot: Slot) -> Vec<f64> {
    let cells = grid.rows * grid.cols;
    (0..head.channels())
        .map(|field| output[field * cells + slot.row * grid.cols + slot.col])
        .collect()
}

fn softmax(logits: &[f64]) -> Vec<f64> {
    let total: f64 = logits.iter().map(|logit| logit.exp()).sum();
    logits.iter().map(|logit| logit.exp() / total).collect()
}

fn decode(coding: BoxCoding, raw: &[f64], slot: Slot, stride: f64) -> Centered {
    let [col, row] = [slot.col as f64, slot.row as f64];
    let BoxCoding::Distances { bins } = coding else {
        return [col + raw[0], row + raw[1], raw[2].exp(), raw[3].exp()]
            .map(|cells| cells * stride);
    };
    let [left, top, right, bottom] = [0, 1, 2, 3].map(|edge| match bins {
        1 => raw[edge],
        _ => softmax(&raw[edge * bins..][..bins])
            .iter()
            .zip(0..)
            .map(|(p, bin)| p * f64::from(bin))
            .sum(),
    });
    let center = [col + 0.5 + (right - left) / 2.0, row + 0.5 + (bottom - top) / 2.0];
    [center[0], center[1], left + right, top + bottom].map(|cells| cells * stride)
}

fn distribution_error(bins: usize, raw: &[f64], slot: Slot, stride: f64, truth: Rect) -> f64 {
    let [x, y] = [slot.col, slot.row].map(|index| (index as f64 + 0.5) * stride);
    let [x1, y1, x2, y2] = [truth.x1, truth.y1, truth.x2, truth.y2].map(f64::from);
    let mut total = 0.0;
    for (edge, pixels) in [x - x1, y - y1, x2 - x, y2 - y].into_iter().enumerate() {
        let distance = (pixels / stride).clamp(0.0, (bins - 1) as f64);
        for (bin, probability) in softmax(&raw[edge * bins..][..bins]).into_iter().enumerate() {
            total -= (1.0 - (distance - bin as f64).abs()).max(0.0) * probability.ln();
        }
    }
    total / 4.0
}

/// One picture's terms: box, object, no object and class. What carries no gradient is from `held`.
fn terms(
    levels: &[Level],
    settings: &LossSettings,
    [outputs, held]: [&Outputs; 2],
    truths: &[Truth],
    ignored: Rect,
) -> [f64; 4] {
    let array = |(level, values): (&Level, &Vec<f64>)| {
        let array = Array3::from_shape_vec(level.head.output_shape(level.grid), values.clone());
        array.unwrap().mapv(|value| value as f32)
    };
    let arrays: Vec<_> = levels.iter().zip(held).map(array).collect();
    let predictions = levels
        .iter()
        .zip(&arrays)
        .map(|(level, raw)| Predictions::new(&level.head, INPUT, raw.view()).unwrap());
    let mut positives =
        TaskAligned::new(levels, 10).assign(&Vec::from_iter(predictions), truths).concat();
    positives.sort_by_key(|cell| (cell.level, cell.slot));
    positives.dedup_by_key(|cell| (cell.level, cell.slot));

    let [mut boxes, mut object, mut no_object, mut classes] = [0.0; 4];
    for (index, level @ Level { head, grid }) in levels.iter().enumerate() {
        let stride = f64::from(STRIDES[index]);
        for slot in grid.slots(1) {
            let raw = fields(level, &outputs[index], slot);
            let (box_and_objectness, logits) = raw.split_at(raw.len() - CLASSES);
            let objectness = &box_and_objectness[head.coding.outputs()..];
            let Some(positive) = positives.iter().find(|it| (it.level, it.slot) == (index, slot))
            else {
                let [x, y] = grid.cell_rect(slot.row, slot.col).center();
                if x >= ignored.x2 || y >= ignored.y2 {
                    let scores = if objectness.is_empty() { logits } else { objectness };
                    no_object +=
                        scores.iter().map(|&it| binary_cross_entropy(it, 0.0)).sum::<f64>();
                }
                continue;
            };
            let Truth { class_id, rect } = truths[positive.learns];
            let cells = positives.iter().filter(|it| it.learns == positive.learns).count();
            let weight = (4.0 / cells as f64).powf(settings.truth_balance.into())
                * f64::from(CLASS_WEIGHTS[class_id]);
            let held_box = decode(head.coding, &fields(level, &held[index], slot), slot, stride);
            let mut error =
                1.0 - ciou(decode(head.coding, &raw, slot, stride), centered(rect), held_box);
            if let BoxCoding::Distances { bins: bins @ 2.. } = head.coding {
                error += 0.2 * distribution_error(bins, &raw, slot, stride, rect);
            }
            boxes += weight * settings.box_weight * error;

            let mut quality = iou(held_box, centered(rect));
            for &logit in objectness {
                let goal = if settings.iou_as_objectness {
                    std::mem::replace(&mut quality, 1.0)
                } else {
                    1.0
                };
                object += weight * binary_cross_entropy(logit, goal);
            }
            for (id, &logit) in logits.iter().enumerate() {
                classes += weight
                    * binary_cross_entropy(logit, if id == class_id { quality } else { 0.0 });
            }
        }
    }
    [boxes, object, no_object, classes]
}

#[test]
fn each_head_s_loss_equals_its_scalar_version_and_passes_finite_differences() {
    let ignored = Rect::new(0.0, 0.0, 50.0, 30.0);
    for (seed, (levels, settings)) in (0..2).flat_map(|_| cases()).enumerate() {
        let mut random = ChaCha8Rng::seed_from_u64(seed as u64);
        let truths = truths(&mut random);
        let mut output = |level: &Level| -> Vec<f64> {
            let count = level.head.output_shape(level.grid).iter().product();
            (0..count).map(|_| random.random_range(0.1..1.5)).collect()
        };
        let batch: Vec<Outputs> =
            (0..3).map(|_| levels.iter().map(&mut output).collect()).collect();
        let scalar = |image: usize, outputs: &Outputs| {
            terms(&levels, &settings, [outputs, &batch[image]], &truths[image], ignored)
                .map(|it| it / 3.0)
        };

        let loss = Loss::new(levels.clone(), settings, device()).unwrap();
        let mut loss = loss.with_class_weights(CLASS_WEIGHTS.into());
        let targets = loss.targets(&truths, &vec![vec![ignored]; 3], 0).unwrap();
        let outputs = tensors(&levels, &batch);
        let found = loss.terms(&outputs, &targets).unwrap();
        for (term, name) in ["box", "object", "no_object", "class"].into_iter().enumerate() {
            let expected: f64 = (0..3).map(|image| scalar(image, &batch[image])[term]).sum();
            let found = found.get(name).map_or(0.0, |value| numbers(value)[0]);
            assert!(
                (found - expected).abs() < 1e-5 * (1.0 + expected),
                "{seed}, {name}: {found} for {expected}"
            );
        }

        found.total().unwrap().backward();
        for (level, output) in outputs.iter().enumerate() {
            for (at, found) in numbers(&output.grad()).into_iter().enumerate().step_by(5) {
                let expected = finite_difference(&batch, level, at, scalar);
                assert!(
                    (found - expected).abs() < 1e-4,
                    "{seed}, value {at}: {found} for {expected}"
                );
            }
        }
    }
}

#[test]
fn wild_outputs_give_a_finite_loss_and_gradient() {
    let flat = Truth { class_id: 0, rect: Rect::new(9.0, 9.0, 9.0, 30.0) };
    let truths = [vec![flat, Truth { class_id: 1, rect: Rect::new(9.0, 9.0, 40.0, 30.0) }]];
    for (case, (levels, settings)) in cases().into_iter().enumerate() {
        for value in [-200.0, 0.0, 200.0] {
            let filled =
                |level: &Level| vec![value; level.head.output_shape(level.grid).iter().product()];
            let outputs = tensors(&levels, &[levels.iter().map(filled).collect()]);
            let in_f32: Vec<_> = outputs.iter().map(|output| output.to_kind(Kind::Float)).collect();
            let mut loss = Loss::new(levels.clone(), settings, device()).unwrap();
            let targets = loss.targets(&truths, &[], 0).unwrap();
            let total = loss.terms(&in_f32, &targets).unwrap().total().unwrap();
            total.backward();
            let mut all = outputs.iter().flat_map(|it| numbers(&it.grad())).chain(numbers(&total));
            assert!(all.all(f64::is_finite), "case {case} at {value}");
        }
    }
}

#[test]
fn a_box_with_two_labels_is_trained_toward_both() {
    let (levels, settings) = cases().remove(0);
    let truths = [0, 2].map(|class_id| Truth { class_id, rect: Rect::new(16.0, 16.0, 32.0, 32.0) });
    // Every cell predicts exactly itself, with scores of a half.
    let cell = |level: &Level| {
        let cells = level.grid.rows * level.grid.cols;
        [0.5, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0].iter().flat_map(|&it| vec![it; cells]).collect()
    };
    let outputs = tensors(&levels, &[levels.iter().map(cell).collect()]);
    let mut loss = Loss::new(levels, settings, device()).unwrap();
    let targets = loss.targets(&[truths.into()], &[], 0).unwrap();
    loss.terms(&outputs, &targets).unwrap().total().unwrap().backward();
    let is_raised = |class: i64| outputs[0].grad().double_value(&[0, 5 + class, 1, 1]) < 0.0;
    assert_eq!([0, 1, 2].map(is_raised), [true, false, true]);
}
