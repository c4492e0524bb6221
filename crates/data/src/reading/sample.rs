//! From a picture and the boxes that a file gives it, to a sample and its problems.

use std::path::{Path, PathBuf};

use gridsight_geometry::{Annotation, ImageSize};

use super::audit::{Finding, audit};
use super::fit::{Outcome, fit};
use super::probe::{Probe, UNKNOWN_SIZE};
use super::request::Purpose;
use super::shapes::{look_like_fractions, ordered};
use crate::layout::tree::name_of;
use crate::{ImageId, Problem, ProblemKind, Sample};

/// One picture's boxes as a file has them, in pixels.
pub(crate) struct Drawn<'a, L> {
    pub(crate) file: &'a Path,
    /// Where the file names the picture.
    pub(crate) line: Option<u32>,
    /// The size that the file gives the picture.
    pub(crate) size: Option<ImageSize>,
    pub(crate) annotations: Vec<Annotation>,
    /// Gives the line of each of the annotations.
    pub(crate) line_of: L,
}

/// One picture as read.
pub(crate) struct Reading {
    pub(crate) sample: Sample,
    /// Whether the picture could not be read.
    pub(crate) is_lost: bool,
    pub(crate) problems: Vec<Problem>,
    /// Whether its boxes show that its stated width and height are swapped.
    pub(crate) has_swapped_size: bool,
    /// A problem that stands unless another picture has a swapped size.
    pub(crate) size_doubt: Option<Box<Problem>>,
}

impl Reading {
    /// A picture with no boxes yet. `stated` is its size if `probe` does not tell.
    pub(crate) fn new(path: PathBuf, id: ImageId, probe: Probe, stated: Option<ImageSize>) -> Self {
        let (size, problems) = match probe {
            Probe::Read(header) => (header.upright_size(), Vec::new()),
            Probe::Skipped => (stated.unwrap_or(ImageSize::square(0)), Vec::new()),
            Probe::Failed(problem) => (stated.unwrap_or(UNKNOWN_SIZE), vec![*problem]),
        };
        let sample = Sample { id, path, size, annotations: Vec::new() };
        let is_lost = !problems.is_empty();
        Self { sample, is_lost, problems, has_swapped_size: false, size_doubt: None }
    }

    /// A picture with the boxes that were `drawn` on it, moved to where it now has their objects.
    pub(crate) fn of(
        path: PathBuf,
        id: ImageId,
        probe: Probe,
        drawn: Drawn<impl Fn(usize) -> Option<u32>>,
        purpose: Purpose,
    ) -> Self {
        let Drawn { file, line, size, annotations, line_of } = drawn;
        let header = if let Probe::Read(header) = probe { Some(header) } else { None };
        let mut reading = Self::new(path, id, probe, size);
        reading.sample.annotations = annotations;

        if look_like_fractions(reading.sample.annotations.iter().map(|it| it.bounds)) {
            let message = format!(
                "the boxes of {} look like fractions of its size, and this format has pixels",
                name_of(&reading.sample.path)
            );
            reading
                .problems
                .push(Problem::new(ProblemKind::BadLabel, file, message).at(line_of(0)));
            return reading;
        }
        let mut findings = reading.order_corners();
        if let Some(header) = header
            && let Some(resizing) = fit(&mut reading.sample.annotations, size, header)
        {
            let problem = resizing.problem(file, &name_of(&reading.sample.path)).at(line);
            reading.has_swapped_size = resizing.outcome == Outcome::Swapped;
            if resizing.outcome == Outcome::SwappedOrTurned {
                reading.size_doubt = Some(problem.into());
            } else {
                reading.problems.push(problem);
            }
        }
        findings.extend(reading.audit(purpose));
        reading.report(findings, file, line_of);
        reading
    }

    /// Gives each box a positive width and height.
    pub(crate) fn order_corners(&mut self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (index, annotation) in self.sample.annotations.iter_mut().enumerate() {
            if annotation.bounds.width < 0.0 || annotation.bounds.height < 0.0 {
                annotation.bounds = ordered(annotation.bounds);
                annotation.area = annotation.area.abs();
                let fault = "had a negative width or height, so its corners are put in order";
                findings.push(Finding { index, kind: ProblemKind::SwappedCorners, fault });
            }
        }
        findings
    }

    /// The doubtful boxes, if the picture is going to be used.
    pub(crate) fn audit(&self, purpose: Purpose) -> Vec<Finding> {
        if self.is_lost || !purpose.needs_pictures() || self.sample.size.pixels() == 0 {
            return Vec::new();
        }
        audit(&self.sample.annotations, self.sample.size)
    }

    /// Adds a problem in `file` for each of `findings`.
    pub(crate) fn report(
        &mut self,
        findings: Vec<Finding>,
        file: &Path,
        line_of: impl Fn(usize) -> Option<u32>,
    ) {
        for Finding { index, kind, fault } in findings {
            let bounds = <[f64; 4]>::from(self.sample.annotations[index].bounds);
            let [x, y, width, height] = bounds.map(|value| value.round() as i64);
            let mut place = format!("the {width}x{height} box at {x},{y}");
            if file.file_stem() != self.sample.path.file_stem() {
                place += &format!(" in {}", name_of(&self.sample.path));
            }
            self.problems
                .push(Problem::new(kind, file, format!("{place} {fault}")).at(line_of(index)));
        }
    }
}
