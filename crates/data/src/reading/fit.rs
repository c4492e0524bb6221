//! Making boxes follow a picture that was turned or resized after they were drawn.

use std::path::Path;

use gridsight_geometry::{Annotation, ImageSize, Xywh};
use gridsight_image::Header;

use crate::Problem;
use crate::ProblemKind::{BadLabel, WrongSize};

/// The share of a side by which a box may pass a picture's edge, and still be meant for it.
const OVERHANG: f64 = 0.02;
/// The share by which the proportions of two sizes may differ, as rounding makes them.
const ASPECT_TOLERANCE: f64 = 0.02;

/// A picture whose size is not the one that its boxes were drawn on.
pub(crate) struct Resizing {
    upright: ImageSize,
    drawn_on: ImageSize,
    pub(crate) outcome: Outcome,
}

/// What became of the boxes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Scaled,
    /// They were drawn before the picture's EXIF rotation, and now follow it.
    Turned,
    /// They show that the stated size is wrong.
    Kept,
    /// They show that the stated width and height are swapped, as converters often write them.
    Swapped,
    /// They are kept, which is right if width and height are swapped and wrong if it was turned.
    SwappedOrTurned,
    /// They cannot be placed, since the picture's pixels have been turned.
    Lost,
}

/// Moves `annotations`, which were drawn on a picture of size `stated`, onto the upright picture
/// that `header` describes. `None` if that is the same size.
pub(crate) fn fit(
    annotations: &mut [Annotation],
    stated: Option<ImageSize>,
    header: Header,
) -> Option<Resizing> {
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
    let outcome = judge(annotations, drawn_on, header);
    for annotation in annotations {
        match outcome {
            Outcome::Scaled => scale(annotation, drawn_on, upright),
            Outcome::Turned => {
                scale(annotation, drawn_on, stored);
                annotation.bounds = header.to_upright(annotation.bounds);
            }
            _ => {}
        }
    }
    Some(Resizing { upright, drawn_on, outcome })
}

fn judge(annotations: &[Annotation], drawn_on: ImageSize, header: Header) -> Outcome {
    let upright = header.upright_size();
    let sideways = ImageSize::new(upright.height, upright.width);
    let is_sideways = drawn_on == sideways
        || (has_shape_of(drawn_on, sideways) && !has_shape_of(drawn_on, upright));
    if fits_only(annotations, upright, drawn_on) {
        if drawn_on == sideways { Outcome::Swapped } else { Outcome::Kept }
    } else if !is_sideways || annotations.is_empty() {
        Outcome::Scaled
    } else if header.stored_size() == sideways {
        Outcome::Turned
    } else if drawn_on == sideways && !fits_only(annotations, drawn_on, upright) {
        Outcome::SwappedOrTurned
    } else {
        Outcome::Lost
    }
}

impl Resizing {
    /// The problem that this is in `file`, which labels the `picture` of that name.
    pub(crate) fn problem(&self, file: &Path, picture: &str) -> Problem {
        let (kind, outcome) = match self.outcome {
            Outcome::Scaled => (WrongSize, "its boxes are scaled with it"),
            Outcome::Turned => (WrongSize, "its boxes are turned upright with it"),
            Outcome::Kept | Outcome::Swapped => {
                (WrongSize, "its boxes fit only the real size, so they are kept as written")
            }
            Outcome::SwappedOrTurned => (
                BadLabel,
                "either it has been turned, or its width and height are swapped: turn it back, or \
                 correct the size",
            ),
            Outcome::Lost => (
                BadLabel,
                "it has been turned, and nothing says which way: turn it back, or label it again",
            ),
        };
        let Self { upright, drawn_on, .. } = self;
        let message = format!("{picture} is {upright}, but was labelled as {drawn_on}; {outcome}");
        Problem::new(kind, file, message)
    }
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
