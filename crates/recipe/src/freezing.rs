//! Which of a network's layers do not learn.

use gridsight_model::{Shape, Spec};

/// What stays as it is in training.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Freezing {
    /// How many of the graph's first nodes do not learn. They run as fast as in inference.
    pub nodes: usize,
    /// Whether batch norm keeps to its stored statistics. Its scales and shifts still learn.
    pub statistics: bool,
}

impl Freezing {
    /// Freezes the backbone of `spec` down to `stride`, or none of it for 0. The last layer with
    /// weights always learns.
    pub fn to_stride(spec: &Spec, stride: u32) -> Result<Self, gridsight_model::Error> {
        let least_rows = match stride {
            0 => usize::MAX,
            _ => (spec.input.height / stride) as usize,
        };
        // A pooled side branch, such as squeeze-and-excitation, has one row whatever its stage.
        let is_early = |shape: &Shape| shape.rows >= least_rows || shape.rows * shape.cols == 1;
        let shapes = spec.graph.shapes(spec.input)?;
        let in_backbone = spec.graph.backbone();
        // Node 0 is the input.
        let first_to_learn = (1..shapes.len())
            .find(|&node| !(in_backbone[node] && is_early(&shapes[node])))
            .unwrap_or(shapes.len());
        // A network without branches is all backbone.
        let last_with_weights = spec.graph.parameters(spec.input)?.last().map_or(0, |it| it.node);
        Ok(Self { nodes: first_to_learn.min(last_with_weights), statistics: false })
    }
}
