//! What can go wrong in a training run.

use std::path::PathBuf;

use crate::RecipeError;

/// Why a run could not start or go on.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error(transparent)]
    Recipe(#[from] RecipeError),
    #[error(
        "cannot get the pretrained weights of {repository}: {cause}\nTrain from scratch with \
         --from-scratch (or `pretrained = false`), or give a copy of them with --weights FILE"
    )]
    Pretrained { repository: String, cause: Box<gridsight_fetch::Error> },
    #[error("{} is not a safetensors file; Darknet's weights go with their cfg, as --model FILE.cfg --weights FILE", .0.display())]
    WeightsWithoutCfg(PathBuf),
    #[error("{} has no .weights file beside it; name one with --weights, or pass --from-scratch", .0.display())]
    CfgWithoutWeights(PathBuf),
    #[error("none of the first weights fits a layer of {0}")]
    NothingFits(String),
    #[error(transparent)]
    Plan(#[from] gridsight_recipe::Error),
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
    #[error(transparent)]
    Torch(#[from] gridsight_torch::Error),
    #[error(transparent)]
    Model(#[from] gridsight_model::Error),
    #[error(transparent)]
    Darknet(#[from] gridsight_darknet::Error),
    #[error(transparent)]
    Loader(#[from] gridsight_loader::Error),
    #[error(transparent)]
    Detect(#[from] gridsight_detect::Error),
    #[error(transparent)]
    Image(#[from] gridsight_image::Error),
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
