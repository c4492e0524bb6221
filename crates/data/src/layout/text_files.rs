//! Telling a dataset's text files apart: class names, prose, lists and labels.

use std::path::{Path, PathBuf};

use gridsight_files::has_extension;
use gridsight_image::is_picture_name;

use super::tree::name_of;
use super::words::split_of_list;
use crate::text::{composed, lines, start_of};
use crate::{Error, limits};

/// Files that hold one class name a line, as various tools call them.
const NAME_FILES: [&str; 7] = [
    "classes.txt",
    "obj.names",
    "classes.names",
    "_darknet.labels",
    "labels.txt",
    "label_list.txt",
    "_classes.txt",
];

/// What JSON, XML and tables call their boxes and outlines, in lower case.
const BOX_WORDS: [&str; 16] = [
    "box",
    "xmin",
    "x_min",
    "x1",
    "points",
    "polygon",
    "shapes",
    "objects",
    "regions",
    "rect",
    "coordinates",
    "geometry",
    "vertices",
    "annotation",
    "segmentation",
    "\"left\"",
];

/// Words that only labels have.
const CORNER_WORDS: [&str; 3] = ["bbox", "xmin", "x_min"];

/// The files of class names in `folder` itself, the most usual first.
pub(crate) fn name_files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    NAME_FILES.iter().map(|name| folder.join(name)).filter(|file| file.is_file())
}

/// Reads a file of class names.
pub(crate) fn read_names(file: &Path) -> Result<Vec<String>, Error> {
    let text = gridsight_files::read_text(file, limits::SETTINGS_BYTES)?;
    Ok(lines(&text).map(|(_, name)| composed(name).into()).collect())
}

/// Whether `file` could be one picture's YOLO rows. Even `train.txt` is, beside a `train.jpg`.
pub(crate) fn may_be_rows(file: &Path) -> bool {
    has_extension(file, &["txt"]) && (!has_reserved_name(file) || looks_like_rows(&start_of(file)))
}

/// Whether a text file's name is usually that of something other than labels.
pub(crate) fn has_reserved_name(file: &Path) -> bool {
    let name = name_of(file).to_ascii_lowercase();
    let prose = ["readme.", "license.", "licence.", "source.", "requirements."];
    prose.iter().any(|start| name.starts_with(start))
        || NAME_FILES.contains(&&*name)
        || split_of_list(file).is_some()
}

/// Whether `text` has a line of a class and four or more numbers, right or wrong.
pub(crate) fn looks_like_rows(text: &str) -> bool {
    lines(text).any(|(_, line)| {
        let mut fields = fields_of(line);
        let names_picture = fields.next().is_some_and(|it| is_picture_name(it.as_ref()));
        !names_picture && fields.take_while(|field| field.parse::<f64>().is_ok()).count() >= 4
    })
}

/// Whether `text` has a word among the numbers of its every line, as KITTI's and DOTA's labels do.
pub(crate) fn has_words_in_rows(text: &str) -> bool {
    let is_word =
        |field: &str| field.starts_with(char::is_alphabetic) && field.parse::<f64>().is_err();
    lines(text).all(|(_, line)| fields_of(line).any(is_word))
}

/// Whether `file`, which begins with `start`, seems to hold labels in some format or other.
pub(crate) fn looks_like_labels(file: &Path, start: &str) -> bool {
    let start = start.to_ascii_lowercase();
    let has_any = |words: &[&str]| words.iter().any(|word| start.contains(word));
    if has_extension(file, &["data", "names", "labels"]) {
        false
    } else if has_extension(file, &["yaml", "yml"]) {
        // Settings for training speak of boxes too, but not in these words.
        has_any(&CORNER_WORDS) || start.starts_with("boxes:") || start.contains("\nboxes:")
    } else if has_extension(file, &["csv", "tsv"]) {
        // A table of figures alone, such as a training run's history, is not about pictures.
        let is_about_pictures =
            |line| has_any(&CORNER_WORDS) || fields_of(line).any(|it| is_picture_name(it.as_ref()));
        lines(&start).any(|(_, line)| has_four_numbers(line) && is_about_pictures(line))
    } else if start.trim_start().starts_with(['{', '[', '<']) {
        let is_results = has_any(&["\"score\""]) && has_any(&["\"category_id\"", "\"detections\""]);
        !is_results && has_any(&BOX_WORDS)
    } else {
        let is_prose = has_reserved_name(file) && split_of_list(file).is_none();
        !is_prose && lines(&start).any(|(_, line)| has_four_numbers(line))
    }
}

/// The names of pictures in a `text` of any format.
pub(crate) fn picture_names(text: &str) -> impl Iterator<Item = &str> {
    let fields = text.split(['"', '\'', ',', ';', '<', '>', '\t', '\r', '\n']).map(str::trim);
    // A name may have spaces in it, or be one of several words.
    let names = fields.flat_map(|field| field.split(' ').chain([field]));
    names.filter(|name| is_picture_name(name.as_ref()))
}

fn has_four_numbers(line: &str) -> bool {
    let fields = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    fields.filter(|field| field.parse::<f64>().is_ok()).count() >= 4
}

fn fields_of(line: &str) -> impl Iterator<Item = &str> {
    line.split([' ', '\t', ',', ';', '"']).filter(|field| !field.is_empty())
}
