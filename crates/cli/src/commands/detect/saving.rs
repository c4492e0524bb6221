//! Drawings and label files, and the rule that nothing is replaced unasked.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use gridsight::data::yolo_row;
use gridsight::files::Protected;
use gridsight::image::Picture;
use gridsight::video::VideoWriter;
use gridsight::{Detections, files};

use super::names::suffixed;
use crate::progress::note;

/// A file that is ready to be written.
pub(super) struct Output {
    path: PathBuf,
    contents: Vec<u8>,
}

/// Where files go.
pub(super) struct Saving {
    pub(super) drawings: Option<PathBuf>,
    labels: Option<PathBuf>,
    overwrite: bool,
    inputs: Protected,
    /// Where a dataset keeps the labels of the pictures among the inputs.
    input_labels: Protected,
}

impl Saving {
    /// No file will replace one of the `pictures`, its labels, or one of the `other_inputs`.
    pub(super) fn new(
        drawings: Option<PathBuf>,
        labels: Option<PathBuf>,
        overwrite: bool,
        pictures: &[&Path],
        mut other_inputs: Vec<PathBuf>,
    ) -> Self {
        let mut input_labels = Vec::new();
        // A folder that is not there yet holds nothing to replace.
        if drawings.iter().chain(&labels).any(|folder| folder.exists()) {
            other_inputs.extend(pictures.iter().map(PathBuf::from));
            input_labels.extend(pictures.iter().flat_map(|picture| dataset_labels(picture)));
        }
        let inputs = Protected::new(other_inputs);
        Self { drawings, labels, overwrite, inputs, input_labels: Protected::new(input_labels) }
    }

    pub(super) fn writes_files(&self) -> bool {
        self.drawings.is_some() || self.labels.is_some()
    }

    /// Tells the user where the files went.
    pub(super) fn name_folders(&self) {
        if let Some(folder) = &self.drawings {
            note(format_args!("drawings are in {}", folder.display()));
        }
        if let Some(folder) = &self.labels {
            note(format_args!("labels are in {}", folder.display()));
        }
    }

    /// Where the drawing of the input called `name` goes, if drawings are made.
    fn drawing_path(&self, name: &Path, extension: &str) -> Option<PathBuf> {
        Some(self.drawings.as_ref()?.join(suffixed(name, &format!(".{extension}"))))
    }

    /// The writer for the drawing of the video called `name`, if drawings are made.
    pub(super) fn video_drawing(&self, name: &Path) -> anyhow::Result<Option<VideoWriter>> {
        let Some(path) = self.drawing_path(name, "mp4") else { return Ok(None) };
        self.check_free(&path)?;
        Ok(Some(VideoWriter::new(path)))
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
    fn check_free(&self, path: &Path) -> anyhow::Result<()> {
        if !path.exists() {
            return Ok(());
        }
        let shown = path.display();
        ensure!(
            self.inputs.check(path).is_ok(),
            "{shown} is an input; choose another folder for the results"
        );
        ensure!(
            self.input_labels.check(path).is_ok(),
            "{shown} belongs to the pictures' dataset; choose another folder, or remove it first"
        );
        ensure!(
            self.overwrite,
            "{shown} is already there; choose another folder, or pass --overwrite"
        );
        // Writing to a named pipe would wait for a reader.
        ensure!(path.is_file(), "{shown} is there, and is not a file");
        Ok(())
    }
}

/// Where a YOLO dataset has the labels and the class list of `picture`: beside it, or in a `labels`
/// folder parallel to `images`.
fn dataset_labels(picture: &Path) -> Vec<PathBuf> {
    let beside = std::path::absolute(picture).unwrap_or_default().with_extension("txt");
    let mut files = vec![beside.with_file_name("classes.txt")];
    if let Some(images) = beside.ancestors().find(|folder| folder.ends_with("images"))
        && let Ok(below) = beside.strip_prefix(images)
    {
        let parallel = images.with_file_name("labels").join(below);
        files.extend([parallel.with_file_name("classes.txt"), parallel]);
    }
    files.push(beside);
    files
}
