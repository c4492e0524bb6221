#![doc = include_str!("../README.md")]

mod activation;
mod backend;
mod binding;
mod bridge;
mod contention;
mod convolution;
mod device;
mod error;
mod group;
mod kernels;
mod launch;
mod layers;
mod learner;
mod loss;
mod loss_scale;
mod network;
mod norm;
mod optimizer;
mod replay;
mod transfer;
mod unfold;

pub use backend::TorchBackend;
pub use bridge::keep_freed_memory;
pub use device::{Compute, select_device, unsupported_gpu};
pub use error::Error;
#[doc(no_inline)]
pub use gridsight_recipe::{
    Algorithm, BoxLoss, Freezing, LossSettings, OptimizerSettings, Penalty,
};
pub use group::Group;
pub use launch::Launch;
pub use learner::{Learner, LearnerSettings, PendingLosses};
pub use loss::{Loss, Targets, Terms};
pub use network::{Network, Sections};
/// The tch that this crate is built on. A program can hold only one.
pub use tch;
pub use unfold::restore_batch_norm;
