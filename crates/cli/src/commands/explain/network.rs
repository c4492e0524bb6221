//! The network whose labels are explained: a bare architecture, or a trained model.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use gridsight::data::Dataset;
use gridsight::encoding::Layout;
use gridsight::image::Picture;
use gridsight::loader::Samples;
use gridsight::model::{Architecture, Model, ModelKind, Spec};
use gridsight::recipe::{Context, LossSettings, Recipe};
use gridsight::{Detector, ImageSize, ModelOptions};
use ndarray::{Array3, Axis};

use crate::Usage;
use crate::model_args::{RuntimeArgs, resolve_model};
use crate::progress::note;

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub(super) struct NetworkArgs {
    /// A built-in or .toml architecture, as train would start it, or a trained model, whose
    /// predictions are shown too
    #[arg(long, value_name = "NAME|FILE", default_value = Recipe::ARCHITECTURE)]
    model: PathBuf,
    /// A cfg's weights [default: the .weights file of the same name, if there is one]
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// The network's input size [default: a trained model's own, else as train would choose]
    #[arg(long, value_name = "N|WxH")]
    size: Option<ImageSize>,
    #[command(flatten)]
    runtime: RuntimeArgs,
}

pub(super) struct Network {
    pub(super) name: String,
    /// With the dataset's classes.
    pub(super) spec: Spec,
    /// The one that it was trained with if its file says, and else the one that train would use.
    pub(super) loss: LossSettings,
    /// `None` if there are no predictions to show.
    detector: Option<Detector>,
}

impl NetworkArgs {
    pub(super) fn open(&self, dataset: &Dataset) -> anyhow::Result<Network> {
        let path = resolve_model(&self.model)?;
        let mut name = super::file_name(&self.model);
        let classes = dataset.classes.clone();
        let options =
            ModelOptions { weights: self.weights.clone(), size: self.size, ..Default::default() };
        let mut loss = None;
        let (spec, model) = if let Some(architecture) = Architecture::find(&path)? {
            if self.weights.is_some() {
                return Err(Usage("--weights goes with a Darknet .cfg".into()).into());
            }
            let spec = self.fitted(&architecture, dataset)?;
            // An anchor-free head's labels depend on its predictions, even untrained ones.
            let model = match spec.graph.outputs()[0].head.layout {
                Layout::AnchorFree { .. } => Some(Model::seeded(spec.clone(), 0)?),
                Layout::Anchored { .. } | Layout::Cellwise { .. } => None,
            };
            name = format!("untrained {name}");
            (spec, model)
        } else if self.lacks_weights(&path)? {
            note(format_args!("note: {name} has no weights beside it, so no prediction is shown"));
            let spec = gridsight::load_spec(&path, &options)?;
            (spec.reheaded(classes, spec.input, None)?, None)
        } else {
            let trained = gridsight::load_model(&path, &options)?;
            loss = LossSettings::recorded_in(&trained);
            let model = trained.reheaded(classes, trained.input(), None)?;
            (model.spec().clone(), Some(model))
        };
        let loss = loss.unwrap_or(LossSettings::for_head(&spec.graph.outputs()[0].head));
        let detector = model.map(|model| self.runtime.runtime().detector(&model)).transpose()?;
        Ok(Network { name, spec, loss, detector })
    }

    fn lacks_weights(&self, path: &Path) -> anyhow::Result<bool> {
        let is_cfg = ModelKind::of(path)? == ModelKind::Darknet;
        Ok(is_cfg && self.weights.is_none() && !path.with_extension("weights").exists())
    }

    /// `architecture` with the input and anchors that training on `dataset` would start from.
    fn fitted(&self, architecture: &Architecture, dataset: &Dataset) -> anyhow::Result<Spec> {
        let source =
            Samples::new(dataset.classes.clone(), dataset.training_splits(0)?.train.samples);
        let recipe = Recipe { size: self.size, ..Recipe::default() };
        Ok(recipe.choose_network(architecture, &Context::new(&source))?.spec)
    }
}

impl Network {
    /// Each level's raw output for `input`, or none if there are no predictions to show.
    pub(super) fn outputs(&self, input: &Picture) -> anyhow::Result<Vec<Array3<f32>>> {
        let mut copies = Vec::new();
        if let Some(detector) = &self.detector {
            let batch = input.view().insert_axis(Axis(0));
            let run = detector.backend().run(batch, &mut |outputs| {
                copies.extend(outputs.iter().map(|raw| raw.to_owned()));
            });
            run.map_err(|error| anyhow!(error))?;
        }
        Ok(copies)
    }
}
