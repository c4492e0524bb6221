//! A folder to build datasets in.

use std::path::PathBuf;

use gridsight_data::{Dataset, Error, OpenOptions, ProblemKind};
use gridsight_geometry::ImageSize;
use gridsight_image::Picture;

/// The size of every picture.
pub(crate) const SIZE: ImageSize = ImageSize::new(80, 40);
/// A YOLO row for the box that [`xml`] writes too.
pub(crate) const ROW: &str = "0 0.5 0.5 0.5 0.5\n";
/// That box, as [`boxes`] lists it.
pub(crate) const CAT: &str = "cat 20 10 60 30";

pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    /// A folder of `files`. A picture is made for each name without contents that is a picture's.
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for &(name, contents) in files {
            if contents.is_empty() && gridsight_image::is_picture_name(name.as_ref()) {
                folder.write(name, jpeg(name));
            } else {
                folder.write(name, contents);
            }
        }
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        gridsight_files::write(&self.path(name), contents).unwrap();
    }

    pub(crate) fn try_open(&self, name: &str) -> Result<Dataset, Error> {
        Dataset::open(self.path(name), &OpenOptions::default())
    }

    #[track_caller]
    pub(crate) fn open(&self, name: &str) -> Dataset {
        self.try_open(name).map_err(|error| error.to_string()).unwrap()
    }

    #[track_caller]
    pub(crate) fn inspect(&self, name: &str) -> Dataset {
        let dataset = Dataset::inspect(self.path(name), &OpenOptions::default());
        dataset.map_err(|error| error.to_string()).unwrap()
    }

    #[track_caller]
    pub(crate) fn error(&self, name: &str) -> String {
        self.try_open(name).unwrap_err().to_string()
    }
}

/// A JPEG whose colour depends on `seed`.
pub(crate) fn jpeg(seed: &str) -> Vec<u8> {
    let hash = seed.bytes().fold(7u32, |hash, byte| hash.wrapping_mul(7919) ^ u32::from(byte));
    let [red, green, blue, _] = hash.wrapping_mul(2_654_435_761).to_be_bytes();
    Picture::filled(SIZE, [red, green, blue]).to_jpeg().unwrap()
}

/// A JPEG that is stored at [`SIZE`], and whose EXIF says to show it in `orientation`.
pub(crate) fn turned_jpeg(orientation: u8) -> Vec<u8> {
    let exif = b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0";
    let plain = jpeg("a");
    [&plain[..2], exif, &[orientation], &[0; 6], &plain[2..]].concat()
}

/// A VOC file with one box of `class`.
pub(crate) fn xml(class: &str) -> String {
    format!(
        "<annotation>\n<object>\n<name>{class}</name>\n<bndbox><xmin>20</xmin><ymin>10</ymin>\
         <xmax>60</xmax><ymax>30</ymax></bndbox>\n</object>\n</annotation>\n"
    )
}

/// A COCO file with one cat in the picture called `name`.
pub(crate) fn json(name: &str) -> String {
    format!(
        r#"{{"images": [{{"id": 1, "file_name": "{name}"}}],
        "annotations": [{{"image_id": 1, "category_id": 1, "bbox": [20, 10, 40, 20]}}],
        "categories": [{{"id": 1, "name": "cat"}}]}}"#
    )
}

/// Each usable box as its class and rounded corners.
pub(crate) fn boxes(dataset: &Dataset) -> Vec<String> {
    let truths = dataset.samples().flat_map(|sample| sample.truths());
    let listed = truths.map(|truth| {
        let [x1, y1, x2, y2] = <[f32; 4]>::from(truth.rect).map(|edge| edge.round() as i32);
        format!("{} {x1} {y1} {x2} {y2}", dataset.classes[truth.class_id])
    });
    listed.collect()
}

/// Such as `train 2, val 1`.
pub(crate) fn splits(dataset: &Dataset) -> String {
    let sizes = dataset.splits.iter().map(|it| format!("{} {}", it.name, it.samples.len()));
    sizes.collect::<Vec<_>>().join(", ")
}

pub(crate) fn problems(dataset: &Dataset) -> Vec<(ProblemKind, Option<u32>)> {
    dataset.problems.iter().map(|problem| (problem.kind, problem.line)).collect()
}

/// Each problem as it is shown, a line each.
pub(crate) fn messages(dataset: &Dataset) -> String {
    dataset.problems.iter().map(|problem| format!("{problem}\n")).collect()
}
