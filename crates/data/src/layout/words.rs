//! What the names of folders and files say about their contents.

use std::path::Path;

use crate::text::composed;

/// Folder names, or words in them, that mean "the pictures".
const PICTURE_WORDS: [&str; 9] =
    ["images", "jpegimages", "image", "imgs", "img", "pngimages", "pictures", "pics", "photos"];
/// The same for "the labels".
pub(crate) const LABEL_WORDS: [&str; 12] = [
    "labels",
    "annotations",
    "label",
    "annotation",
    "xmls",
    "xml",
    "anns",
    "annots",
    "txt",
    "json",
    "jsons",
    "ann",
];
/// Words that may stand beside a split's name, as in CVAT's `obj_train_data`.
const FILLER_WORDS: [&str; 4] = ["obj", "data", "set", "split"];

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['_', '-', ' ', '.']).filter(|word| !word.is_empty())
}

fn is_one_of(word: &str, list: &[&str]) -> bool {
    list.iter().any(|known| known.eq_ignore_ascii_case(word))
}

fn is_content_word(word: &str) -> bool {
    is_one_of(word, &PICTURE_WORDS) || is_one_of(word, &LABEL_WORDS)
}

/// The split that one word names: `Valid` and `val2017` are both `val`.
pub(crate) fn split_name(word: &str) -> Option<&'static str> {
    match &*word.trim_end_matches(|c: char| c.is_ascii_digit()).to_ascii_lowercase() {
        "train" | "training" => Some("train"),
        "val" | "valid" | "validation" => Some("val"),
        "test" | "testing" => Some("test"),
        "trainval" => Some("trainval"),
        _ => None,
    }
}

/// The split that a file's name mentions, as `instances_val2017` does.
pub(crate) fn split_in_name(name: &str) -> Option<&'static str> {
    let splits: Vec<_> = words(name).filter_map(split_name).collect();
    if splits == ["train", "val"] { Some("trainval") } else { splits.last().copied() }
}

/// The split that a folder is: `train_images` is one, and `train_stations` is not.
pub(crate) fn split_folder(name: &str) -> Option<&'static str> {
    let fits = |word| {
        split_name(word).is_some() || is_content_word(word) || is_one_of(word, &FILLER_WORDS)
    };
    if words(name).all(fits) { split_in_name(name) } else { None }
}

/// The split that `file` lists, if it is named like `val.txt`, `val2017.txt` or `val_list.txt`.
/// `val1.txt` is more likely one picture's labels.
pub(crate) fn split_of_list(file: &Path) -> Option<&'static str> {
    let stem = file.file_stem()?.to_str()?;
    let stem = stem.strip_suffix("_list").unwrap_or(stem);
    let digits = stem.trim_start_matches(char::is_alphabetic);
    let is_year = digits.len() == 4 && digits.starts_with("20");
    if digits.is_empty() || is_year { split_name(stem) } else { None }
}

/// The innermost split among the folders of a relative path.
pub(crate) fn split_of(folder: &Path) -> Option<&'static str> {
    folder.iter().rev().find_map(|name| split_folder(name.to_str()?))
}

/// The split that the name of a label `file` gives, or else its folder below `root`.
pub(crate) fn split_of_file(root: &Path, file: &Path) -> Option<&'static str> {
    let by_folder = || split_of(file.parent()?.strip_prefix(root).ok()?);
    split_in_name(&file.file_stem()?.to_string_lossy()).or_else(by_folder)
}

/// Whether a folder's name says that it holds pictures, as `cat_images` does.
pub(crate) fn names_pictures(name: &str) -> bool {
    words(name).any(|word| is_one_of(word, &PICTURE_WORDS))
}

/// Whether a folder's name says that it holds labels.
pub(crate) fn names_labels(name: &str) -> bool {
    words(name).any(|word| is_one_of(word, &LABEL_WORDS))
}

/// Whether a folder is part of a dataset's layout, and so not a dataset's own folder.
pub(crate) fn is_structural(name: &str) -> bool {
    split_folder(name).is_some() || words(name).all(is_content_word)
}

/// What parallel folders have in common: `images/valid/a` and `val/labels/a` both give `val/a/`.
pub(crate) fn folder_key(folder: &Path) -> String {
    let mut key = String::new();
    for name in folder.iter().map(|name| name.to_string_lossy()) {
        for word in words(&name).filter(|word| !is_content_word(word)) {
            let has_year = word.ends_with(|c: char| c.is_ascii_digit());
            key += if has_year { word } else { split_name(word).unwrap_or(word) };
            key.push('/');
        }
    }
    key
}

/// Whether one folder's [`folder_key`] starts with the other's, as when one flat folder of labels
/// serves several of pictures.
pub(crate) fn are_nested(a: &Path, b: &Path) -> bool {
    let a = folder_key(a);
    let b = folder_key(b);
    a.starts_with(&b) || b.starts_with(&a)
}

/// A file's name without what differs between two people's copies: case, the way that accents and
/// Hangul are composed, and extensions, however many.
pub(crate) fn loose_name(written: &str) -> String {
    let mut name = written.rsplit(['/', '\\']).next().unwrap_or(written);
    while let Some((stem, extension)) = name.rsplit_once('.')
        && (is_one_of(extension, &["txt", "xml", "json"])
            || gridsight_image::is_picture_name(name.as_ref()))
    {
        name = stem;
    }
    if name.is_ascii() { name.to_ascii_lowercase() } else { composed(name).to_lowercase() }
}

/// [`loose_name`] of a file on disk.
pub(crate) fn loose_name_of(path: &Path) -> String {
    loose_name(&path.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parallel_folders_share_a_key() {
        let key = |path: &str| folder_key(path.as_ref());
        assert_eq!(key("images/valid/a"), key("val/annotations/xmls/a"));
        assert_eq!(key("cat_images"), key("cat_labels"));
        assert_ne!(key("train2014"), key("train2017"));
    }

    #[test]
    fn only_folders_that_are_nothing_but_a_split_count_as_one() {
        assert_eq!(split_folder("obj_Validation_data"), Some("val"));
        assert_eq!(split_folder("train_stations"), None);
        assert_eq!(split_in_name("instances_val2017"), Some("val"));
    }

    #[test]
    fn names_match_across_case_composition_and_extensions() {
        assert_eq!(loose_name(r"C:\a\IMG.1.jpg.JPG"), "img.1");
        assert_eq!(loose_name("\u{1112}\u{1161}\u{11ab}.txt"), loose_name("한.png"));
    }
}
