//! Starting one network from the weights of another.

use std::fmt;

use crate::{Error, Model, Spec, Weights};

/// The most layers that a sentence names one by one.
const MAX_LISTED: usize = 6;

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
///
/// This knows nothing of classes: to fine-tune a whole detector, use [`Model::reheaded`].
pub fn transfer(from: &Weights, into: &Spec, seed: u64) -> Result<(Model, Transfer), Error> {
    let mut weights = Weights::new();
    let mut report = Transfer::default();
    for layer in into.graph.parameters(into.input)?.chunk_by(|a, b| a.node == b.node) {
        let name = &into.graph.nodes()[layer[0].node].name;
        let found: Vec<_> = layer.iter().filter_map(|p| from.shared(name, p.role)).collect();
        let list = if found.is_empty() {
            &mut report.absent
        } else if !found.iter().map(|tensor| tensor.shape()).eq(layer.iter().map(|p| &p.shape)) {
            &mut report.reshaped
        } else {
            for (parameter, tensor) in layer.iter().zip(found) {
                weights.insert(name, parameter.role, tensor);
            }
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
                [first, .., last] if names.len() > MAX_LISTED => {
                    write!(f, "; {why}: {} layers from {first} to {last}", names.len())?;
                }
                _ => write!(f, "; {why}: {}", names.join(", "))?,
            }
        }
        Ok(())
    }
}
