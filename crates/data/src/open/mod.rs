//! Opening a dataset from a path.

mod assemble;
mod backgrounds;
mod discover;
mod site;
mod unused;

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use self::assemble::assemble;
use self::discover::Source;
use self::site::{Extent, Site};
use crate::formats::yolo;
use crate::layout::locate::tidy;
use crate::reading::log::Log;
use crate::reading::part::Part;
use crate::reading::request::{Purpose, Request};
use crate::{Dataset, Error, Format, Problem, ProblemKind, Split};

/// What a dataset's path does not say.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpenOptions {
    /// Where the pictures are, when they lie apart from the labels.
    pub images: Option<PathBuf>,
    /// The labels to read, in a folder that holds several datasets: all those in this format.
    pub format: Option<Format>,
}

impl OpenOptions {
    /// The same options, with the pictures in `folder`.
    pub fn with_images(self, folder: impl Into<PathBuf>) -> Self {
        Self { images: Some(folder.into()), ..self }
    }

    /// The same options, reading only labels in `format`.
    pub fn with_format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }
}

impl Dataset {
    /// Opens a dataset's folder, its `data.yaml` or Darknet `.data`, or one file that labels all
    /// its pictures, such as COCO's.
    ///
    /// Only the headers of pictures are read. A picture that is missing or unreadable is left out
    /// and listed in [`Dataset::problems`]; a label that cannot be understood is an error.
    pub fn open(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Self, Error> {
        read_strictly(path.as_ref(), options, Purpose::Use)
    }

    /// Like [`Dataset::open`], for scoring results against. Labels in pixels need no pictures, but
    /// follow those that are there and have been resized or turned.
    pub fn open_truth(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Self, Error> {
        read_strictly(path.as_ref(), options, Purpose::Truth)
    }

    /// Like [`Dataset::open`], for work on labels alone. Boxes in pixels stay as they were drawn,
    /// and their pictures are not read. A size that a file of many pictures omits is 0x0.
    pub fn open_labels(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Self, Error> {
        read_strictly(path.as_ref(), options, Purpose::Labels)
    }

    /// Opens as much as can be opened, for listing every fault at once: a bad label is only a
    /// problem, a COCO file may have no pictures at all, and every unused file is accounted for.
    pub fn inspect(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Self, Error> {
        read(path.as_ref(), options, Purpose::Inspect)
    }
}

fn read_strictly(path: &Path, options: &OpenOptions, purpose: Purpose) -> Result<Dataset, Error> {
    let dataset = read(path, options, purpose)?;
    dataset.require_readable_labels()?;
    Ok(dataset)
}

fn read(path: &Path, options: &OpenOptions, purpose: Purpose) -> Result<Dataset, Error> {
    for given in std::iter::once(path).chain(options.images.as_deref()) {
        given.metadata().map_err(|cause| Error::reading(given, cause))?;
    }
    let path = tidy(path);
    let images = options.images.as_deref().map(tidy);
    let mut site = Site::find(&path, images.as_deref(), options.format, purpose)?;

    let mut log = Log::default();
    let request = Request { images: images.as_deref(), pictures: &site.tree.pictures, purpose };
    let mut parts = match read_sources(&site.sources, &request, &mut log) {
        Err(error @ Error::NoLabels { .. }) => return Err(site.explain(error, log.seen)),
        parts => parts?,
    };
    log.settle_size_doubts();
    settle_absent_pictures(&path, &mut parts, purpose, &mut log)?;
    if site.extent == Extent::PicturesInside {
        for split in parts.iter_mut().flat_map(|part| part.splits.values_mut()) {
            split.samples.retain(|sample| sample.path.starts_with(&path));
            split.lost.retain(|sample| sample.path.starts_with(&path));
        }
    }
    if purpose == Purpose::Inspect || !log.unlabelled.is_empty() {
        site.look_around();
    }
    let other_files = unused::account(&mut site, &mut parts, purpose, &mut log);
    let dataset = Dataset { other_files, ..assemble(&site.root, site.format(), parts, log)? };

    // Datasets that label the same pictures are alternatives, and cannot be joined.
    if site.sources.len() > 1 && dataset.splits.iter().any(repeats_a_picture) {
        return Err(site.ambiguity());
    }
    match dataset.problems.first() {
        _ if !dataset.splits.is_empty() => Ok(dataset),
        Some(first) if first.kind.is_error() => Err(first.clone().into()),
        Some(first) if site.extent != Extent::PicturesInside => {
            Err(Error::NothingUsable { path, first: first.clone() })
        }
        _ => Err(site::no_labels(&path)),
    }
}

fn read_sources(sources: &[Source], request: &Request, log: &mut Log) -> Result<Vec<Part>, Error> {
    let mut parts = Vec::new();
    for source in sources {
        match source {
            Source::Manifest(file) => parts.push(yolo::described::read(file, request, log)?),
            Source::Files { format, root, files } => {
                parts.extend(format.reader().read(root, files, request, log)?);
            }
        }
    }
    Ok(parts)
}

fn repeats_a_picture(split: &Split) -> bool {
    let mut seen = HashSet::default();
    !split.samples.iter().all(|sample| seen.insert(&sample.path))
}

/// Deals with the parts that have no pictures at all.
fn settle_absent_pictures(
    path: &Path,
    parts: &mut Vec<Part>,
    purpose: Purpose,
    log: &mut Log,
) -> Result<(), Error> {
    let sought: Vec<_> = parts.iter().flat_map(|it| it.sought.iter().flatten()).cloned().collect();
    if !purpose.needs_pictures() || sought.is_empty() {
        return Ok(());
    }
    let has_any = parts.iter().any(|part| part.sought.is_none());
    if !has_any && purpose == Purpose::Use {
        return Err(Error::NoPictures { path: path.into(), sought });
    }
    for part in parts.iter().filter(|part| part.sought.is_some()) {
        let names: Vec<_> = part.splits.keys().copied().collect();
        let message = if has_any {
            format!("found no pictures for {}, which is left out", names.join(", "))
        } else {
            "found none of its pictures; say where they are with --images".into()
        };
        log.problems.push(Problem::new(ProblemKind::MissingPicture, path, message));
    }
    log.problems.dedup();
    parts.retain(|part| !has_any || part.sought.is_none());
    Ok(())
}
