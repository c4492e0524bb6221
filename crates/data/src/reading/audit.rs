//! Looking over one picture's boxes.

use gridsight_geometry::{Annotation, ImageSize, Rect, Xywh};

use crate::ProblemKind;

/// Pixels by which a box may pass a limit unremarked, as rounded fractions often do.
const ROUNDING: f64 = 0.05;
/// The shortest side, in pixels, of a box that can be learned.
const SHORTEST_SIDE: f64 = 2.0;

/// Something wrong with one box.
pub(crate) struct Finding {
    /// Which of the picture's boxes it is.
    pub(crate) index: usize,
    pub(crate) kind: ProblemKind,
    /// The rest of a sentence that starts with the box.
    pub(crate) fault: &'static str,
}

/// The empty, tiny, clipped and repeated boxes of a picture of `size`.
pub(crate) fn audit(annotations: &[Annotation], size: ImageSize) -> Vec<Finding> {
    let faults = annotations.iter().enumerate().filter_map(|(index, annotation)| {
        let (kind, fault) = fault_of(annotation.bounds, size)?;
        Some(Finding { index, kind, fault })
    });
    let repeated =
        |index| Finding { index, kind: ProblemKind::DuplicateBox, fault: "is labelled twice" };
    faults.chain(repeats(annotations).into_iter().map(repeated)).collect()
}

fn fault_of(bounds: Xywh, size: ImageSize) -> Option<(ProblemKind, &'static str)> {
    let Xywh { x, y, width, height } = bounds;
    let rect = Rect::from(bounds);
    let right = f64::from(size.width) + ROUNDING;
    let bottom = f64::from(size.height) + ROUNDING;
    if rect.is_empty() {
        Some((ProblemKind::EmptyBox, "has no width or height, and is not trained on"))
    } else if rect.clip(size).is_empty() {
        Some((ProblemKind::EmptyBox, "is outside the picture, and is not trained on"))
    } else if width.min(height) < SHORTEST_SIDE - ROUNDING {
        Some((ProblemKind::TinyBox, "is under two pixels across, and can hardly be learned"))
    } else if x.min(y) < -ROUNDING || x + width > right || y + height > bottom {
        Some((ProblemKind::ClippedBox, "passes the picture's edge, and is clipped"))
    } else {
        None
    }
}

/// The indices of boxes that equal an earlier one of their class.
fn repeats(annotations: &[Annotation]) -> Vec<usize> {
    let key = |it: &Annotation| (it.class_id, <[f64; 4]>::from(it.bounds).map(f64::to_bits));
    let mut keyed: Vec<_> = annotations.iter().map(key).zip(0..).collect();
    keyed.sort_unstable();
    keyed.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].1).collect()
}
