//! Every loss again, one number at a time in f64, sharing no arithmetic with the crate.

use std::f64::consts::PI;

use gridsight_encoding::{BoxCoding, ClassActivation, Layout, Level, Slot, assign};
use gridsight_geometry::{Rect, Truth};
use gridsight_torch::{BoxLoss, LossSettings, Penalty};

/// One picture's raw outputs: for each level, `[channels][rows][cols]` flattened.
pub(crate) type Outputs = Vec<Vec<f64>>;

/// Given to every loss that is compared.
pub(crate) const CLASS_WEIGHTS: [f32; 3] = [1.0, 0.5, 2.0];

/// Centre x, centre y, width and height.
pub(crate) type Centered = [f64; 4];

pub(crate) fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

pub(crate) fn binary_cross_entropy(logit: f64, goal: f64) -> f64 {
    -goal * sigmoid(logit).ln() - (1.0 - goal) * (1.0 - sigmoid(logit)).ln()
}

pub(crate) fn centered(rect: Rect) -> Centered {
    let ([x, y], size) = (rect.center(), rect.size());
    [x, y, size.width, size.height].map(f64::from)
}

fn edges(of: Centered, axis: usize) -> (f64, f64) {
    (of[axis] - of[axis + 2] / 2.0, of[axis] + of[axis + 2] / 2.0)
}

pub(crate) fn iou(a: Centered, b: Centered) -> f64 {
    let overlap = |axis| {
        let (a, b) = (edges(a, axis), edges(b, axis));
        (a.1.min(b.1) - a.0.max(b.0)).max(0.0)
    };
    let shared = overlap(0) * overlap(1);
    shared / (a[2] * a[3] + b[2] * b[3] - shared)
}

fn aspect_gap(a: Centered, b: Centered) -> f64 {
    4.0 / (PI * PI) * ((a[2] / a[3]).atan() - (b[2] / b[3]).atan()).powi(2)
}

pub(crate) fn ciou(a: Centered, truth: Centered, held: Centered) -> f64 {
    let span = |axis| {
        let (a, b) = (edges(a, axis), edges(truth, axis));
        a.1.max(b.1) - a.0.min(b.0)
    };
    let distance = (a[0] - truth[0]).hypot(a[1] - truth[1]) / span(0).hypot(span(1));
    let alpha = aspect_gap(held, truth) / (1.0 - iou(held, truth) + aspect_gap(held, truth) + 1e-6);
    iou(a, truth) - distance * distance - alpha * aspect_gap(a, truth)
}

/// One slot's raw numbers: tx, ty, tw, th, objectness, classes.
fn fields(Level { head, grid }: &Level, output: &[f64], slot: Slot) -> Vec<f64> {
    let (cells, cell, classes) =
        (grid.rows * grid.cols, slot.row * grid.cols + slot.col, head.classes);
    let position = |field: usize| match head.layout {
        Layout::Anchored { .. } => (slot.anchor * (5 + classes) + field) * cells + cell,
        Layout::AnchorFree { .. } => unreachable!("see anchor_free.rs"),
        Layout::Cellwise { boxes, .. } => match field {
            0..4 => cells * (classes + boxes) + (cell * boxes + slot.anchor) * 4 + field,
            4 => cells * classes + cell * boxes + slot.anchor,
            _ => cell * classes + field - 5,
        },
    };
    (0..5 + classes).map(|field| output[position(field)]).collect()
}

fn decode(Level { head, grid }: &Level, raw: &[f64], slot: Slot) -> Centered {
    let (input, cells) =
        ([grid.input.width, grid.input.height].map(f64::from), [grid.cols, grid.rows]);
    let [(x, width), (y, height)] = [0, 1].map(|axis| {
        let (t, side) = (raw[axis], raw[axis + 2]);
        let anchor = || f64::from(<[f32; 2]>::from(head.anchors()[slot.anchor])[axis]);
        let offset = |scale: f32| f64::from(scale) * sigmoid(t) - (f64::from(scale) - 1.0) / 2.0;
        let (offset, side) = match head.coding {
            BoxCoding::Exponential { scale_xy } => (offset(scale_xy), anchor() * side.exp()),
            BoxCoding::Squared { scale_xy } => {
                (offset(scale_xy), anchor() * (2.0 * sigmoid(side)).powi(2))
            }
            BoxCoding::Direct { sqrt } => (t, input[axis] * if sqrt { side * side } else { side }),
            BoxCoding::Offsets | BoxCoding::Distances { .. } => unreachable!("see anchor_free.rs"),
        };
        (([slot.col, slot.row][axis] as f64 + offset) * input[axis] / cells[axis] as f64, side)
    });
    [x, y, width, height]
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}

/// One picture's weighted terms. Whatever carries no gradient (which box is responsible, what is
/// ignored, the IoU as a target, CIoU's α) is taken from `held` rather than from `outputs`.
pub(crate) fn terms(
    levels: &[Level],
    settings: &LossSettings,
    (outputs, held): (&Outputs, &Outputs),
    (truths, regions): (&[Truth], &[Rect]),
) -> [f64; 4] {
    let positives = assign(levels, truths, settings.assignment).positives;
    let [mut boxes, mut object, mut no_object, mut classes, mut pull] = [0.0; 5];
    for (index, level) in levels.iter().enumerate() {
        let cellwise = matches!(level.head.layout, Layout::Cellwise { .. });
        let held_box = |slot| decode(level, &fields(level, &held[index], slot), slot);
        let objectness = |raw: f64, goal: f64| match settings.objectness {
            Penalty::CrossEntropy => binary_cross_entropy(raw, goal),
            Penalty::Squared => (if cellwise { raw } else { sigmoid(raw) } - goal).powi(2),
        };
        for slot in level.grid.slots(level.head.boxes_per_cell()) {
            let raw = fields(level, &outputs[index], slot);
            let squash = |t: f64| if cellwise { t } else { sigmoid(t) };
            let location = [squash(raw[0]), squash(raw[1]), raw[2], raw[3]];
            let positive =
                positives.iter().filter(|positive| positive.level == index).find(|positive| {
                    if !cellwise {
                        return positive.slot == slot;
                    }
                    let merit = |anchor| {
                        let slot = Slot { anchor, ..positive.slot };
                        let distance = squared_distance(
                            &fields(level, &held[index], slot),
                            &positive.location.map(f64::from),
                        );
                        (iou(held_box(slot), centered(truths[positive.truth].rect)), -distance)
                    };
                    let best = (0..level.head.boxes_per_cell())
                        .max_by(|&a, &b| merit(a).partial_cmp(&merit(b)).unwrap());
                    Slot { anchor: best.unwrap(), ..positive.slot } == slot
                });
            let Some(positive) = positive else {
                let near = |truth: &Truth| {
                    iou(held_box(slot), centered(truth.rect)) > settings.ignore_iou.into()
                };
                let [x, y] = level.grid.cell_rect(slot.row, slot.col).center();
                let covers = |region: &Rect| {
                    (region.x1..region.x2).contains(&x) && (region.y1..region.y2).contains(&y)
                };
                if !truths.iter().any(near) && !regions.iter().any(covers) {
                    no_object += objectness(raw[4], 0.0);
                }
                pull += 0.01 * 0.5 * squared_distance(&location, &[0.5, 0.5, 0.0, 0.0]);
                continue;
            };

            let (truth, goal) =
                (centered(truths[positive.truth].rect), positive.location.map(f64::from));
            let slots = positives.iter().filter(|other| other.truth == positive.truth).count();
            let share = (4.0 / slots as f64).powf(settings.truth_balance.into())
                * f64::from(CLASS_WEIGHTS[truths[positive.truth].class_id]);
            let weight =
                share * if settings.favour_small_boxes { positive.weight.into() } else { 1.0 };
            boxes += weight
                * match settings.boxes {
                    BoxLoss::Squared => squared_distance(&location, &goal),
                    BoxLoss::CrossEntropy => {
                        let center = binary_cross_entropy(raw[0], goal[0])
                            + binary_cross_entropy(raw[1], goal[1]);
                        center + 0.5 * squared_distance(&raw[2..4], &goal[2..])
                    }
                    BoxLoss::Ciou => 1.0 - ciou(decode(level, &raw, slot), truth, held_box(slot)),
                };
            object += share
                * objectness(
                    raw[4],
                    if settings.iou_as_objectness { iou(held_box(slot), truth) } else { 1.0 },
                );
            let exponentials: f64 = raw[5..].iter().map(|logit| logit.exp()).sum();
            for (class, &output) in raw[5..].iter().enumerate() {
                let goal = f64::from(positive.classes.contains(&class));
                classes += share
                    * match (settings.classes, level.head.class_activation) {
                        (Penalty::CrossEntropy, ClassActivation::Softmax) => {
                            -goal * (output.exp() / exponentials).ln()
                        }
                        (Penalty::CrossEntropy, _) => binary_cross_entropy(output, goal),
                        (Penalty::Squared, ClassActivation::Softmax) => {
                            (output.exp() / exponentials - goal).powi(2)
                        }
                        (Penalty::Squared, ClassActivation::Sigmoid) => {
                            (sigmoid(output) - goal).powi(2)
                        }
                        (Penalty::Squared, ClassActivation::Identity) => (output - goal).powi(2),
                    };
            }
        }
    }
    [
        boxes * settings.box_weight + if settings.anchor_pull_images > 0 { pull } else { 0.0 },
        object * settings.object_weight,
        no_object * settings.no_object_weight,
        classes * settings.class_weight,
    ]
}
