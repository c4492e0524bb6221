//! The network whose labels are explained: a bare architecture, or a trained model.

use std::path::PathBuf;

use anyhow::anyhow;
use gridsight::data::Dataset;
use gridsight::encoding::{Explanation, Predictions};
use gridsight::image::Picture;
use gridsight::loader::Samples;
use gridsight::model::{Architecture, Spec};
use gridsight::recipe::{Context, Recipe};
use gridsight::{Detector, ImageSize, ModelOptions};

use crate::Usage;
use crate::model_args::RuntimeArgs;
use crate::progress::note;

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub(super) struct NetworkArgs {
    /// A built-in or .toml architecture, whose anchors are fitted to the data as train fits them,
    /// or a trained .safetensors or Darknet .cfg, whose predictions are shown too
    #[arg(long, value_name = "NAME|FILE", default_value = "mobilenetv3-small")]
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
    pub(super) spec: Spec,
    trained: Option<Detector>,
}

impl NetworkArgs {
    pub(super) fn open(&self, dataset: &Dataset) -> anyhow::Result<Network> {
        let (path, name) = (self.model.as_path(), super::file_name(&self.model));
        let options =
            ModelOptions { weights: self.weights.clone(), size: self.size, ..Default::default() };
        if let Some(architecture) = Architecture::find(path)? {
            if self.weights.is_some() {
                return Err(Usage("--weights goes with a Darknet .cfg".into()).into());
            }
            return Ok(Network { name, spec: self.fitted(&architecture, dataset)?, trained: None });
        }
        let is_cfg = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("cfg"));
        if is_cfg && self.weights.is_none() && !path.with_extension("weights").exists() {
            let spec = gridsight::load_spec(path, &options)?;
            note(format_args!("note: {name} has no weights beside it, so no prediction is shown"));
            return Ok(Network { name, spec, trained: None });
        }
        let detector = self.runtime.runtime().detector(&gridsight::load_model(path, &options)?)?;
        Ok(Network { name, spec: detector.spec().clone(), trained: Some(detector) })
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
    /// Adds a trained model's predictions for `input` to `explanation`, and says if there is one.
    pub(super) fn observe(
        &self,
        input: &Picture,
        explanation: &mut Explanation,
        ignore_iou: f32,
    ) -> anyhow::Result<bool> {
        let Some(detector) = &self.trained else { return Ok(false) };
        let mut outcome = Ok(true);
        let run =
            detector.backend().run(input.view().insert_axis(ndarray::Axis(0)), &mut |outputs| {
                for (level, (output, raw)) in
                    self.spec.graph.outputs().iter().zip(outputs).enumerate()
                {
                    match Predictions::new(&output.head, self.spec.input, raw.view()) {
                        Ok(predictions) => explanation.observe(level, &predictions, ignore_iou),
                        Err(error) => outcome = Err(error),
                    }
                }
            });
        run.map_err(|error| anyhow!(error))?;
        Ok(outcome?)
    }
}
