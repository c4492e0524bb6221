//! Making boxes follow a picture that was turned or resized after they were drawn.

use gridsight_geometry::{Annotation, ImageSize, Xywh};
use gridsight_image::Header;

use crate::ProblemKind;

/// The share of a side by which a box may pass a picture's edge, and still be meant for it.
const OVERHANG: f64 = 0.02;
/// The share by which the proportions of two sizes may differ, as rounding makes them.
const ASPECT_TOLERANCE: f64 = 0.02;

/// Moves `annotations`, which were drawn on a picture of size `stated`, onto the upright picture
/// that `header` describes. If the two differ, returns the rest of a sentence that starts with the
/// picture's name.
pub(crate) fn fit(
    annotations: &mut [Annotation],
    stated: Option<ImageSize>,
    header: Header,
) -> Option<(ProblemKind, String)> {
    let upright = header.upright_size();
    let stored = header.stored_size();
    let drawn_on = match stated {
        Some(stated) => stated,
        // With no size to go by, only boxes that need the other shape show that it was used.
        None if stored != upright && fits_only(annotations, stored, upright) => stored,
        None => upright,
    };
    if drawn_on == upright {
        return None;
    }
    let is_turned = has_shape_of(drawn_on, stored) && !has_shape_of(drawn_on, upright);
    let is_transposed = !has_shape_of(drawn_on, upright)
        && has_shape_of(drawn_on, ImageSize::new(upright.height, upright.width));
    let difference = format!("is {upright}, but was labelled as {drawn_on}");
    let outcome = if fits_only(annotations, upright, drawn_on) {
        "its boxes fit only the real size, so they are kept as written"
    } else if is_turned {
        for annotation in annotations {
            scale(annotation, drawn_on, stored);
            annotation.bounds = header.to_upright(annotation.bounds);
        }
        "its boxes are turned upright with it"
    } else if is_transposed && fits_only(annotations, drawn_on, upright) {
        let advice =
            "it has been turned, and nothing says which way: turn it back, or label it again";
        return Some((ProblemKind::BadLabel, format!("{difference}; {advice}")));
    } else if is_transposed && drawn_on.pixels() == upright.pixels() {
        // Converters often swap the width and height.
        "its boxes are kept as written, and are wrong if it has been turned since"
    } else {
        for annotation in annotations {
            scale(annotation, drawn_on, upright);
        }
        "its boxes are scaled with it"
    };
    Some((ProblemKind::WrongSize, format!("{difference}; {outcome}")))
}

/// Whether all boxes lie in a picture of `size`, while some would not in one of `other`.
fn fits_only(annotations: &[Annotation], size: ImageSize, other: ImageSize) -> bool {
    let fit_in = |size: ImageSize| {
        let right = f64::from(size.width) * (1.0 + OVERHANG) + 1.0;
        let bottom = f64::from(size.height) * (1.0 + OVERHANG) + 1.0;
        let mut boxes = annotations.iter().map(|annotation| annotation.bounds);
        boxes.all(|it| it.x + it.width <= right && it.y + it.height <= bottom)
    };
    fit_in(size) && !fit_in(other)
}

fn has_shape_of(a: ImageSize, b: ImageSize) -> bool {
    let aspect = |size: ImageSize| f64::from(size.width) / f64::from(size.height);
    (aspect(a) / aspect(b) - 1.0).abs() <= ASPECT_TOLERANCE
}

fn scale(annotation: &mut Annotation, from: ImageSize, to: ImageSize) {
    let across = f64::from(to.width) / f64::from(from.width);
    let down = f64::from(to.height) / f64::from(from.height);
    let Xywh { x, y, width, height } = annotation.bounds;
    annotation.bounds = [x * across, y * down, width * across, height * down].into();
    annotation.area *= across * down;
}
