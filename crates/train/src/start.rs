//! The network and the weights that a new run starts from.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gridsight_darknet as darknet;
use gridsight_data::match_classes;
use gridsight_model::{Architecture, Model, ModelKind, Pretrained, Spec, Weights, transfer};
use gridsight_recipe::{FirstWeights, LossSettings, Network, Recipe};

use crate::error::{Error, Result};
use crate::event::{Event, Listener};

pub(crate) struct Start {
    pub(crate) architecture: Architecture,
    pub(crate) knowledge: Knowledge,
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
    /// A whole trained model, by its path.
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
        let path = Path::new(&recipe.model);
        let architecture = architecture(&recipe.model)?;
        let mut downloading = Duration::ZERO;
        let is_safetensors = |file: &Path| has_extension(file, "safetensors");
        let mut knowledge = match (recipe.weights.as_deref(), ModelKind::of(path)?) {
            (Some(_), _) if !recipe.pretrained => return Err(Error::UnwantedWeights),
            (None, _) if !recipe.pretrained => Knowledge::Random,
            (Some(file), _) if is_safetensors(file) => given_weights(file, recipe, &architecture)?,
            (file, ModelKind::Darknet) => darknet_weights(path, file)?,
            (Some(file), _) => return Err(Error::WeightsWithoutCfg(file.into())),
            (None, ModelKind::Safetensors) => Knowledge::detector(path, Model::open(path)?),
            (None, _) => match architecture.pretrained() {
                None => Knowledge::Random,
                Some(pretrained) => {
                    let started = Instant::now();
                    let file = download(&pretrained, listener)?;
                    downloading = started.elapsed();
                    let weights = architecture.read_backbone(file)?;
                    Knowledge::Backbone { name: pretrained.repo.into(), weights }
                }
            },
        };
        let architecture = match &mut knowledge {
            Knowledge::Detector { model, .. } => {
                *model = with_names_of(model, classes, listener)?;
                model.spec().clone().into()
            }
            Knowledge::Random | Knowledge::Backbone { .. } => architecture,
        };
        Ok(Self { architecture, knowledge, downloading })
    }

    /// What a plan needs to know of these weights.
    pub(crate) fn first_weights(&self, classes: &[String]) -> FirstWeights {
        match &self.knowledge {
            Knowledge::Random => FirstWeights::Random,
            Knowledge::Backbone { .. } => FirstWeights::Backbone,
            Knowledge::Detector { model, .. } => FirstWeights::Detector {
                shares_classes: model.spec().class_ids_of(classes).iter().any(Option::is_some),
                loss: LossSettings::recorded_in(model),
            },
        }
    }

    /// The run's first model, and a sentence on where it comes from.
    pub(crate) fn model(&self, network: &Network, seed: u64) -> Result<(Model, String)> {
        let spec = &network.spec;
        Ok(match &self.knowledge {
            Knowledge::Random => {
                (Model::seeded(spec.clone(), seed)?, "starting from random weights".into())
            }
            Knowledge::Backbone { name, weights } => {
                (transfer(weights, spec, seed)?.0, format!("starting from the backbone {name}"))
            }
            Knowledge::Detector { name, model } => {
                let anchors = network.fitted.as_ref().map(|fit| &fit.anchors[..]);
                let reheaded = model.reheaded(spec.classes.clone(), spec.input, anchors)?;
                (reheaded, format!("fine-tuning {name}, {}", known_classes(model, &spec.classes)))
            }
        })
    }
}

impl Knowledge {
    fn detector(path: &Path, model: Model) -> Self {
        Self::Detector { name: path.display().to_string(), model }
    }
}

/// The network that `model` names: a built-in one, or a `.toml`, `.cfg` or `.safetensors` file's.
pub(crate) fn architecture(model: &str) -> Result<Architecture> {
    if let Some(architecture) = Architecture::find(model)? {
        return Ok(architecture);
    }
    Ok(match ModelKind::of(model)? {
        ModelKind::Darknet => darknet::open_spec(model, None)?.into(),
        ModelKind::Onnx => return Err(Error::Onnx(model.into())),
        ModelKind::Safetensors | ModelKind::Architecture => Spec::open(model)?.into(),
    })
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// Reads a timm backbone for `architecture`, or a gridsight model. A model brings its own
/// architecture, which must be the recipe's unless that is just the default.
fn given_weights(file: &Path, recipe: &Recipe, architecture: &Architecture) -> Result<Knowledge> {
    if architecture.pretrained().is_some() && Spec::open(file).is_err() {
        let weights = architecture.read_backbone(file)?;
        return Ok(Knowledge::Backbone { name: file.display().to_string(), weights });
    }
    let model = Model::open(file)?;
    if recipe.model != Recipe::default().model && !is_of(architecture, &model) {
        return Err(Error::OtherArchitecture { weights: file.into(), model: recipe.model.clone() });
    }
    Ok(Knowledge::detector(file, model))
}

/// Whether `model` has the layers of `architecture`.
fn is_of(architecture: &Architecture, model: &Model) -> bool {
    let spec = architecture.spec(model.classes().into(), model.input(), None);
    spec.is_ok_and(|spec| spec.graph.nodes() == model.graph().nodes())
}

fn darknet_weights(cfg: &Path, file: Option<&Path>) -> Result<Knowledge> {
    if file.is_none() && !cfg.with_extension("weights").exists() {
        return Err(Error::CfgWithoutWeights(cfg.into()));
    }
    // Backbones are named like darknet53.conv.74, so a short .weights file is a broken one.
    let partial = file.is_some_and(|file| !has_extension(file, "weights"));
    let options = darknet::Options { weights: file.map(PathBuf::from), names: None, partial };
    let (spec, weights) = darknet::open_parts(cfg, &options)?;
    let file = file.unwrap_or(cfg);
    match Model::new(spec, weights.clone()) {
        Err(gridsight_model::Error::MissingTensor { .. }) if partial => {
            Ok(Knowledge::Backbone { name: file.display().to_string(), weights })
        }
        whole => Ok(Knowledge::detector(file, whole?)),
    }
}

/// `model` with its classes spelt as in `classes`, wherever scoring would take them for the same.
fn with_names_of(model: &Model, classes: &[String], listener: &mut Listener) -> Result<Model> {
    let Ok(matched) = match_classes(model.classes(), classes) else { return Ok(model.clone()) };
    let mut spec = model.spec().clone();
    let mut renamed = Vec::new();
    for (name, class_id) in spec.classes.iter_mut().zip(matched.to_dataset) {
        if let Some(class_id) = class_id.filter(|&id| classes[id] != *name) {
            renamed.push(format!("{name} is {}", classes[class_id]));
            *name = classes[class_id].clone();
        }
    }
    if !renamed.is_empty() {
        listener.note(format!("of the model's classes, {}", renamed.join(", ")));
    }
    Ok(Model::new(spec, model.weights().clone())?.with_origin(model.origin().clone()))
}

/// Which of `classes` the model has learned, as the end of a sentence.
fn known_classes(model: &Model, classes: &[String]) -> String {
    let ids = model.spec().class_ids_of(classes);
    let new: Vec<_> =
        classes.iter().zip(&ids).filter(|(_, id)| id.is_none()).map(|(name, _)| &**name).collect();
    match new.len() {
        0 => "which knows every class".into(),
        count if count == classes.len() => "to which every class is new".into(),
        _ => format!("which knows every class but {}", new.join(", ")),
    }
}

fn download(pretrained: &Pretrained, listener: &mut Listener) -> Result<PathBuf> {
    let progress = |gridsight_fetch::Progress { received, total, retry_in, .. }| {
        if let Some(pause) = retry_in {
            listener.note(format!("the download failed; trying again in {} s", pause.as_secs()));
        }
        listener.tell(Event::Download { received, total });
    };
    let repo = format!("{}@{}", pretrained.repo, pretrained.revision);
    gridsight_fetch::hub_file(&repo, pretrained.file, Some(pretrained.sha256), progress).map_err(
        |cause| Error::Pretrained { repository: pretrained.repo.into(), cause: cause.into() },
    )
}
