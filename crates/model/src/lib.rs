#![doc = include_str!("../README.md")]

mod activation;
mod architecture;
mod builder;
mod classes;
mod error;
mod file;
mod graph;
mod initialize;
mod kind;
pub mod limits;
pub mod lineage;
mod model;
mod op;
mod parameter;
#[doc(hidden)]
pub mod raw;
mod rearrangement;
mod reheading;
mod shape;
mod spec;
mod tensor_file;
mod transfer;
mod unfold;
mod validate;
mod weights;

pub use activation::Activation;
pub use architecture::{Architecture, Pretrained};
pub use builder::Builder;
pub use classes::{COCO_CLASSES, numbered_classes, read_class_names};
pub use error::Error;
pub use file::Extras;
pub use graph::{Graph, Node, NodeId, Norm, Output};
pub use kind::ModelKind;
pub use model::Model;
pub use op::{Attention, Conv, Op, Pool};
pub use parameter::{Parameter, Role};
pub use rearrangement::Rearrangement;
pub use shape::Shape;
pub use spec::Spec;
pub use transfer::{Transfer, transfer};
pub use unfold::ChannelStatistics;
pub use weights::Weights;
