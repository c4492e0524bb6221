//! A parsed cfg, and the files that go with it.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use gridsight_model::{Model, NodeId, Role, Spec, Weights, limits, read_class_names};

use crate::import::Constant;
use crate::weights::{self, Stored};
use crate::{Coverage, Error, names, parse_cfg};

/// A network as its cfg describes it, which includes the layout of its weights file.
#[derive(Debug, Clone)]
pub struct Network {
    pub(crate) spec: Spec,
    pub(crate) stored: Vec<Stored>,
    pub(crate) constants: Vec<(NodeId, Role, Constant)>,
}

/// Where the rest of a Darknet model is.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The weights. By default, the `.weights` file of the cfg's own name.
    pub weights: Option<PathBuf>,
    /// The class names. By default, those that [`find_names`](crate::find_names) finds, or else
    /// numbers.
    pub names: Option<PathBuf>,
    /// Whether the weights may be a backbone's, which end after any layer.
    pub partial: bool,
}

/// Reads a cfg with its weights and class names. Layers that a partial file lacks are untrained.
pub fn open(cfg: impl AsRef<Path>, options: &Options) -> Result<Model, Error> {
    let (network, path, file) = open_files(cfg.as_ref(), options)?;
    network.model(file, options.coverage()).map_err(|error| error.in_file(&path))
}

/// Like [`open`], but gives only the tensors that the file holds, so that
/// [`transfer`](gridsight_model::transfer) can say which layers a backbone lacks.
pub fn open_parts(cfg: impl AsRef<Path>, options: &Options) -> Result<(Spec, Weights), Error> {
    let (network, path, file) = open_files(cfg.as_ref(), options)?;
    let read = weights::read(&network, file, options.coverage());
    Ok((network.spec, read.map_err(|error| error.in_file(&path))?.0))
}

/// Reads a cfg and its class names, with no weights. `names` is as in [`Options`].
pub fn open_spec(cfg: impl AsRef<Path>, names: Option<&Path>) -> Result<Spec, Error> {
    Ok(Network::open(cfg.as_ref(), names)?.spec)
}

fn open_files(cfg: &Path, options: &Options) -> Result<(Network, PathBuf, File), Error> {
    let network = Network::open(cfg, options.names.as_deref())?;
    let path = options.weights.clone().unwrap_or_else(|| cfg.with_extension("weights"));
    match gridsight_files::open(&path) {
        Ok(file) => Ok((network, path, file)),
        Err(cause) => Err(gridsight_files::Error::Read { path, cause }.into()),
    }
}

impl Options {
    fn coverage(&self) -> Coverage {
        if self.partial { Coverage::Partial } else { Coverage::Whole }
    }
}

impl Network {
    fn open(cfg: &Path, names: Option<&Path>) -> Result<Self, Error> {
        let text = gridsight_files::read_text(cfg, limits::TEXT_BYTES)?;
        let mut network = parse_cfg(&text).map_err(|error| error.in_file(cfg))?;
        let count = network.spec.classes.len();
        if let Some(path) = names.map(PathBuf::from).or_else(|| names::find_names(cfg, count)) {
            network.spec.classes = read_class_names(&path, count)?;
        }
        Ok(network)
    }

    /// The graph, input size, resize mode and kind of suppression.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The model that this cfg makes with the bytes of a weights file.
    pub fn read_weights(&self, bytes: &[u8], coverage: Coverage) -> Result<Model, Error> {
        self.model(Cursor::new(bytes), coverage)
    }

    fn model(&self, file: impl Read + Seek, coverage: Coverage) -> Result<Model, Error> {
        let (weights, header) = weights::read(self, file, coverage)?;
        Ok(match coverage {
            Coverage::Whole => {
                Model::new(self.spec.clone(), weights)?.with_origin(header.to_origin())
            }
            Coverage::Partial => gridsight_model::transfer(&weights, &self.spec, 0)?.0,
        })
    }
}
