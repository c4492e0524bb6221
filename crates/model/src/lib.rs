//! YOLO networks as data: graph, weights, architectures and the model file.

mod activation;
mod graph;
mod op;

pub use activation::Activation;
pub use graph::{Graph, Node, NodeId, Norm, Output, Shape};
pub use op::{Conv, Op, Pool, Rearrangement};
