//! Starting one network from the weights of another.

use std::fmt;

use gridsight_encoding::Layout;
use gridsight_geometry::{ImageSize, Size};

use crate::{Error, Graph, Model, Op, Output, Spec, Weights};

/// What [`transfer`] did with each layer that has weights. Displayed as one sentence.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Transfer {
    /// Layers that took their weights from the source.
    pub kept: Vec<String>,
    /// Layers that start afresh because the source's are of another shape.
    pub reshaped: Vec<String>,
    /// Layers that start afresh because the source has none of their name.
    pub absent: Vec<String>,
}

/// A model of `into` in which each layer has its tensors in `from` if all of them fit, by name
/// and shape, and else those of [`Weights::seeded`]. Kept tensors are shared, not copied.
pub fn transfer(from: &Weights, into: &Spec, seed: u64) -> Result<(Model, Transfer), Error> {
    let (mut weights, mut report) = (Weights::new(), Transfer::default());
    for layer in into.graph.parameters(into.input)?.chunk_by(|a, b| a.node == b.node) {
        let name = &into.graph.nodes()[layer[0].node].name;
        let found: Vec<_> = layer.iter().filter_map(|p| from.shared(name, p.role)).collect();
        let list = if found.is_empty() {
            &mut report.absent
        } else if !found.iter().map(|tensor| tensor.shape()).eq(layer.iter().map(|p| &p.shape)) {
            &mut report.reshaped
        } else {
            layer.iter().zip(found).for_each(|(p, tensor)| weights.insert(name, p.role, tensor));
            &mut report.kept
        };
        list.push(name.clone());
    }
    weights.seed_missing(&into.graph, into.input, seed)?;
    Ok((Model::new(into.clone(), weights)?, report))
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.kept.len() + self.reshaped.len() + self.absent.len();
        write!(f, "kept the weights of {} of {all} layers", self.kept.len())?;
        for (names, why) in
            [(&self.reshaped, "of another shape"), (&self.absent, "not in the source")]
        {
            match &names[..] {
                [] => {}
                [first, _, _, _, _, _, .., last] => {
                    write!(f, "; {why}: {} layers from {first} to {last}", names.len())?;
                }
                _ => write!(f, "; {why}: {}", names.join(", "))?,
            }
        }
        Ok(())
    }
}

impl Spec {
    /// The distinct anchors of all heads, smallest first. Empty for a YOLOv1 head.
    pub fn anchors(&self) -> Vec<Size> {
        let heads = self.graph.outputs().iter().map(|output| &output.head);
        let mut anchors = by_area(heads.flat_map(|head| head.anchors()).copied().collect());
        anchors.dedup();
        anchors
    }

    /// How many anchors [`Self::reheaded`] takes: one for each box of a cell of each head.
    pub fn anchor_count(&self) -> usize {
        self.graph.outputs().iter().map(|output| output.head.anchors().len()).sum()
    }

    /// The same network for other classes and another input size, with its last layers resized.
    ///
    /// `anchors`, in any order, are dealt out by area, the smallest to the finest grid. With
    /// `None` the heads keep theirs.
    pub fn reheaded(
        &self,
        classes: Vec<String>,
        input: ImageSize,
        anchors: Option<&[Size]>,
    ) -> Result<Self, Error> {
        if input != self.input {
            self.graph.check_stride(input)?;
        }
        let (mut nodes, mut outputs) = (self.graph.nodes().to_vec(), self.graph.outputs().to_vec());
        if let Some(anchors) = anchors {
            let (expected, found) = (self.anchor_count(), anchors.len());
            if expected != found {
                return Err(Error::AnchorCount { expected, found });
            }
            deal(anchors, &mut outputs, &self.graph.strides());
        }
        for Output { node, head } in outputs.iter_mut().filter(|o| o.head.classes != classes.len())
        {
            head.classes = classes.len();
            // Where several layers share the prediction, the first gives each cell's classes.
            let first = self.graph.predictors(*node)[0];
            let channels = if first == *node { head.channels() } else { head.classes };
            let node = &mut nodes[first];
            match &mut node.op {
                Op::Conv(conv) => conv.filters = channels,
                Op::Dense { outputs: width } | Op::Local { filters: width, .. } => {
                    *width = channels;
                }
                Op::Input { .. }
                | Op::MaxPool(_)
                | Op::GlobalMean
                | Op::Upsample { .. }
                | Op::Concat
                | Op::Slice { .. }
                | Op::Add
                | Op::Multiply
                | Op::Scale { .. }
                | Op::Rearrange { .. }
                | Op::Dropout { .. } => {
                    return Err(Error::layer(
                        &node.name,
                        "has no weights to resize for new classes",
                    ));
                }
            }
        }
        let spec = Self { graph: Graph::new(nodes, outputs)?, classes, input, ..*self };
        spec.validate()?;
        Ok(spec)
    }
}

fn by_area(mut anchors: Vec<Size>) -> Vec<Size> {
    anchors.sort_by(|a, b| a.area().total_cmp(&b.area()).then(a.width.total_cmp(&b.width)));
    anchors
}

/// Replaces the heads' anchors, from the finest grid to the coarsest.
fn deal(anchors: &[Size], outputs: &mut [Output], strides: &[[u32; 2]]) {
    let mut outputs: Vec<&mut Output> = outputs.iter_mut().collect();
    outputs.sort_by_key(|output| strides[output.node]);
    let slots = outputs.into_iter().flat_map(|output| match &mut output.head.layout {
        Layout::Anchored { anchors } => anchors.as_mut_slice(),
        Layout::Cellwise { .. } => &mut [],
    });
    slots.zip(by_area(anchors.into())).for_each(|(slot, anchor)| *slot = anchor);
}
