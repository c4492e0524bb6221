//! Drawings and label files, and the rule that nothing is replaced unasked.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use gridsight::data::yolo_row;
use gridsight::image::Picture;
use gridsight::{Detections, files};

use super::names::suffixed;

/// A file that is ready to be written.
pub(super) struct Output {
    path: PathBuf,
    contents: Vec<u8>,
}

/// Where files go.
pub(super) struct Saving {
    pub(super) drawings: Option<PathBuf>,
    pub(super) labels: Option<PathBuf>,
    overwrite: bool,
    /// The real paths of the inputs, if drawings are made.
    inputs: HashSet<PathBuf>,
}

impl Saving {
    pub(super) fn new<'a>(
        drawings: Option<PathBuf>,
        labels: Option<PathBuf>,
        overwrite: bool,
        inputs: impl Iterator<Item = &'a Path>,
    ) -> Self {
        let at_risk = drawings.iter().chain(&labels).any(|folder| folder.exists());
        let inputs =
            inputs.take_while(|_| at_risk).filter_map(|path| path.canonicalize().ok()).collect();
        Self { drawings, labels, overwrite, inputs }
    }

    /// Where the drawing of the input called `name` goes, if drawings are made.
    pub(super) fn drawing_path(&self, name: &Path, extension: &str) -> Option<PathBuf> {
        Some(self.drawings.as_ref()?.join(suffixed(name, &format!(".{extension}"))))
    }

    /// The drawing of the picture at `source`: a PNG for a PNG, and otherwise a JPEG.
    pub(super) fn drawing(
        &self,
        name: &Path,
        source: &Path,
        drawn: &Picture,
    ) -> anyhow::Result<Option<Output>> {
        let extension =
            source.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
        let (extension, contents) = match &*extension.to_ascii_lowercase() {
            "png" => (extension, drawn.to_png()?),
            "jpg" | "jpeg" => (extension, drawn.to_jpeg()?),
            _ => ("jpg", drawn.to_jpeg()?),
        };
        Ok(self.drawing_path(name, extension).map(|path| Output { path, contents }))
    }

    /// The label file of the input called `name`, if labels are made.
    pub(super) fn label_file(&self, name: &Path, found: &Detections) -> Option<Output> {
        let path = self.labels.as_ref()?.join(suffixed(name, ".txt"));
        let boxes = found.iter().filter(|detection| !detection.rect.is_empty());
        let rows: String =
            boxes.map(|it| yolo_row(it.class_id, it.rect, found.size) + "\n").collect();
        Some(Output { path, contents: rows.into() })
    }

    /// A video's frame as a picture beside its label file, if labels are made.
    pub(super) fn frame_to_label(
        &self,
        name: &Path,
        frame: &Picture,
    ) -> anyhow::Result<Option<Output>> {
        let Some(folder) = &self.labels else { return Ok(None) };
        Ok(Some(Output { path: folder.join(suffixed(name, ".jpg")), contents: frame.to_jpeg()? }))
    }

    /// The names of the label files' class numbers, if labels are made.
    pub(super) fn class_list(&self, classes: &[String]) -> Option<Output> {
        let lines: String =
            classes.iter().map(|name| name.replace(['\r', '\n'], " ") + "\n").collect();
        Some(Output { path: self.labels.as_ref()?.join("classes.txt"), contents: lines.into() })
    }

    /// Writes a file. One that is already there with the same contents is no conflict, so a run
    /// that was cut short can be repeated.
    pub(super) fn write(&self, Output { path, contents }: Output) -> anyhow::Result<()> {
        let same_length = fs::metadata(&path).is_ok_and(|old| old.len() == contents.len() as u64);
        if same_length && fs::read(&path).is_ok_and(|old| old == contents) {
            return Ok(());
        }
        self.check_free(&path)?;
        Ok(files::write(&path, contents)?)
    }

    /// Fails if writing to `path` would replace something that must stay.
    pub(super) fn check_free(&self, path: &Path) -> anyhow::Result<()> {
        let Ok(real) = path.canonicalize() else { return Ok(()) };
        let shown = path.display();
        ensure!(
            !self.inputs.contains(&real),
            "{shown} is an input; choose another folder for the results"
        );
        ensure!(
            self.overwrite,
            "{shown} is already there; choose another folder, or pass --overwrite"
        );
        Ok(())
    }
}
