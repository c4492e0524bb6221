//! Reading first weights from the user's files.

use std::path::{Path, PathBuf};

use gridsight_darknet as darknet;
use gridsight_model::{Architecture, Model, ModelKind, Spec};
use gridsight_recipe::Recipe;

use super::Knowledge;
use crate::error::{Error, Result};

/// The network that `model` names: a built-in one, or any model file's.
pub(crate) fn architecture(model: &Path) -> Result<Architecture> {
    if let Some(architecture) = Architecture::find(model)? {
        return Ok(architecture);
    }
    Ok(match ModelKind::of(model)? {
        ModelKind::Darknet => darknet::open_spec(model, None)?.into(),
        ModelKind::Onnx => detector(model)?.into_parts().0.into(),
        ModelKind::Safetensors | ModelKind::Architecture => Spec::open(model)?.into(),
    })
}

/// The model in an ONNX file or a model file.
pub(super) fn detector(path: &Path) -> Result<Model> {
    Ok(match ModelKind::of(path)? {
        ModelKind::Onnx => gridsight_onnx::open(path, &Default::default())?.model,
        _ => Model::open(path)?,
    })
}

/// What to train when only `weights` are given: that file if it is a whole model, or else the
/// anchor-free network whose backbone it holds.
pub(super) fn model_for(weights: &Path) -> Result<String> {
    if !is_model_or_backbone(weights) {
        return Err(Error::WeightsWithoutCfg(weights.into()));
    }
    if !may_be_backbone(weights) {
        return Ok(weights.display().to_string());
    }
    let fits = |name: &String| {
        name.ends_with("-anchor-free")
            && Architecture::named(name).is_ok_and(|it| it.read_backbone(weights).is_ok())
    };
    // If none fits, reading it for the usual network says what is wrong with it.
    Ok(Architecture::names().into_iter().find(fits).unwrap_or(Recipe::ARCHITECTURE.into()))
}

/// Whether `file` is anything but Darknet's weights, whose names end in many ways.
pub(super) fn is_model_or_backbone(file: &Path) -> bool {
    has_extension(file, "safetensors") || has_extension(file, "onnx")
}

fn may_be_backbone(file: &Path) -> bool {
    has_extension(file, "safetensors") && Spec::open(file).is_err()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// Reads a timm backbone or a whole model, which must fit `architecture`, called `name`.
pub(super) fn given_weights(
    file: &Path,
    name: &str,
    architecture: &Architecture,
) -> Result<Knowledge> {
    let path = file.display().to_string();
    if architecture.pretrained().is_some() && may_be_backbone(file) {
        return Ok(Knowledge::Backbone { name: path, weights: architecture.read_backbone(file)? });
    }
    let model = detector(file)?;
    let same_layers = |spec: Spec| spec.graph.folded().nodes() == model.graph().folded().nodes();
    if !architecture.spec(model.classes().into(), model.input(), None).is_ok_and(same_layers) {
        return Err(Error::OtherArchitecture { weights: file.into(), model: name.into() });
    }
    Ok(Knowledge::Detector { name: path, model })
}

pub(super) fn darknet_weights(cfg: &Path, file: Option<&Path>) -> Result<Knowledge> {
    if file.is_none() && !cfg.with_extension("weights").exists() {
        return Err(Error::CfgWithoutWeights(cfg.into()));
    }
    // Backbones are named like darknet53.conv.74, so a short .weights file is a broken one.
    let partial = file.is_some_and(|file| !has_extension(file, "weights"));
    let options = darknet::Options { weights: file.map(PathBuf::from), names: None, partial };
    let (spec, weights) = darknet::open_parts(cfg, &options)?;
    let name = file.unwrap_or(cfg).display().to_string();
    match Model::new(spec, weights.clone()) {
        Err(gridsight_model::Error::MissingTensor { .. }) if partial => {
            Ok(Knowledge::Backbone { name, weights })
        }
        whole => Ok(Knowledge::Detector { name, model: whole? }),
    }
}
