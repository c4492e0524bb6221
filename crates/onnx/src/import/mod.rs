//! From an ONNX file to a model.
//!
//! A file is a *network*, which ends in the raw predictions of its last convolutions, and a *tail*,
//! which decodes them. The network becomes our layers. The tail is run on *probes*, random numbers
//! in place of the predictions, and is replaced by the head that decodes the probes the same way.

mod agreement;
mod boundary;
mod classes;
mod draft;
mod evaluate;
mod heads;
mod network;
mod node;
mod order;
mod picture;
mod preprocessing;
mod rounding;
mod source;
mod tensor;
mod walk;

use std::path::{Path, PathBuf};

use gridsight_encoding::Layout;
use gridsight_geometry::Overlap;
use gridsight_model::{Model, Spec, read_class_names};

use self::boundary::Boundary;
use self::draft::Draft;
use self::evaluate::Context;
use self::heads::Found;
use self::picture::Picture;
pub use self::preprocessing::{ColorOrder, Conventions, Family, PixelScale};
use self::source::Source;
use self::tensor::Budget;
use crate::metadata::{self, Own};
use crate::{Error, limits};

/// What to use in place of what a file or its family says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Options {
    /// A text file with one class name to a line.
    pub names: Option<PathBuf>,
    /// The order of the colours that the file takes.
    pub colors: Option<ColorOrder>,
    /// The numbers that the file takes.
    pub scale: Option<PixelScale>,
}

/// A model, and how its file was understood.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Import {
    /// Like every model it takes RGB bytes: the conventions are built into its first layers.
    pub model: Model,
    /// How the file itself takes its pictures.
    pub conventions: Conventions,
    /// What was assumed that a user should hear of.
    pub notes: Vec<String>,
}

/// Reads an ONNX detector. External data is read only from within the file's own folder.
pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Import, Error> {
    let path = path.as_ref();
    let bytes = gridsight_files::read(path, limits::FILE_BYTES)?;
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    Source::decode(bytes.into(), Some(folder))
        .and_then(|source| import(&source, options))
        .map_err(|cause| Error::InFile { path: path.into(), cause: cause.into() })
}

/// Reads an ONNX detector that is already in memory, and has no external data.
pub fn from_bytes(bytes: Vec<u8>, options: &Options) -> Result<Import, Error> {
    import(&Source::decode(bytes.into(), None)?, options)
}

fn import(source: &Source, options: &Options) -> Result<Import, Error> {
    let own = Own::read(&source.metadata)?;
    let picture = Picture::of(source)?;
    let mut draft = Draft::new(picture.size)?;
    let found = find_heads(source, own.as_ref(), &picture, &mut draft)?;
    let (graph, mut weights) =
        draft.finish(found.iter().map(|it| (it.layer, it.head.clone())).collect())?;

    let family = if own.is_some() { Family::Gridsight } else { Family::of(&graph, &found[0])? };
    let colors = options.colors.unwrap_or(family.colors());
    let scale = options.scale.unwrap_or(family.scale(&graph));
    let graph = preprocessing::absorb(graph, &mut weights, colors, scale)?;
    let resize = own.as_ref().map_or(family.resize(), |own| own.resize);
    let overlap = own.as_ref().map_or(Overlap::Iou, |own| own.overlap);

    let mut notes = Vec::new();
    // Many other detectors have the same heads, and need not take their pictures the same way.
    let is_theirs = metadata::find(&source.metadata, "stride").is_some();
    if family == Family::Ultralytics && !is_theirs && options.scale.is_none() {
        notes.push(
            "the file does not say how it takes pictures, so Ultralytics' way is assumed".into(),
        );
    }
    let classes = match (&options.names, own) {
        (Some(path), _) => read_class_names(path, graph.classes())?,
        (None, Some(own)) => own.classes,
        (None, None) => classes::names(&source.metadata, graph.classes(), &mut notes)?,
    };
    let mut origin = metadata::read_lineage(&source.metadata);
    origin.insert(gridsight_model::lineage::FAMILY.into(), family.to_string());
    let spec = Spec { graph, classes, input: picture.size, resize, overlap };
    let model = Model::new(spec, weights)?.with_origin(origin);
    Ok(Import { model, conventions: Conventions { family, colors, scale }, notes })
}

/// Adds the file's network to `draft`, and gives its heads. There is at least one.
fn find_heads(
    source: &Source,
    own: Option<&Own>,
    picture: &Picture<'_>,
    draft: &mut Draft,
) -> Result<Vec<Found>, Error> {
    let graph = &source.graph;
    let own_boundary = own.and_then(|own| Boundary::of_own(graph, own.heads.len()));
    let stated_heads = own_boundary.as_ref().and(own).map(|own| own.heads.clone());
    let boundary = own_boundary.unwrap_or_else(|| Boundary::after_last_convolutions(graph));
    let budget = Budget::for_file(source.bytes);
    let context = Context { opset: source.opset, batch: picture.batch, budget };
    let explained = |error| with_task(error, source);
    let mut tail =
        walk::walk(graph, picture.name, &boundary, &context, draft).map_err(explained)?;

    // What follows a selection of boxes is replaced by our own, so it need not run.
    let has = |word: &str| graph.node.iter().any(|node| node.op_type.contains(word));
    let suppresses = has("NonMaxSuppression") || has("NMS") || has("_nms");
    let takes_best = has("TopK");
    if !(suppresses || takes_best)
        && let Some(obstacle) = tail.obstacle.take()
    {
        return Err(explained(obstacle));
    }
    let mut found = match stated_heads {
        Some(heads) => heads::confirm(heads, &tail, picture.size)?,
        None => heads::identify(&tail, picture.size, draft).map_err(explained)?,
    };
    for Found { head, .. } in &mut found {
        if let Layout::AnchorFree { one_to_one, .. } = &mut head.layout {
            *one_to_one |= takes_best && !suppresses;
        }
    }
    if found.is_empty() {
        return Err(Error::Unsupported("it has no convolutions, so it is no YOLO detector".into()));
    }
    Ok(found)
}

/// Adds to a node's problem what the file says it is for, if that is not detection.
fn with_task(error: Error, source: &Source) -> Error {
    match (error, metadata::find(&source.metadata, "task")) {
        (Error::Node { node, operator, .. }, Some(task)) if task != "detect" => {
            let task: String = task.chars().take(40).collect();
            let problem = format!("the model's task is {task:?}, and only detection is supported");
            Error::Node { node, operator, problem }
        }
        (error, _) => error,
    }
}
