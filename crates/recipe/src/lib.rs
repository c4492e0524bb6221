#![cfg_attr(feature = "plan", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "plan"), doc = "The settings of a training step, as plain data.")]

mod freezing;
mod loss;
mod optimizer;

pub use freezing::Freezing;
pub use loss::{BoxLoss, LossSettings, Penalty};
pub use optimizer::{Algorithm, OptimizerSettings};

#[cfg(feature = "plan")]
mod context;
#[cfg(feature = "plan")]
mod error;
#[cfg(feature = "plan")]
mod layering;
#[cfg(feature = "plan")]
mod network;
#[cfg(feature = "plan")]
mod plan;
#[cfg(feature = "plan")]
mod presets;
#[cfg(feature = "plan")]
mod recipe;
#[cfg(feature = "plan")]
mod schedule;
#[cfg(feature = "plan")]
mod sides;
#[cfg(feature = "plan")]
mod survey;

#[cfg(feature = "plan")]
pub use {
    context::{Context, FirstWeights},
    error::Error,
    layering::LossChanges,
    network::Network,
    plan::Plan,
    recipe::Recipe,
    schedule::{Length, MosaicStart, Schedule, Timetable},
};
