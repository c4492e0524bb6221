#![doc = include_str!("../README.md")]

mod activation;
mod backend;
mod bridge;
mod convolution;
mod device;
mod error;
mod group;
mod kernels;
mod layers;
mod learner;
mod loss;
mod network;
mod norm;
mod optimizer;
mod replay;
mod site;
mod transfer;

pub use backend::TorchBackend;
pub use device::{Compute, select_device};
pub use error::Error;
#[doc(no_inline)]
pub use gridsight_recipe::{
    Algorithm, BoxLoss, Freezing, LossSettings, OptimizerSettings, Penalty,
};
pub use group::{Group, Launch};
pub use learner::{Learner, LearnerSettings, Outcome};
pub use loss::{Loss, Targets, Terms};
pub use network::Network;
/// The tch that this crate is built on. A program can hold only one.
pub use tch;
