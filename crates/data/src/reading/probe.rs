//! What a picture's header says.

use std::path::Path;

use gridsight_geometry::ImageSize;
use gridsight_image::Header;

use crate::{Problem, ProblemKind};

/// Stands for the size of a picture that cannot be read and whose labels give none.
pub(crate) const UNKNOWN_SIZE: ImageSize = ImageSize::square(640);

pub(crate) enum Probe {
    /// The picture was not looked at.
    Skipped,
    Read(Header),
    /// The picture is lost, for this reason.
    Failed(Box<Problem>),
}

impl Probe {
    pub(crate) fn of(picture: &Path) -> Self {
        match gridsight_image::read_header(picture) {
            Ok(header) => Self::Read(header),
            Err(error) => Self::Failed(unreadable(picture, error).into()),
        }
    }

    pub(crate) fn is_missing(&self) -> bool {
        matches!(self, Self::Failed(problem) if problem.kind == ProblemKind::MissingPicture)
    }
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
