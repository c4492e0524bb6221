//! Opening a dataset from a path.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use crate::assemble::{Log, Part, assemble};
use crate::layout::discover::{Source, discover};
use crate::layout::locate::tidy;
use crate::layout::tree::{Tree, folder_of, way_home};
use crate::layout::words::has_extension;
use crate::{Dataset, Error, Format, Problem, ProblemKind, Split, coco, voc, yolo};

/// The most datasets that a folder's question lists.
const CHOICES: usize = 20;

/// What a dataset's path does not say.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OpenOptions {
    /// Where the pictures are, when they lie apart from the labels.
    pub images: Option<PathBuf>,
    /// The labels to read, in a folder that holds several datasets: all those in this format.
    pub format: Option<Format>,
}

/// What is done about the pictures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pictures {
    Required,
    IfPresent,
    /// Read only if the labels mean nothing without them.
    Unread,
}

/// What every reader is given.
pub(crate) struct Request<'a> {
    /// The folder that the user said the pictures are in.
    pub(crate) images: Option<&'a Path>,
    /// The pictures in that folder, or else those around the labels.
    pub(crate) pictures: &'a [PathBuf],
    pub(crate) need: Pictures,
}

impl Request<'_> {
    /// The pictures among which to look for those of the labels in `root`.
    pub(crate) fn pictures_for(&self, root: &Path) -> Cow<'_, [PathBuf]> {
        let prefix = root.join("");
        let prefix = prefix.as_os_str().as_encoded_bytes();
        let is_inside = |it: &&PathBuf| it.as_os_str().as_encoded_bytes().starts_with(prefix);
        let inside = self.pictures.iter().filter(is_inside).count();
        if self.images.is_some() || inside == 0 || inside == self.pictures.len() {
            return self.pictures.into();
        }
        self.pictures.iter().filter(is_inside).cloned().collect()
    }

    /// The folders to which the paths of a dataset in `root` are relative.
    pub(crate) fn bases<'a>(&'a self, root: &'a Path) -> Vec<&'a Path> {
        self.images.into_iter().chain([root]).collect()
    }
}

impl Dataset {
    /// Opens a dataset's folder, `data.yaml`, Darknet `.data` or COCO `.json`.
    ///
    /// Only the headers of pictures are read. A picture that is missing or unreadable is left out
    /// and listed in [`Dataset::problems`]; a label that cannot be understood is an error.
    pub fn open(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Self, Error> {
        let dataset = read(path.as_ref(), options, Pictures::Required)?;
        dataset.require_readable_labels().map(|()| dataset)
    }

    /// Like [`Dataset::open`], for work on labels alone. A COCO file's pictures are neither needed
    /// nor read, and a size that it omits is 0x0. VOC files that give sizes need no pictures.
    pub fn open_labels(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Self, Error> {
        let dataset = read(path.as_ref(), options, Pictures::Unread)?;
        dataset.require_readable_labels().map(|()| dataset)
    }

    /// Opens as much as can be opened, for listing every fault at once: a bad label is only a
    /// problem, and a COCO file may have no pictures at all.
    pub fn inspect(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Self, Error> {
        read(path.as_ref(), options, Pictures::IfPresent)
    }
}

fn read(path: &Path, options: &OpenOptions, need: Pictures) -> Result<Dataset, Error> {
    for given in [Some(path), options.images.as_deref()].into_iter().flatten() {
        given.metadata().map_err(|cause| Error::reading(given, cause))?;
    }
    let (path, images) = (tidy(path), options.images.as_deref().map(tidy));
    let mut site = if path.is_dir() { Site::folder(&path, options)? } else { Site::file(&path)? };
    let format = site.sources[0].format();
    if let Some(images) = &images
        && (format, need) != (Format::Coco, Pictures::Unread)
    {
        site.pictures = Tree::scan(images)?.pictures;
    }
    let request = Request { images: images.as_deref(), pictures: &site.pictures, need };

    let (mut parts, mut log) = (Vec::new(), Log::default());
    for source in &site.sources {
        match source {
            Source::Manifest(file) => log.files.push(file.clone()),
            Source::Files { files, .. } => log.files.extend_from_slice(files),
        }
        match source {
            Source::Manifest(file) => parts.push(yolo::listed::read(file, &request, &mut log)?),
            Source::Files { format, root, files } => match format {
                Format::Voc => parts.push(voc::read::read(root, files, &request, &mut log)?),
                Format::Yolo => parts.push(yolo::read::read(root, files, &request, &mut log)?),
                Format::Coco => parts.extend(coco::read::read(root, files, &request, &mut log)?),
            },
        }
    }
    settle_absent_pictures(&path, &mut parts, need, &mut log)?;
    if site.only_inside {
        for split in parts.iter_mut().flat_map(|part| part.splits.values_mut()) {
            split.samples.retain(|sample| sample.path.starts_with(&path));
            split.lost.retain(|sample| sample.path.starts_with(&path));
        }
    }
    let dataset = assemble(&site.root, format, parts, log)?;
    // Datasets that label the same pictures are alternatives, and cannot be joined.
    let repeats_a_picture = |split: &Split| {
        let mut seen = HashSet::default();
        !split.samples.iter().all(|sample| seen.insert(&sample.path))
    };
    if site.sources.len() > 1 && dataset.splits.iter().any(repeats_a_picture) {
        return Err(site.question());
    }
    match dataset.problems.first() {
        _ if !dataset.splits.is_empty() => Ok(dataset),
        Some(first) if !site.only_inside => {
            Err(Error::NothingUsable { path, first: first.clone() })
        }
        _ => Err(no_labels(&path)),
    }
}

/// Deals with the parts that have no pictures at all.
fn settle_absent_pictures(
    path: &Path,
    parts: &mut Vec<Part>,
    need: Pictures,
    log: &mut Log,
) -> Result<(), Error> {
    let sought: Vec<_> = parts.iter().flat_map(|it| it.sought.iter().flatten()).cloned().collect();
    if need == Pictures::Unread || sought.is_empty() {
        return Ok(());
    }
    let has_any = parts.iter().any(|part| part.sought.is_none());
    if !has_any && need == Pictures::Required {
        return Err(Error::NoPictures { path: path.into(), sought });
    }
    for part in parts.iter().filter(|part| part.sought.is_some()) {
        let names: Vec<_> = part.splits.keys().copied().collect();
        let message = match has_any {
            true => format!("found no pictures for {}, which is left out", names.join(", ")),
            false => "found none of its pictures; say where they are with --images".into(),
        };
        log.problems.push(Problem::new(ProblemKind::MissingPicture, path, message));
    }
    log.problems.dedup();
    parts.retain(|part| !has_any || part.sought.is_none());
    Ok(())
}

/// The label files that a path stands for, and the pictures around them.
struct Site {
    root: PathBuf,
    /// All of one format, and at least one.
    sources: Vec<Source>,
    pictures: Vec<PathBuf>,
    /// Whether the path is a folder of pictures in a larger dataset, of which only they are meant.
    only_inside: bool,
}

impl Site {
    fn file(path: &Path) -> Result<Self, Error> {
        let root = folder_of(path).to_path_buf();
        let source = if has_extension(path, &["yaml", "yml", "data"]) {
            Source::Manifest(path.into())
        } else if has_extension(path, &["json"]) {
            Source::Files { format: Format::Coco, root: root.clone(), files: vec![path.into()] }
        } else {
            return Err(Error::NotADataset { path: path.into() });
        };
        Ok(Self { root, sources: vec![source], pictures: Vec::new(), only_inside: false })
    }

    fn folder(path: &Path, options: &OpenOptions) -> Result<Self, Error> {
        let mut site = Self::survey(path, Tree::scan(path)?, options);
        // Half a dataset, such as `images/val` or `Annotations`, has its other half nearby.
        let home = way_home(path).last().filter(|home| *home != path);
        if let Some(home) = home.filter(|_| options.images.is_none()) {
            if site.sources.is_empty() && !site.pictures.is_empty() {
                site = Self::survey(home, Tree::scan_layout(home)?, options);
                site.only_inside = true;
            } else if site.pictures.is_empty() && !site.sources.is_empty() {
                site.pictures = Tree::scan_layout(home)?.pictures;
                site.root = home.into();
                for source in &mut site.sources {
                    if let Source::Files { root, .. } = source {
                        *root = home.into();
                    }
                }
            }
        }
        match &site.sources[..] {
            [] => Err(no_labels(path)),
            [_, _, ..] if options.format.is_none() => Err(site.question()),
            _ => Ok(site),
        }
    }

    fn question(&self) -> Error {
        let shown = self.sources.iter().take(CHOICES);
        let found = shown.map(|it| (it.format(), it.path(&self.sources).into()));
        Error::Several { path: self.root.clone(), found: found.collect() }
    }

    fn survey(root: &Path, tree: Tree, options: &OpenOptions) -> Self {
        let mut sources = discover(root, &tree);
        sources.retain(|source| options.format.is_none_or(|format| source.format() == format));
        Self { root: root.into(), sources, pictures: tree.pictures, only_inside: false }
    }
}

fn no_labels(path: &Path) -> Error {
    let sought = "data.yaml, a .data file, COCO .json, and VOC .xml or YOLO .txt files, beside the \
                  pictures, in labels/ or annotations/, and in every other subfolder";
    Error::NoLabels { path: path.into(), sought: sought.into() }
}
