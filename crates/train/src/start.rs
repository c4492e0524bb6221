//! The network and the weights that a new run starts from.

use std::path::Path;
use std::time::{Duration, Instant};

use gridsight_darknet as darknet;
use gridsight_model::{Architecture, Model, Pretrained, Spec, Weights};

use crate::error::{Error, Result};
use crate::event::Listener;
use crate::{Event, Recipe};

pub(crate) struct Start {
    pub(crate) architecture: Architecture,
    pub(crate) weights: Weights,
    pub(crate) origin: Origin,
    pub(crate) downloading: Duration,
}

/// Where the first weights come from.
pub(crate) enum Origin {
    Random,
    /// A classifier's backbone, by its name or path.
    ImageNet(String),
    /// The model's own file, or another detector's.
    Detector,
}

impl Start {
    pub(crate) fn open(recipe: &Recipe, listener: Listener<'_>) -> Result<Self> {
        let (path, architecture) = (Path::new(&recipe.model), architecture(&recipe.model)?);
        let mut downloading = Duration::ZERO;
        let (weights, origin) = match (recipe.weights.as_deref(), ending(path).as_str()) {
            _ if !recipe.pretrained => (Weights::new(), Origin::Random),
            (Some(file), _) if ending(file) == "safetensors" => match Spec::open(file) {
                Err(_) if architecture.pretrained().is_some() => (
                    architecture.read_backbone(file)?,
                    Origin::ImageNet(file.display().to_string()),
                ),
                _ => (Model::open(file)?.into_parts().1, Origin::Detector),
            },
            (file, "cfg") => (darknet_weights(path, file)?, Origin::Detector),
            (Some(file), _) => return Err(Error::WeightsWithoutCfg(file.into())),
            (None, "safetensors") => (Model::open(path)?.into_parts().1, Origin::Detector),
            (None, _) => match architecture.pretrained() {
                None => (Weights::new(), Origin::Random),
                Some(pretrained) => {
                    let started = Instant::now();
                    let file = download(&pretrained, listener)?;
                    downloading = started.elapsed();
                    (architecture.read_backbone(file)?, Origin::ImageNet(pretrained.repo.into()))
                }
            },
        };
        Ok(Self { architecture, weights, origin, downloading })
    }
}

/// The network that `model` names: a built-in one, or a `.toml`, `.cfg` or `.safetensors` file's.
pub(crate) fn architecture(model: &str) -> Result<Architecture> {
    if let Some(architecture) = Architecture::find(model)? {
        return Ok(architecture);
    }
    let path = Path::new(model);
    Ok(match ending(path).as_str() {
        "cfg" => darknet::open_spec(path, None)?.into(),
        "safetensors" => Spec::open(path)?.into(),
        "weights" => return Err(Error::WeightsWithoutCfg(path.into())),
        _ => Architecture::named(model)?,
    })
}

fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn darknet_weights(cfg: &Path, file: Option<&Path>) -> Result<Weights> {
    if file.is_none() && !cfg.with_extension("weights").exists() {
        return Err(Error::CfgWithoutWeights(cfg.into()));
    }
    // Backbones are named like darknet53.conv.74, so a short .weights file is a broken one.
    let partial = file.is_some_and(|file| ending(file) != "weights");
    let options = darknet::Options { weights: file.map(Into::into), names: None, partial };
    Ok(darknet::open_parts(cfg, &options)?.1)
}

fn download(pretrained: &Pretrained, listener: Listener<'_>) -> Result<std::path::PathBuf> {
    let progress = |gridsight_fetch::Progress { received, total, .. }| {
        let _ = listener(Event::Download { received, total });
    };
    let repo = format!("{}@{}", pretrained.repo, pretrained.revision);
    gridsight_fetch::hub_file(&repo, pretrained.file, Some(pretrained.sha256), progress).map_err(
        |cause| Error::Pretrained { repository: pretrained.repo.into(), cause: cause.into() },
    )
}
