//! Looking over one picture and its boxes as they are read.

use std::path::Path;

use gridsight_geometry::{Annotation, ImageSize, Rect, Xywh};

use crate::{Problem, ProblemKind, limits};

/// Pixels by which a box may pass an edge unremarked, as rounded fractions often do.
const ROUNDING: f64 = 0.05;

/// Stands for the size of a picture that cannot be read and whose labels give none.
pub(crate) const UNKNOWN_SIZE: ImageSize = ImageSize::square(640);

/// The upright size of `picture`, or the problem that loses it.
pub(crate) fn measure(picture: &Path) -> Result<ImageSize, Problem> {
    gridsight_image::probe(picture).map_err(|error| unreadable(picture, error))
}

pub(crate) fn unreadable(picture: &Path, error: gridsight_image::Error) -> Problem {
    use gridsight_files::Error::Read;
    use gridsight_image::Error::{BadFile, File};
    let (kind, reason) = match error {
        File(Read { cause, .. }) if cause.kind() == std::io::ErrorKind::NotFound => {
            (ProblemKind::MissingPicture, "there is no such file".into())
        }
        File(Read { cause, .. }) => (ProblemKind::UnreadablePicture, cause.to_string()),
        BadFile { fault, .. } => (ProblemKind::UnreadablePicture, fault.to_string()),
        other => (ProblemKind::UnreadablePicture, other.to_string()),
    };
    Problem::new(kind, picture, format!("the picture is left out: {reason}"))
}

/// The problem, if the labels in `file` were made for a picture of another size.
pub(crate) fn compare_sizes(
    file: &Path,
    declared: Option<ImageSize>,
    picture: &Path,
    size: ImageSize,
) -> Option<Problem> {
    let declared = declared.filter(|declared| *declared != size)?;
    let name = picture.file_name().unwrap_or_default().display();
    let turned = declared == ImageSize::new(size.height, size.width);
    let doubt = if turned { "drawn before it was turned upright" } else { "drawn at that size" };
    let message = format!("{name} is {size} and not {declared}; its boxes are wrong if {doubt}");
    Some(Problem::new(ProblemKind::WrongSize, file, message))
}

/// Whether `bounds` could be a box in any picture.
pub(crate) fn is_plausible(Xywh { x, y, width, height }: Xywh) -> bool {
    [x, y, width, height].iter().all(|value| value.abs() <= limits::COORDINATE)
}

/// Reports the empty, clipped and repeated boxes of a picture of `size`, which are on `lines` of
/// `file`. `owner` names the picture where `file` is not its alone.
pub(crate) fn audit(
    annotations: &[Annotation],
    size: ImageSize,
    (file, lines): (&Path, &[u32]),
    owner: Option<&Path>,
    problems: &mut Vec<Problem>,
) {
    let mut report = |kind, index: usize, fault: &str| {
        let Xywh { x, y, width, height } = annotations[index].bounds;
        let [x, y, width, height] = [x, y, width, height].map(|value| value.round() as i64);
        let place = match owner.and_then(Path::file_name) {
            Some(name) => format!("the {width}x{height} box at {x},{y} in {}", name.display()),
            None => format!("the {width}x{height} box at {x},{y}"),
        };
        problems.push(Problem::new(kind, file, place + " " + fault).at(lines[index]));
    };
    let (right, bottom) = (f64::from(size.width) + ROUNDING, f64::from(size.height) + ROUNDING);
    for (index, annotation) in annotations.iter().enumerate() {
        let (Xywh { x, y, width, height }, rect) =
            (annotation.bounds, Rect::from(annotation.bounds));
        if rect.is_empty() {
            report(ProblemKind::EmptyBox, index, "has no width or height, and is not trained on");
        } else if rect.clip(size).is_empty() {
            report(ProblemKind::EmptyBox, index, "is outside the picture, and is not trained on");
        } else if x.min(y) < -ROUNDING || x + width > right || y + height > bottom {
            report(ProblemKind::ClippedBox, index, "passes the picture's edge, and is clipped");
        }
    }
    for index in repeats(annotations) {
        report(ProblemKind::DuplicateBox, index, "is labelled twice");
    }
}

/// The indices of boxes that equal an earlier one of their class.
fn repeats(annotations: &[Annotation]) -> Vec<usize> {
    let key = |it: &Annotation| (it.class_id, <[f64; 4]>::from(it.bounds).map(f64::to_bits));
    let mut keyed: Vec<_> = annotations.iter().map(key).zip(0..).collect();
    keyed.sort_unstable();
    keyed.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].1).collect()
}
