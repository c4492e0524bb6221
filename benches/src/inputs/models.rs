//! Networks to time: the built-in ones with seeded weights, and a trained one if it is at hand.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gridsight::detect::Backend;
use gridsight::geometry::{ImageSize, ResizeMode};
use gridsight::model::{Architecture, Model, Role, Spec};
use gridsight::{Device, Engine, ModelOptions, Precision, Runtime};
use ndarray::{Array3, Array4, ArrayD, Axis};

use super::boxes::CLASSES;
use super::{Inputs, output, scene};

/// The one trained network, which is small and mostly depthwise convolutions.
pub(crate) const TRAINED: &str = "yolo-fastest-xl";

/// The most exact way to run a model.
pub(crate) const PLAIN: Runtime =
    Runtime { backend: Engine::Native, device: Device::Cpu, precision: Precision::F32 };

/// A published model's `file`, if `data/` or the reference folder has it.
pub(crate) fn published(root: &Path, file: &str) -> Option<PathBuf> {
    let reference = env::var_os("GRIDSIGHT_REFERENCE").map(|it| Path::new(&it).join("models"));
    let folders = std::iter::once(root.join("data")).chain(reference);
    folders.map(|folder| folder.join(file)).find(|path| path.exists())
}

/// The cfg of [`TRAINED`], which `cargo xtask data yolo-fastest` fetches.
pub(crate) fn trained_cfg(root: &Path) -> Option<PathBuf> {
    published(root, "yolo-fastest/yolo-fastest-1.1-xl.cfg")
}

impl Inputs {
    /// The model file of a built-in network at 416×416 with 80 classes, or of [`TRAINED`].
    pub(crate) fn model_file(&self, name: &str) -> Result<PathBuf> {
        self.once(&format!("{name}.safetensors"), |path| {
            let model = if name == TRAINED {
                let cfg = trained_cfg(&self.root).context("the trained model has gone")?;
                gridsight::load_model(cfg, &ModelOptions::default())?
            } else {
                let classes = (0..CLASSES).map(|id| format!("class {id}")).collect();
                let spec =
                    Architecture::named(name)?.spec(classes, ImageSize::square(416), None)?;
                with_sensitive_heads(Model::seeded(spec, 0)?)?
            };
            let (spec, weights) = model.into_parts();
            Ok(Model::new(Spec { resize: ResizeMode::Stretch, ..spec }, weights)?.save(path)?)
        })
    }

    pub(crate) fn model(&self, name: &str) -> Result<Model> {
        Ok(Model::open(self.model_file(name)?)?)
    }

    /// The same model as Darknet files, which the peers read.
    pub(crate) fn cfg(&self, name: &str) -> Result<PathBuf> {
        let export = |path: &Path| Ok(gridsight::darknet::export(&self.model(name)?, path)?);
        self.once(&format!("{name}.cfg"), export)
    }

    /// The raw bytes of [`batch_of_one`].
    pub(crate) fn pixels(&self, size: ImageSize) -> Result<PathBuf> {
        let write = |path: &Path| Ok(gridsight::files::write(path, scene(size)?.picture.bytes())?);
        self.once(&format!("pixels-{size}"), write)
    }

    /// A small network that has learnt the generated shapes a little, as commands meet in use.
    pub(crate) fn shapes_model(&self) -> Result<PathBuf> {
        let folder = self.once("shapes-model", |folder| {
            let paths = [self.dataset(400, ImageSize::new(256, 192))?, folder.into()];
            let line = "train {} --model nano --epochs 3 --out {}";
            output(self.gridsight(line, &paths)).map(drop)
        })?;
        Ok(folder.join("last.safetensors"))
    }
}

pub(crate) fn batch_of_one(size: ImageSize) -> Result<Array4<u8>> {
    Ok(scene(size)?.picture.view().insert_axis(Axis(0)).to_owned())
}

/// Each head's raw output for the one image of `batch`.
pub(crate) fn outputs(backend: &dyn Backend, batch: &Array4<u8>) -> Result<Vec<Array3<f32>>> {
    let mut outputs = Vec::new();
    backend
        .run(batch.view(), &mut |heads| outputs = heads.iter().map(|it| it.to_owned()).collect())
        .map_err(anyhow::Error::from_boxed)?;
    Ok(outputs)
}

/// A new model's heads give nearly the same output for any picture, so that a wrong peer would
/// agree with it. So their biases are zeroed, and their outputs scaled to a root mean square of 1.
fn with_sensitive_heads(model: Model) -> Result<Model> {
    let (spec, mut weights) = model.into_parts();
    let graph = &spec.graph;
    let heads: Vec<_> = graph.outputs().iter().map(|it| &graph.nodes()[it.node].name).collect();
    for head in &heads {
        let bias = weights.remove(head, Role::Bias).context("a head has no bias")?;
        weights.insert(head, Role::Bias, ArrayD::zeros(bias.shape()));
    }
    let detector = PLAIN.detector(&Model::new(spec.clone(), weights.clone())?)?;
    for (head, raw) in heads.iter().zip(outputs(detector.backend(), &batch_of_one(spec.input)?)?) {
        let kernel = weights.remove(head, Role::Weight).context("a head has no weights")?;
        weights.insert(head, Role::Weight, kernel / raw.pow2().mean().unwrap_or(1.0).sqrt());
    }
    Ok(Model::new(spec, weights)?)
}
