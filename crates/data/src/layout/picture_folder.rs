//! Finding the folder of the pictures that one file labels by name.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use super::locate::portable;
use super::namesakes::Namesakes;
use super::tree::{Tree, folder_of, layout_ancestors, name_of, subfolders};
use super::words::{is_structural, split_of};

/// Where to look for the pictures of one label file.
pub(crate) struct Surroundings<'a> {
    pub(crate) root: &'a Path,
    pub(crate) file: &'a Path,
    pub(crate) split: Option<&'a str>,
    /// The folder that the user said the pictures are in.
    pub(crate) images: Option<&'a Path>,
    /// The pictures that may be searched by name.
    pub(crate) pictures: &'a [PathBuf],
}

/// The folder that holds one file's pictures.
pub(crate) struct PictureFolder<'a> {
    folder: PathBuf,
    /// How many of each name's last parts are below `folder`; `None` for all of them.
    tail: Option<usize>,
    /// Whether any name leads straight to a picture in `folder`.
    is_direct: bool,
    /// The folders that were tried, if no picture was found at all.
    pub(crate) sought: Option<Vec<PathBuf>>,
    surroundings: Surroundings<'a>,
    by_name: OnceLock<(Vec<PathBuf>, Namesakes)>,
}

impl<'a> PictureFolder<'a> {
    /// Picks the likeliest folder that has the most of `names`, a few of those in the file.
    pub(crate) fn choose(surroundings: Surroundings<'a>, names: &[&str]) -> Self {
        let folders = candidates(&surroundings);
        let mut most = 0;
        let mut best = (&folders[0], None);
        'tails: for tail in [None, Some(3), Some(2), Some(1)] {
            for folder in &folders {
                if most == names.len() {
                    break 'tails;
                }
                // Names that a short tail leads to one file count once.
                let paths: BTreeSet<_> =
                    names.iter().map(|name| join(folder, name, tail)).collect();
                let found = paths.iter().filter(|path| path.is_file()).count();
                if found > most {
                    most = found;
                    best = (folder, tail);
                }
            }
        }
        let (folder, tail) = best;
        let mut chosen = Self {
            folder: folder.clone(),
            tail,
            is_direct: most > 0,
            sought: None,
            surroundings,
            by_name: OnceLock::new(),
        };
        if !chosen.is_direct && names.iter().all(|name| chosen.search(name).is_none()) {
            chosen.sought = Some(folders);
        }
        chosen
    }

    /// Where the picture called `name` should be.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        join(&self.folder, name, self.tail)
    }

    /// Whether [`Self::path`] follows the whole of each name.
    pub(crate) fn is_literal(&self) -> bool {
        self.tail.is_none()
    }

    /// The only picture nearby whose name is like `name`.
    pub(crate) fn search(&self, name: &str) -> Option<&Path> {
        let (pictures, namesakes) = self.by_name.get_or_init(|| {
            let pictures = self.nearby_pictures();
            let namesakes = Namesakes::new(pictures.iter().map(PathBuf::as_path));
            (pictures, namesakes)
        });
        let [only] = *namesakes.closest(name) else { return None };
        let found = &pictures[only];
        // Where other names lead straight to their pictures, a file that differs in both folder
        // and extension is more likely this one's mask.
        let expected = self.path(name);
        let is_close = folder_of(found) == folder_of(&expected)
            || name_of(found).eq_ignore_ascii_case(&name_of(&expected));
        (is_close || !self.is_direct).then_some(found)
    }

    fn nearby_pictures(&self) -> Vec<PathBuf> {
        let Surroundings { root, split, images, pictures, .. } = self.surroundings;
        let base = images.unwrap_or(root);
        if !self.is_direct {
            let is_ours = |it: &&PathBuf| !is_other_split(base, folder_of(it), split);
            return pictures.iter().filter(is_ours).cloned().collect();
        }
        let mut nearby = Tree::scan(&self.folder).unwrap_or_default().pictures;
        if split.is_none() {
            // One file may label the folders of all splits.
            let is_in_split = |it: &Path| it.strip_prefix(base).ok().and_then(split_of).is_some();
            let outside = pictures.iter().filter(|it| !it.starts_with(&self.folder));
            nearby.extend(outside.filter(|it| is_in_split(folder_of(it))).cloned());
        }
        nearby
    }
}

fn join(folder: &Path, name: &str, tail: Option<usize>) -> PathBuf {
    let Some(tail) = tail else {
        if name.contains('\\') {
            return folder.join(portable(name));
        }
        // `Path::join` would allocate twice, for each of a file's many pictures.
        let mut path = PathBuf::with_capacity(folder.as_os_str().len() + 1 + name.len());
        path.extend([folder, name.as_ref()]);
        return path;
    };
    let name = portable(name);
    let parts: Vec<_> = name.components().filter(|it| matches!(it, Component::Normal(_))).collect();
    folder.join(parts[parts.len().saturating_sub(tail)..].iter().collect::<PathBuf>())
}

/// The folders that could hold the file's pictures, likeliest first. Another split's folder
/// is never one, as it may have other pictures under the same names.
fn candidates(surroundings: &Surroundings) -> Vec<PathBuf> {
    let Surroundings { root, file, split, images, .. } = *surroundings;
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let is_likely = |folder: &PathBuf| {
        let name = name_of(folder);
        is_structural(&name) || name == "data" || stem.ends_with(&*name)
    };
    let anchors: Vec<_> = match images {
        Some(images) => vec![images],
        None => layout_ancestors(folder_of(file)).chain([root]).collect(),
    };
    let mut folders = Vec::new();
    for anchor in anchors {
        let children: Vec<_> = subfolders(anchor).into_iter().filter(is_likely).collect();
        let below = children.iter().filter(|child| !is_other_split(anchor, child, split));
        // A split's own folder of pictures may be huge, and has no more splits in it.
        let below = below.flat_map(|child| match split_of(name_of(child).as_ref().as_ref()) {
            Some(_) => ["images", "data", "JPEGImages"].map(|name| child.join(name)).to_vec(),
            None => subfolders(child),
        });
        let below: Vec<_> = below.filter(|folder| is_likely(folder) && folder.is_dir()).collect();
        let mut near = [vec![anchor.to_path_buf()], children, below].concat();
        near.retain(|folder| !is_other_split(anchor, folder, split) && !folders.contains(folder));
        near.sort_by_key(|folder| {
            let inner = folder.strip_prefix(anchor).unwrap_or(folder);
            (!stem.ends_with(&*name_of(folder)), split.is_none() || split_of(inner) != split)
        });
        folders.extend(near);
    }
    folders
}

fn is_other_split(base: &Path, folder: &Path, split: Option<&str>) -> bool {
    let theirs = folder.strip_prefix(base).ok().and_then(split_of);
    theirs.zip(split).is_some_and(|(theirs, ours)| theirs != ours && theirs != "trainval")
}
