//! The network and the weights that a new run starts from.

mod classes;
mod download;
mod files;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use gridsight_fetch::Pretrained;
use gridsight_model::lineage::{self, BASE_MODEL, FAMILY, LICENSE};
use gridsight_model::{Architecture, Model, ModelKind, Weights, transfer};
use gridsight_recipe::{FirstWeights, Network, Recipe};

use self::download::Downloads;
pub(crate) use self::files::architecture;
use crate::error::{Error, Result};
use crate::event::Listener;

pub(crate) struct Start {
    /// The recipe's `model`, or what [`Recipe::AUTO`] came to.
    pub(crate) model_name: String,
    pub(crate) architecture: Architecture,
    pub(crate) knowledge: Knowledge,
    /// Whether the default detector was wanted, but could not be had.
    pub(crate) is_fallback: bool,
    /// How long the weights took to arrive, which no time limit counts.
    pub(crate) downloading: Duration,
}

/// What the first weights are.
pub(crate) enum Knowledge {
    Random,
    /// A classifier's layers, by their name or path.
    Backbone {
        name: String,
        weights: Weights,
    },
    /// A whole trained model, by its name or path.
    Detector {
        name: String,
        model: Model,
    },
}

impl Start {
    /// Opens the model and weights that `recipe` names, to be trained on `classes`.
    pub(crate) fn open(
        recipe: &Recipe,
        classes: &[String],
        listener: &mut Listener,
    ) -> Result<Self> {
        let mut downloads = Downloads::new(listener);
        let mut is_fallback = false;
        let model_name = match (recipe.model.as_str(), &recipe.weights, recipe.pretrained) {
            (_, Some(_), false) => return Err(Error::UnwantedWeights),
            (Recipe::AUTO, Some(file), true) => files::model_for(file)?,
            (Recipe::AUTO, None, false) => Recipe::ARCHITECTURE.into(),
            (Recipe::AUTO, None, true) => {
                is_fallback = !downloads.has_default_detector()?;
                if is_fallback { Recipe::ARCHITECTURE } else { Recipe::PRETRAINED }.into()
            }
            (name, ..) => name.into(),
        };
        let weights = recipe.weights.as_deref().filter(|&file| file != Path::new(&model_name));
        let (mut architecture, mut knowledge) =
            open_named(&model_name, weights, recipe.pretrained, &mut downloads)?;
        let downloading = downloads.time_taken;
        if let Knowledge::Detector { model, .. } = &mut knowledge {
            *model = classes::spelt_as(model, classes, listener)?;
            architecture = model.spec().clone().into();
        }
        Ok(Self { model_name, architecture, knowledge, is_fallback, downloading })
    }

    /// What a plan needs to know of these weights.
    pub(crate) fn first_weights(&self, classes: &[String]) -> FirstWeights {
        match &self.knowledge {
            Knowledge::Random => FirstWeights::Random,
            Knowledge::Backbone { .. } => FirstWeights::Backbone,
            Knowledge::Detector { model, .. } => FirstWeights::of_detector(model, classes),
        }
    }

    /// The trained model, if the run starts from one.
    pub(crate) fn detector(&self) -> Option<&Model> {
        match &self.knowledge {
            Knowledge::Detector { model, .. } => Some(model),
            Knowledge::Random | Knowledge::Backbone { .. } => None,
        }
    }

    /// The trained model, if it is one whose exporter will have folded its batch norms away.
    pub(crate) fn imported_detector(&mut self) -> Option<&mut Model> {
        match &mut self.knowledge {
            Knowledge::Detector { model, .. } if model.origin().contains_key(FAMILY) => Some(model),
            _ => None,
        }
    }

    /// The run's first model, whose origin is its [lineage](gridsight_model::lineage).
    pub(crate) fn model(&self, network: &Network, seed: u64) -> Result<Model> {
        let spec = &network.spec;
        let (model, name, mut origin) = match &self.knowledge {
            Knowledge::Random => return Ok(Model::seeded(spec.clone(), seed)?),
            Knowledge::Backbone { name, weights } => {
                (transfer(weights, spec, seed)?.0, name, BTreeMap::new())
            }
            Knowledge::Detector { name, model } => {
                let anchors = network.fitted.as_ref().map(|fit| &fit.anchors[..]);
                (
                    model.reheaded(spec.classes.clone(), spec.input, anchors)?,
                    name,
                    lineage::of(model.origin()),
                )
            }
        };
        origin.entry(BASE_MODEL.into()).or_insert_with(|| without_folders(name));
        Ok(model.with_origin(origin))
    }

    /// A sentence on where the first model comes from.
    pub(crate) fn describe(&self, classes: &[String]) -> String {
        match &self.knowledge {
            Knowledge::Random => "starting from random weights".into(),
            Knowledge::Backbone { name, .. } => format!("starting from the backbone {name}"),
            Knowledge::Detector { name, model } => {
                format!("fine-tuning {name}, {}", classes::known_to(model, classes))
            }
        }
    }
}

/// A path's last part, since model files get passed around.
pub(crate) fn without_folders(path: &str) -> String {
    Path::new(path).file_name().unwrap_or_default().to_string_lossy().into()
}

/// The network that `name` means, and its first weights: those in the file `weights` if there is
/// one, else its own if they are `wanted`.
fn open_named(
    name: &str,
    weights: Option<&Path>,
    wanted: bool,
    downloads: &mut Downloads,
) -> Result<(Architecture, Knowledge)> {
    let published = if Path::new(name).is_file() { None } else { Pretrained::named(name).ok() };
    let path = match &published {
        Some(detector) => downloads.detector(detector)?,
        None => name.into(),
    };
    let kind = ModelKind::of(&path)?;
    let mut own_model = None;
    let architecture = match kind {
        ModelKind::Architecture | ModelKind::Darknet => architecture(&path)?,
        ModelKind::Safetensors | ModelKind::Onnx => {
            own_model.insert(files::detector(&path)?).spec().clone().into()
        }
    };
    let knowledge = match (weights, own_model) {
        _ if !wanted => Knowledge::Random,
        (Some(file), _) if files::is_model_or_backbone(file) => {
            files::given_weights(file, name, &architecture)?
        }
        (file, _) if kind == ModelKind::Darknet => files::darknet_weights(&path, file)?,
        (Some(file), _) => return Err(Error::WeightsWithoutCfg(file.into())),
        (None, Some(model)) => {
            let mut origin = model.origin().clone();
            origin.extend(published.map(|it| (LICENSE.into(), it.licence.into())));
            Knowledge::Detector { name: name.into(), model: model.with_origin(origin) }
        }
        (None, None) => match architecture.pretrained() {
            None => Knowledge::Random,
            Some(backbone) => {
                let weights = architecture.read_backbone(downloads.backbone(&backbone)?)?;
                Knowledge::Backbone { name: backbone.repo.into(), weights }
            }
        },
    };
    Ok((architecture, knowledge))
}
