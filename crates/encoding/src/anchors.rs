//! Choosing anchors for a set of boxes, by k-means on IoU.

use gridsight_geometry::Size;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::coding::SQUARED_LIMIT;

/// The most boxes that are clustered. More would move the anchors by about a percent.
const SAMPLE: usize = 16_384;
/// Clusterings that are tried, since each finds only a local best.
const STARTS: usize = 6;
/// The most rounds of one clustering.
const ROUNDS: usize = 40;
/// The factor between anchors that are made up when the boxes have too few shapes.
const SPREAD: f32 = 1.25;

/// The most that a box's side exceeds some fitted anchor's. It leaves room below squared coding's
/// limit, near which gradients vanish.
const MAX_RATIO: f32 = 0.875 * SQUARED_LIMIT;

/// Anchors, and how well they suit a set of boxes. Both figures are 0 if there are no boxes.
#[derive(Debug, Clone, PartialEq)]
pub struct AnchorFit {
    /// The anchors, in the boxes' units.
    pub anchors: Vec<Size>,
    /// The mean over the boxes of the shape IoU with their best anchor.
    pub mean_iou: f32,
    /// The share of boxes, from 0 to 1, whose best shape IoU is under [`Self::FITS`].
    pub unfitted: f32,
}

impl AnchorFit {
    /// The shape IoU from which an anchor counts as fitting a box.
    pub const FITS: f32 = 0.5;

    /// Scores `anchors` on `boxes`, of which the empty and the infinite are left out.
    pub fn measure(anchors: Vec<Size>, boxes: &[Size]) -> Self {
        let mut count = 0_usize;
        let mut total = 0.0;
        let mut unfitted = 0_usize;
        for &shape in boxes.iter().filter(|shape| is_usable(**shape)) {
            let (_, iou) = nearest(&anchors, shape);
            count += 1;
            total += f64::from(iou);
            unfitted += usize::from(iou < Self::FITS);
        }
        let mean = |total: f64| (total / count.max(1) as f64) as f32;
        Self { anchors, mean_iou: mean(total), unfitted: mean(unfitted as f64) }
    }
}

/// Fits `count` anchors to `boxes`, and sorts them by area. The same boxes and seed give the same
/// anchors, in time that is at most linear in the number of boxes.
///
/// Anchors are then enlarged where needed, so that every box, however rare its shape,
/// [can be expressed](crate::BoxCoding::can_express) from one of them under any coding.
///
/// If the boxes have fewer than `count` shapes, larger and smaller copies make up the number.
/// Empty and infinite boxes are left out; if none remains, there are no anchors.
pub fn fit_anchors(boxes: &[Size], count: usize, seed: u64) -> AnchorFit {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut sample: Vec<Size> = boxes.iter().copied().filter(|shape| is_usable(*shape)).collect();
    if sample.is_empty() || count == 0 {
        return AnchorFit::measure(Vec::new(), boxes);
    }
    if sample.len() > SAMPLE {
        sample = sample.sample(&mut random, SAMPLE).copied().collect();
    }
    let fits = (0..STARTS).map(|_| {
        let anchors = refine(kmeans_plus_plus(&sample, count, &mut random), &sample);
        AnchorFit::measure(anchors, &sample)
    });
    let best = fits.max_by(|a, b| a.mean_iou.total_cmp(&b.mean_iou));
    let mut anchors = best.map(|fit| fit.anchors).unwrap_or_default();

    let found = anchors.len();
    for extra in 0..count - found {
        let Size { width, height } = anchors[extra % found];
        let round = (extra / found) as i32;
        let factor = SPREAD.powi(if round % 2 == 0 { round / 2 + 1 } else { -(round / 2 + 1) });
        anchors.push(Size::new(width * factor, height * factor));
    }
    for &shape in boxes.iter().filter(|shape| is_usable(**shape)) {
        cover(&mut anchors, shape);
    }
    anchors.sort_by(|a, b| a.area().total_cmp(&b.area()));
    AnchorFit::measure(anchors, boxes)
}

/// Enlarges the anchor that has to grow least, if any has to, to bring `shape` within its range.
fn cover(anchors: &mut [Size], shape: Size) {
    let grown = |anchor: Size| {
        let width = anchor.width.max(shape.width / MAX_RATIO);
        Size::new(width, anchor.height.max(shape.height / MAX_RATIO))
    };
    let growth = |anchor: Size| grown(anchor).area() / anchor.area();
    if let Some(anchor) = anchors.iter_mut().min_by(|a, b| growth(**a).total_cmp(&growth(**b))) {
        *anchor = grown(*anchor);
    }
}

fn is_usable(shape: Size) -> bool {
    shape.width > 0.0 && shape.height > 0.0 && shape.area().is_normal()
}

/// The first anchor with the highest IoU with `shape`, and that IoU.
fn nearest(anchors: &[Size], shape: Size) -> (usize, f32) {
    let ious = anchors.iter().map(|anchor| anchor.iou(shape)).enumerate();
    ious.fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
}

/// Up to `count` distinct boxes to start from, each likely to be far from the others (k-means++).
fn kmeans_plus_plus(boxes: &[Size], count: usize, random: &mut ChaCha8Rng) -> Vec<Size> {
    let mut anchors = Vec::new();
    let mut weights = vec![1.0_f64; boxes.len()];
    while anchors.len() < count {
        let mut left = random.random::<f64>() * weights.iter().sum::<f64>();
        let Some(pick) = weights.iter().position(|weight| {
            left -= weight;
            left < 0.0
        }) else {
            break;
        };
        anchors.push(boxes[pick]);
        for (weight, shape) in weights.iter_mut().zip(boxes) {
            // Shapes that differ only by rounding count as one.
            let distance = f64::from(1.0 - shape.iou(boxes[pick]));
            *weight = weight.min(if distance < 1e-4 { 0.0 } else { distance * distance });
        }
    }
    anchors
}

/// Moves each anchor to the middle of its boxes until none moves. Near an anchor, 1 − IoU grows
/// with the absolute error of each side, so the middle that suits it is the median, not the mean.
fn refine(mut anchors: Vec<Size>, boxes: &[Size]) -> Vec<Size> {
    let mut clusters = vec![(Vec::new(), Vec::new()); anchors.len()];
    for _ in 0..ROUNDS {
        for &shape in boxes {
            let (widths, heights) = &mut clusters[nearest(&anchors, shape).0];
            widths.push(shape.width);
            heights.push(shape.height);
        }
        let before = anchors.clone();
        for (anchor, (widths, heights)) in anchors.iter_mut().zip(&mut clusters) {
            if !widths.is_empty() {
                *anchor = Size::new(median(widths), median(heights));
            }
            widths.clear();
            heights.clear();
        }
        if anchors == before {
            break;
        }
    }
    anchors
}

fn median(values: &mut [f32]) -> f32 {
    *values.select_nth_unstable_by(values.len() / 2, f32::total_cmp).1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn around(centres: &[Size], each: usize) -> Vec<Size> {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut vary = |side: f32| side * random.random_range(0.9..1.1);
        let centres = centres.iter().cycle().take(centres.len() * each);
        centres.map(|centre| Size::new(vary(centre.width), vary(centre.height))).collect()
    }

    #[test]
    fn finds_planted_shapes_in_order_of_area() {
        let planted = [Size::new(10.0, 12.0), Size::new(80.0, 20.0), Size::new(60.0, 150.0)];
        let fit = fit_anchors(&around(&planted, 6000), 3, 0);
        assert_eq!(fit.anchors.len(), 3);
        assert!(fit.anchors.iter().zip(planted).all(|(anchor, shape)| anchor.iou(shape) > 0.98));
        assert!(fit.mean_iou > 0.89 && fit.unfitted == 0.0, "{fit:?}");
    }

    #[test]
    fn rare_large_and_thin_boxes_can_be_expressed() {
        let mut boxes = around(&[Size::new(10.0, 12.0), Size::new(20.0, 20.0)], 20_000);
        boxes.extend([Size::new(400.0, 300.0), Size::new(6.0, 410.0)]);
        let anchors = fit_anchors(&boxes, 3, 0).anchors;
        let coding = crate::BoxCoding::Squared { scale_xy: 2.0 };
        for shape in boxes {
            assert!(anchors.iter().any(|&anchor| coding.can_express(anchor, shape)), "{shape:?}");
        }
        assert!(anchors[0].iou(Size::new(10.0, 12.0)) > 0.8, "{anchors:?}");
    }

    #[test]
    fn the_seed_decides_the_result() {
        let boxes = around(&[Size::new(30.0, 30.0)], 300);
        assert_eq!(fit_anchors(&boxes, 5, 7), fit_anchors(&boxes, 5, 7));
        assert_ne!(fit_anchors(&boxes, 5, 7), fit_anchors(&boxes, 5, 8));
    }

    #[test]
    fn too_few_shapes_still_give_distinct_anchors() {
        let shape = Size::new(20.0, 40.0);
        let fit = fit_anchors(&[shape; 4], 9, 0);
        assert_eq!((fit.anchors.len(), fit.anchors[4], fit.mean_iou), (9, shape, 1.0));
        assert!(fit.anchors.is_sorted_by(|a, b| a.area() < b.area()));
    }

    #[test]
    fn unusable_boxes_are_left_out() {
        let junk = [Size::new(0.0, 5.0), Size::new(f32::NAN, 1.0), Size::new(-2.0, -2.0)];
        assert_eq!(
            fit_anchors(&junk, 3, 0),
            AnchorFit { anchors: vec![], mean_iou: 0.0, unfitted: 0.0 }
        );
    }

    #[test]
    fn measures_mean_iou_and_the_unfitted_share() {
        let boxes = [Size::new(10.0, 10.0), Size::new(20.0, 20.0)];
        let fit = AnchorFit::measure(vec![boxes[0]], &boxes);
        assert_eq!((fit.mean_iou, fit.unfitted), (0.625, 0.5));
    }
}
