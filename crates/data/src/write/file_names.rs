//! The names under which a dataset's pictures are written.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use gridsight_image::is_picture_name;

use crate::layout::text_files::has_reserved_name;
use crate::layout::words::loose_name;
use crate::{Dataset, ImageId, Sample};

/// The name in the output of each sample's picture. A COCO file may give one picture two ids, each
/// with its own boxes, and then it is written under two names.
pub(super) type FileNames<'a> = HashMap<(&'a Path, &'a ImageId), PathBuf>;

/// A plain file name for each picture, unique in its split or `everywhere`, and how many of them
/// are not the picture's own.
pub(super) fn file_names(dataset: &Dataset, everywhere: bool) -> (FileNames<'_>, usize) {
    let mut names = FileNames::default();
    let mut taken = HashSet::default();
    let mut renamed = 0;
    let mut in_earlier_splits: HashMap<&Path, &ImageId> = HashMap::default();
    let everywhere = everywhere || shares_pictures(dataset);
    for split in &dataset.splits {
        // Every split but these two is written into one folder.
        let has_own_folder = !everywhere && matches!(&*split.name, "val" | "test");
        let scope = has_own_folder.then_some(&split.name);
        for Sample { id, path, .. } in &split.samples {
            let name = if let Some(&twin) = in_earlier_splits.get(&**path) {
                names[&(&**path, twin)].clone()
            } else {
                let own = path.file_stem().unwrap_or_default().to_string_lossy();
                let mut stem = harmless(&own);
                while !taken.insert((scope, loose_name(&stem))) {
                    stem = format!("{stem}_{}", taken.len());
                }
                renamed += usize::from(stem != own);
                let extension = if is_picture_name(path) { path.extension() } else { None };
                format!("{stem}.{}", extension.unwrap_or("jpg".as_ref()).display()).into()
            };
            names.insert((path, id), name);
        }
        in_earlier_splits.extend(split.samples.iter().map(|it| (&*it.path, &it.id)));
    }
    (names, renamed)
}

fn shares_pictures(dataset: &Dataset) -> bool {
    dataset.samples().count() < dataset.splits.iter().map(|split| split.samples.len()).sum()
}

/// `stem`, changed if a reader would skip its file, or not take that for labels.
fn harmless(stem: &str) -> String {
    let stem = stem.replace(|c: char| c.is_control() || c == '\\', "_");
    let stem = stem.trim_start_matches(['.', ' ']).trim_end();
    if has_reserved_name(format!("{stem}.txt").as_ref()) { format!("_{stem}") } else { stem.into() }
}
