//! Finding the pictures that a COCO file names.

use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use crate::layout::locate::portable;
use crate::layout::namesakes::Namesakes;
use crate::layout::tree::{Tree, folder_of, name_of, subfolders, way_home};
use crate::layout::words::{is_structural, split_of};
use crate::open::{Pictures, Request};

/// The folder that holds one file's pictures.
pub(super) struct Shelf<'a> {
    folder: PathBuf,
    /// How many of each name's last parts are below `folder`; `None` for all of them.
    tail: Option<usize>,
    /// Whether any picture was found.
    pub(super) is_stocked: bool,
    pub(super) sought: Vec<PathBuf>,
    /// Where else to look for a name that leads nowhere, if not just in `folder`.
    around: Vec<&'a PathBuf>,
    by_name: OnceLock<(Vec<PathBuf>, Namesakes)>,
}

impl<'a> Shelf<'a> {
    /// Picks the likeliest folder that has the most of `names`, a few of those in `file`.
    pub(super) fn choose(
        root: &Path,
        file: &Path,
        split: Option<&str>,
        names: &[&str],
        request: &Request<'a>,
    ) -> Self {
        let sought = candidates(root, file, split, request.images);
        let mut shelf = Self {
            folder: sought[0].clone(),
            tail: None,
            is_stocked: false,
            sought: Vec::new(),
            around: Vec::new(),
            by_name: OnceLock::new(),
        };
        let mut most = 0;
        for tail in [None, Some(3), Some(2), Some(1)] {
            for folder in &sought {
                if most < names.len() {
                    let found =
                        names.iter().filter(|name| join(folder, name, tail).is_file()).count();
                    if found > most {
                        (most, shelf.folder, shelf.tail) = (found, folder.clone(), tail);
                    }
                }
            }
        }
        shelf.is_stocked = most > 0;
        if most == 0 && request.need != Pictures::Unread {
            let base = request.images.unwrap_or(root);
            let is_rival = |picture: &Path| is_other_split(base, folder_of(picture), split);
            shelf.around = request.pictures.iter().filter(|picture| !is_rival(picture)).collect();
            shelf.is_stocked =
                !shelf.around.is_empty() && names.iter().any(|name| shelf.search(name).is_some());
        }
        Self { sought, ..shelf }
    }

    /// Where the picture called `name` should be.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        join(&self.folder, name, self.tail)
    }

    /// The only picture nearby whose name is like `name`.
    pub(super) fn search(&self, name: &str) -> Option<&Path> {
        let (pictures, namesakes) = self.by_name.get_or_init(|| {
            let pictures: Vec<PathBuf> = match &self.around[..] {
                [] => Tree::scan(&self.folder).unwrap_or_default().pictures,
                around => around.iter().map(|&picture| picture.clone()).collect(),
            };
            let namesakes = Namesakes::new(pictures.iter().map(PathBuf::as_path));
            (pictures, namesakes)
        });
        match *namesakes.closest(name) {
            [only] => Some(&pictures[only]),
            _ => None,
        }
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

/// The folders that could hold the pictures of `file`, likeliest first. Another split's folder
/// is never one, as it may have other pictures under the same names.
fn candidates(
    root: &Path,
    file: &Path,
    split: Option<&str>,
    images: Option<&Path>,
) -> Vec<PathBuf> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let is_likely = |folder: &PathBuf| {
        let name = name_of(folder);
        is_structural(&name) || name == "data" || stem.ends_with(&*name)
    };
    let anchors: Vec<_> = match images {
        Some(images) => vec![images],
        None => way_home(folder_of(file)).chain([root]).collect(),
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
