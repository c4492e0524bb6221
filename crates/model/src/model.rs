//! A network together with weights that fit it.

use std::collections::BTreeMap;

use gridsight_geometry::{ImageSize, ResizeMode};
use ndarray::ArrayD;

use crate::{Error, Graph, Node, Parameter, Role, Spec, Weights};

/// A [`Spec`] with exactly the tensors that it needs, all finite. A clone shares them.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    spec: Spec,
    weights: Weights,
    origin: BTreeMap<String, String>,
}

impl Model {
    /// Checks `weights` against `spec`, and drops any tensor that it has no use for.
    pub fn new(spec: Spec, weights: Weights) -> Result<Self, Error> {
        spec.validate()?;
        let mut needed = Weights::new();
        for Parameter { node, role, shape } in spec.graph.parameters(spec.input)? {
            let name = spec.graph.nodes()[node].name.clone();
            let Some(tensor) = weights.shared(&name, role) else {
                return Err(Error::MissingTensor { name, role });
            };
            if tensor.shape() != shape {
                let found = tensor.shape().into();
                return Err(Error::TensorShape { name, role, expected: shape, found });
            }
            // Published weights have variances a hair below zero, which epsilon makes up for.
            let least = match spec.graph.nodes()[node].norm {
                Some(norm) if role == Role::Variance => (-norm.epsilon).next_up(),
                _ => f32::MIN,
            };
            // No early exit, so that the loop runs on vectors.
            if !tensor.fold(true, |sound, &value| sound & (value >= least) & (value <= f32::MAX)) {
                return Err(Error::CorruptTensor { name, role });
            }
            needed.insert(&name, role, tensor);
        }
        Ok(Self { spec, weights: needed, origin: BTreeMap::new() })
    }

    /// `spec` with the untrained weights of [`Weights::seeded`].
    pub fn seeded(spec: Spec, seed: u64) -> Result<Self, Error> {
        spec.validate()?;
        let weights = Weights::seeded(&spec.graph, spec.input, seed)?;
        Ok(Self { spec, weights, origin: BTreeMap::new() })
    }

    /// All but the weights.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The layers and heads.
    pub fn graph(&self) -> &Graph {
        &self.spec.graph
    }

    /// The tensors.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// A name for each class id.
    pub fn classes(&self) -> &[String] {
        &self.spec.classes
    }

    /// The size that pictures are fitted to.
    pub fn input(&self) -> ImageSize {
        self.spec.input
    }

    /// Where these exact weights came from: what an importer recorded of their file, or a trainer
    /// of their run. The model file keeps it; a new model has none.
    pub fn origin(&self) -> &BTreeMap<String, String> {
        &self.origin
    }

    /// The model with this [origin](Self::origin).
    pub fn with_origin(self, origin: BTreeMap<String, String>) -> Self {
        Self { origin, ..self }
    }

    /// The same model, with pictures fitted to its input another way.
    pub fn with_resize(mut self, resize: ResizeMode) -> Self {
        self.spec.resize = resize;
        self
    }

    /// Gives up the spec and the weights, so that tensors can be taken without a copy.
    pub fn into_parts(self) -> (Spec, Weights) {
        (self.spec, self.weights)
    }

    /// The same model, sharing its weights, for another input size: see [`Spec::with_input`].
    pub fn with_input(&self, input: ImageSize) -> Result<Self, Error> {
        if input != self.input() && self.graph().has_fixed_input() {
            return Err(Error::FixedInput(self.input()));
        }
        Ok(Self { spec: self.spec.with_input(input)?, ..self.clone() })
    }

    /// The model for inference, with [`Graph::folded`] as its graph and batch norm folded into
    /// each weight and bias. This copies every kernel that has a norm; [`Self::folded_node`] needs
    /// less memory.
    pub fn folded(&self) -> Self {
        let mut weights = self.weights.clone();
        for node in self.graph().nodes().iter().filter(|node| node.norm.is_some()) {
            let (weight, bias) = fold(node, &mut weights).expect("checked by Model::new");
            weights.insert(&node.name, Role::Weight, weight);
            weights.insert(&node.name, Role::Bias, bias);
        }
        let spec = Spec { graph: self.graph().folded(), ..self.spec.clone() };
        Self { spec, weights, origin: self.origin.clone() }
    }

    /// A copy of the weight and bias that the node called `name` has in the folded model; `None`
    /// if it has no weights. With [`Graph::folded`], this folds a model one node at a time.
    pub fn folded_node(&self, name: &str) -> Option<(ArrayD<f32>, ArrayD<f32>)> {
        let node = self.graph().nodes().iter().find(|node| node.name == name)?;
        fold(node, &mut self.weights.of_node(name))
    }
}

/// Takes a node's tensors out of `weights` and gives its weight and bias, computed in f64.
fn fold(node: &Node, weights: &mut Weights) -> Option<(ArrayD<f32>, ArrayD<f32>)> {
    let mut take = |role| weights.remove(&node.name, role);
    let mut weight = take(Role::Weight)?;
    let Some(norm) = node.norm else { return Some((weight, take(Role::Bias)?)) };
    let scale = take(Role::Scale)?;
    let mut bias = take(Role::Shift)?;
    let mean = take(Role::Mean)?;
    let variance = take(Role::Variance)?;
    for (channel, mut filter) in weight.outer_iter_mut().enumerate() {
        let at = |tensor: &ArrayD<f32>| f64::from(tensor[channel]);
        let gain = at(&scale) / (at(&variance) + f64::from(norm.epsilon)).sqrt();
        filter.mapv_inplace(|value| (f64::from(value) * gain) as f32);
        bias[channel] = (at(&bias) - gain * at(&mean)) as f32;
    }
    Some((weight, bias))
}
