//! The label formats. A new one is a module in `formats`, and a variant with its row here.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::Error;
use crate::formats::{coco, createml, csv, cvat, labelme, voc, yolo};
use crate::reading::reader::Reader;

/// A way of writing labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// PASCAL VOC: an XML file for each picture.
    Voc,
    /// COCO: a JSON file for each split.
    Coco,
    /// YOLO: a text file for each picture.
    Yolo,
    /// labelme and AnyLabeling: a JSON file for each picture.
    Labelme,
    /// CVAT's own: one XML file.
    Cvat,
    /// Apple's Create ML: JSON lists of pictures.
    CreateMl,
    /// A table with a header, and a row for each box.
    Csv,
}

/// Each format's reader, in the order of the variants.
const READERS: &[(Format, Reader)] = &[
    (Format::Voc, voc::READER),
    (Format::Coco, coco::read::READER),
    (Format::Yolo, yolo::read::READER),
    (Format::Labelme, labelme::READER),
    (Format::Cvat, cvat::READER),
    (Format::CreateMl, createml::READER),
    (Format::Csv, csv::READER),
];

impl Format {
    /// Every format that is read.
    pub fn all() -> impl Iterator<Item = Self> {
        READERS.iter().map(|(format, _)| *format)
    }

    /// Whether datasets can be written in it too.
    pub fn is_writable(self) -> bool {
        matches!(self, Self::Voc | Self::Coco | Self::Yolo)
    }

    pub(crate) fn reader(self) -> &'static Reader {
        &READERS[self as usize].1
    }

    /// The format of `file`, which begins with `start`.
    pub(crate) fn of_file(file: &Path, start: &str) -> Option<Self> {
        Self::all().find(|format| format.reader().recognises(file, start))
    }

    /// The names of all formats, between commas.
    pub(crate) fn names() -> String {
        Self::all().map(|format| format.reader().name).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.reader().name)
    }
}

impl FromStr for Format {
    type Err = Error;

    /// Reads a format's name, such as `voc` or `labelme`, in any case.
    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::all().find(|format| format.reader().name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::UnknownFormat { known: Self::names().to_lowercase() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_has_its_own_row_and_name() {
        for (row, format) in Format::all().enumerate() {
            assert_eq!(format as usize, row);
            let name = serde_json::to_value(format).unwrap();
            assert_eq!(name.as_str().unwrap().parse::<Format>().unwrap(), format);
        }
    }
}
