//! What can go wrong in a training run.

use std::path::PathBuf;

use gridsight_geometry::ImageSize;
use gridsight_loader::Unreadable;

/// Why a run could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error(
        "cannot get the pretrained weights of {repository}: {cause}\nTrain from scratch with \
         --from-scratch (or `pretrained = false`), or give a copy of them with --weights FILE"
    )]
    Pretrained { repository: String, cause: Box<gridsight_fetch::Error> },
    #[error("{} is neither a safetensors nor an ONNX file; Darknet's weights go with their cfg, as --model FILE.cfg --weights FILE", .0.display())]
    WeightsWithoutCfg(PathBuf),
    #[error("{} has no .weights file beside it; name one with --weights, or pass --from-scratch", .0.display())]
    CfgWithoutWeights(PathBuf),
    #[error("{} holds another architecture than {model}; to fine-tune it, give it as --model", weights.display())]
    OtherArchitecture { weights: PathBuf, model: String },
    #[error("the recipe gives `weights`, but `pretrained = false` asks for random ones")]
    UnwantedWeights,
    #[error("the training and validation sets name different classes")]
    DifferentClasses,
    #[error("{} holds an earlier run; carry it on with --resume, or choose another --out", .0.display())]
    EarlierRun(PathBuf),
    #[error("another process is training in {}", .0.display())]
    FolderInUse(PathBuf),
    #[error("{} is not a checkpoint that can be resumed: {reason}", path.display())]
    BadCheckpoint { path: PathBuf, reason: String },
    #[error("cannot resume, because this run differs from the saved one: {}", .0.join("; "))]
    Mismatch(Vec<String>),
    #[error(
        "the ranks differ in their data, recipe or checkpoint; to resume, every rank must see \
         the same output folder"
    )]
    RanksDiffer,
    #[error(
        "the loss is not finite in epoch {epoch}, on the batch of {}; the last checkpoint is \
         untouched, and a lower learning rate may help",
        pictures.join(", ")
    )]
    NotFinite { epoch: usize, pictures: Vec<String> },
    #[error(
        "training has diverged, and the network's numbers are not finite; the last checkpoint is \
         untouched, and a lower learning rate may help"
    )]
    Diverged,
    #[error(
        "{count} of the {total} {set} pictures cannot be read{}\nOnce they can be, --resume \
         carries on from the last checkpoint",
        example.as_ref().map(|it| format!(", such as this: {it}")).unwrap_or_default()
    )]
    TooManyUnreadable { set: &'static str, count: usize, total: usize, example: Option<Unreadable> },
    #[error("{cause}, with batches of {batch} at {input}; try a smaller --batch or --size")]
    OutOfMemory { batch: usize, input: ImageSize, cause: String },
    #[error(transparent)]
    Recipe(#[from] gridsight_recipe::Error),
    #[error(transparent)]
    Torch(#[from] gridsight_torch::Error),
    #[error(transparent)]
    Cpu(#[from] gridsight_cpu::Error),
    #[error(transparent)]
    Model(#[from] gridsight_model::Error),
    #[error(transparent)]
    Darknet(#[from] gridsight_darknet::Error),
    #[error(transparent)]
    Onnx(#[from] gridsight_onnx::Error),
    #[error(transparent)]
    Fetch(#[from] gridsight_fetch::Error),
    #[error(transparent)]
    Loader(#[from] gridsight_loader::Error),
    #[error(transparent)]
    Detect(#[from] gridsight_detect::Error),
    #[error(transparent)]
    Evaluate(#[from] gridsight_evaluate::Error),
    #[error(transparent)]
    Image(#[from] gridsight_image::Error),
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
}

impl Error {
    /// Restates a failure of the training loop by its cause, where a setting can cure that.
    pub(crate) fn explained(self, batch: usize, input: ImageSize) -> Self {
        let out_of_memory = |cause: String| Self::OutOfMemory { batch, input, cause };
        match self {
            Self::Torch(cause @ gridsight_torch::Error::OutOfMemory(_)) => {
                out_of_memory(cause.to_string())
            }
            Self::Loader(cause @ gridsight_loader::Error::OutOfMemory(_)) => {
                out_of_memory(format!("out of memory ({cause})"))
            }
            Self::Cpu(cause @ gridsight_cpu::Error::OutOfMemory { .. }) => {
                out_of_memory(cause.to_string())
            }
            Self::Torch(gridsight_torch::Error::Model(gridsight_model::Error::CorruptTensor {
                ..
            }))
            | Self::Detect(gridsight_detect::Error::NotFinite) => Self::Diverged,
            other => other,
        }
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
