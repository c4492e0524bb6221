//! Tensors by the name of their node.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use ndarray::ArrayD;

use crate::Role;

/// A network's tensors, each in standard layout. A clone shares their memory.
#[derive(Clone, Default, PartialEq)]
pub struct Weights {
    nodes: BTreeMap<String, BTreeMap<Role, Arc<ArrayD<f32>>>>,
}

impl Weights {
    /// No tensors.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tensor that plays `role` in the node called `node`.
    pub fn get(&self, node: &str, role: Role) -> Option<&ArrayD<f32>> {
        self.nodes.get(node)?.get(&role).map(Arc::as_ref)
    }

    /// The same tensor, for keeping without a copy.
    pub fn shared(&self, node: &str, role: Role) -> Option<Arc<ArrayD<f32>>> {
        self.nodes.get(node)?.get(&role).cloned()
    }

    /// Adds or replaces a tensor, owned or shared. One in another layout is copied.
    pub fn insert(&mut self, node: &str, role: Role, tensor: impl Into<Arc<ArrayD<f32>>>) {
        let mut tensor = tensor.into();
        if !tensor.is_standard_layout() {
            tensor = Arc::new(tensor.as_standard_layout().into_owned());
        }
        self.nodes.entry(node.into()).or_default().insert(role, tensor);
    }

    /// Takes a tensor out. It is copied only if a clone still shares it.
    pub fn remove(&mut self, node: &str, role: Role) -> Option<ArrayD<f32>> {
        let tensors = self.nodes.get_mut(node)?;
        let tensor = tensors.remove(&role)?;
        if tensors.is_empty() {
            self.nodes.remove(node);
        }
        Some(Arc::unwrap_or_clone(tensor))
    }

    /// One node's tensors, shared.
    pub(crate) fn of_node(&self, node: &str) -> Self {
        let tensors = self.nodes.get(node).map(|tensors| (node.into(), tensors.clone()));
        Self { nodes: tensors.into_iter().collect() }
    }

    /// Every tensor with its node's name, in order of name and then of role.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Role, &ArrayD<f32>)> {
        self.nodes.iter().flat_map(|(node, tensors)| {
            tensors.iter().map(move |(&role, tensor)| (node.as_str(), role, tensor.as_ref()))
        })
    }
}

impl fmt::Debug for Weights {
    /// Shapes only: the values run to millions.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shapes = self.iter().map(|(node, role, tensor)| ((node, role), tensor.shape()));
        f.debug_map().entries(shapes).finish()
    }
}
