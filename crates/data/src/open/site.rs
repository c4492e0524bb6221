//! The label files that a path stands for, and the files around them.

use std::path::{Path, PathBuf};

use gridsight_files::has_extension;

use super::discover::{Source, discover};
use crate::layout::text_files::{has_reserved_name, looks_like_labels};
use crate::layout::tree::{Tree, folder_of, layout_ancestors};
use crate::reading::request::Purpose;
use crate::text::start_of;
use crate::{Error, Format};

/// The most datasets that an error lists to choose from.
const CHOICES: usize = 20;

/// What was found at the user's path, before any label is parsed.
pub(super) struct Site {
    pub(super) root: PathBuf,
    /// All of one format, and at least one.
    pub(super) sources: Vec<Source>,
    /// The sources in other formats that were passed over for these.
    others: Vec<Source>,
    /// The files around the sources, with the pictures of `--images` if that was given.
    pub(super) tree: Tree,
    pub(super) extent: Extent,
    /// Whether the user said which format is meant.
    pub(super) is_format_chosen: bool,
}

/// What the user's path names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// A whole dataset's folder.
    Folder,
    /// A `data.yaml` or `.data`.
    Manifest,
    /// Some of a dataset's labels: a file of them, or a folder without the pictures.
    Labels,
    /// A folder of pictures in a larger dataset, of which only they are meant.
    PicturesInside,
}

impl Site {
    pub(super) fn find(
        path: &Path,
        images: Option<&Path>,
        format: Option<Format>,
        purpose: Purpose,
    ) -> Result<Self, Error> {
        let mut site = if path.is_dir() {
            Self::of_folder(path, images, format)?
        } else {
            Self::of_file(path, format)?
        };
        let is_coco = site.format() == Format::Coco;
        if let Some(images) = images {
            if !(is_coco && purpose == Purpose::Labels) {
                let apart = Tree::scan(images)?;
                site.tree.pictures = apart.pictures;
                site.tree.unreadable.extend(apart.unreadable);
            }
        } else if site.extent == Extent::Labels && path.is_file() && !is_coco {
            // Tables often name pictures without their extensions, which takes a search.
            site.tree = Tree::scan_layout(outermost(&site.root))?;
        }
        Ok(site)
    }

    pub(super) fn format(&self) -> Format {
        self.sources[0].format()
    }

    /// Adds the files around a manifest or a file of labels, which reading them does not need.
    pub(super) fn look_around(&mut self) {
        if matches!(self.extent, Extent::Manifest | Extent::Labels) && self.tree.texts.is_empty() {
            let mut around = Tree::scan_layout(&self.root).unwrap_or_default();
            if !self.tree.pictures.is_empty() {
                around.pictures.clear();
            }
            self.tree.extend(around);
        }
    }

    /// The error for a folder that holds several datasets.
    pub(super) fn ambiguity(&self) -> Error {
        let all: Vec<_> = self.sources.iter().chain(&self.others).cloned().collect();
        let found =
            all.iter().take(CHOICES).map(|it| (it.format().reader().name, it.path(&all).into()));
        Error::Several { path: self.root.clone(), found: found.collect() }
    }

    /// A better error than `error`, which says that there are no labels, if there seem to be some.
    pub(super) fn explain(mut self, error: Error, seen: Tree) -> Error {
        if !self.others.is_empty() {
            return self.ambiguity();
        }
        self.look_around();
        self.tree.extend(seen);
        let mut files = self.tree.texts;
        files.retain(|file| looks_like_labels(file, &start_of(file)));
        let is_binary_labels = |file: &PathBuf| !is_picture(file) && file.is_file();
        files.extend(self.tree.unreadable.into_iter().filter(is_binary_labels));
        files.sort();
        files.dedup();
        let is_known = |file: &PathBuf| Format::of_file(file, &start_of(file)).is_some();
        if files.is_empty() || files.iter().any(is_known) {
            return error;
        }
        Error::NotUnderstood { files, known: Format::names() }
    }

    fn of_file(path: &Path, chosen: Option<Format>) -> Result<Self, Error> {
        let root = folder_of(path).to_path_buf();
        let (source, extent) = if has_extension(path, &["yaml", "yml", "data"]) {
            (Source::Manifest(path.into()), Extent::Manifest)
        } else {
            let format = format_of_listing(path)?;
            (Source::Files { format, root: root.clone(), files: vec![path.into()] }, Extent::Labels)
        };
        let is_format_chosen = chosen.is_some();
        Ok(Self {
            root,
            sources: vec![source],
            others: Vec::new(),
            tree: Tree::default(),
            extent,
            is_format_chosen,
        })
    }

    fn of_folder(
        path: &Path,
        images: Option<&Path>,
        format: Option<Format>,
    ) -> Result<Self, Error> {
        let mut site = Self::survey(path, Tree::scan(path)?, format);
        // Half a dataset, such as `images/val` or `Annotations`, has its other half nearby.
        let whole = outermost(path);
        if whole != path && images.is_none() {
            if site.sources.is_empty() && !site.tree.pictures.is_empty() {
                site = Self::survey(whole, Tree::scan_layout(whole)?, format);
                site.extent = Extent::PicturesInside;
            } else if site.tree.pictures.is_empty() && !site.sources.is_empty() {
                site.tree.pictures = Tree::scan_layout(whole)?.pictures;
                site.root = whole.into();
                site.extent = Extent::Labels;
                for source in &mut site.sources {
                    if let Source::Files { root, .. } = source {
                        *root = whole.into();
                    }
                }
            }
        }
        match &site.sources[..] {
            [] => Err(site.explain(no_labels(path), Tree::default())),
            [_, _, ..] if format.is_none() => Err(site.ambiguity()),
            _ => Ok(site),
        }
    }

    fn survey(root: &Path, tree: Tree, chosen: Option<Format>) -> Self {
        let mut sources = discover(root, &tree);
        let mut others = Vec::new();
        if let Some(format) = chosen {
            sources.retain(|source| source.format() == format);
        } else {
            // People keep a labelling tool's own files beside what they converted them to.
            let converted = sources.iter().filter(|source| source.format().is_writable());
            let roots: Vec<_> = converted.map(|source| source.root().to_path_buf()).collect();
            let is_original = |source: &mut Source| {
                !source.format().is_writable()
                    && roots.iter().any(|root| source.root().starts_with(root))
            };
            others.extend(sources.extract_if(.., is_original));
        }
        let is_format_chosen = chosen.is_some();
        Self { root: root.into(), sources, others, tree, extent: Extent::Folder, is_format_chosen }
    }
}

/// The format of a file that the user gave as a whole dataset.
fn format_of_listing(path: &Path) -> Result<Format, Error> {
    let start = start_of(path);
    match Format::of_file(path, &start) {
        Some(format) if format.reader().names_pictures() => Ok(format),
        Some(_) => Err(Error::NotADataset { path: path.into() }),
        // COCO's reader can best say what is wrong with it.
        None if has_extension(path, &["json"]) => Ok(Format::Coco),
        None if !has_reserved_name(path)
            && !is_picture(path)
            && looks_like_labels(path, &start) =>
        {
            Err(Error::NotUnderstood { files: vec![path.into()], known: Format::names() })
        }
        None => Err(Error::NotADataset { path: path.into() }),
    }
}

/// Whether `file` is named like a picture, even one in a format that is not read.
pub(super) fn is_picture(file: &Path) -> bool {
    gridsight_image::is_picture_name(file) || gridsight_image::is_unsupported_picture_name(file)
}

/// The dataset's own folder, if `folder` is a part of its layout.
fn outermost(folder: &Path) -> &Path {
    layout_ancestors(folder).last().unwrap_or(folder)
}

pub(super) fn no_labels(path: &Path) -> Error {
    let sought = format!(
        "data.yaml, a .data file, and label files ({}) beside the pictures, in labels/ or \
         annotations/, and in every other subfolder",
        Format::names()
    );
    Error::NoLabels { path: path.into(), sought }
}
