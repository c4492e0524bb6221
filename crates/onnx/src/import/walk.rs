//! One pass over a file's nodes: the network becomes layers, and the tail runs on probes.

use std::collections::{HashMap, HashSet};

use gridsight_model::NodeId;
use ndarray::{Array3, Axis};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::boundary::Boundary;
use super::draft::Draft;
use super::evaluate::{Call, Context};
use super::network::{Step, Value};
use super::node::Problem;
use super::tensor::{Array, Tensor};
use crate::Error;
use crate::proto::{self, Graph, Node};

/// A layer that gives raw predictions, and the random numbers that stood in for them.
pub(super) struct Prediction<'a> {
    pub(super) layer: NodeId,
    /// `[channels, rows, cols]`.
    pub(super) probe: Array3<f32>,
    /// The node to blame if it fits no head.
    pub(super) node: &'a Node,
}

/// What a file's tail makes of the probes.
pub(super) struct Tail<'a> {
    /// In the boundary's order.
    pub(super) predictions: Vec<Prediction<'a>>,
    /// The file's outputs, or where it goes on to select boxes, what it selects from.
    pub(super) results: Vec<Array<f32>>,
    /// Why the first of the tail's nodes that could not be run was not.
    pub(super) obstacle: Option<Error>,
}

/// The values that later nodes still read.
struct Scope<'a> {
    stored: HashMap<&'a str, &'a proto::Tensor>,
    values: HashMap<&'a str, Value>,
    reads_left: HashMap<&'a str, usize>,
}

impl<'a> Scope<'a> {
    fn new(graph: &'a Graph) -> Self {
        let mut reads_left = HashMap::new();
        let outputs = graph.output.iter().map(|output| &output.name);
        for name in graph.node.iter().flat_map(|node| &node.input).chain(outputs) {
            *reads_left.entry(name.as_str()).or_default() += 1;
        }
        let stored = graph.initializer.iter().map(|it| (it.name.as_str(), it)).collect();
        Self { stored, values: HashMap::new(), reads_left }
    }

    /// The value called `name`, which is forgotten once nothing else reads it.
    fn read(&mut self, name: &'a str, context: &Context) -> Result<Value, Problem> {
        let value = match (self.values.remove(name), self.stored.get(name)) {
            (Some(value), _) => value,
            (None, Some(stored)) => Value::Constant(Tensor::decode(stored, &context.budget)?),
            (None, None) => {
                return Err(format!("its input {name:?} is not computed from the picture"));
            }
        };
        let left = self.reads_left.entry(name).or_default();
        *left = left.saturating_sub(1);
        if *left > 0 {
            self.values.insert(name, value.clone());
        }
        Ok(value)
    }

    /// All of a node's inputs; `None` for those that it leaves out.
    fn read_inputs(
        &mut self,
        node: &'a Node,
        context: &Context,
    ) -> Result<Vec<Option<Value>>, Problem> {
        let mut inputs = Vec::new();
        for name in &node.input {
            inputs.push(if name.is_empty() { None } else { Some(self.read(name, context)?) });
        }
        Ok(inputs)
    }
}

/// Adds the network of `graph`, whose picture is called `input`, to `draft`, and runs its tail.
pub(super) fn walk<'a>(
    graph: &'a Graph,
    input: &'a str,
    boundary: &Boundary<'a>,
    context: &Context,
    draft: &mut Draft,
) -> Result<Tail<'a>, Error> {
    let mut scope = Scope::new(graph);
    scope.values.insert(input, Value::of_layer(draft, Draft::INPUT));
    // PaddlePaddle's tails divide their boxes by the factor that the picture was resized with.
    scope.values.insert("scale_factor", Value::Constant(Tensor::Floats(Array::ones(vec![1, 2]))));
    let (network, tail): (Vec<_>, Vec<_>) =
        graph.node.iter().zip(&boundary.is_network).partition(|(_, is_network)| **is_network);
    let wanted: HashSet<&str> = boundary.predictions.iter().copied().collect();
    let mut givers = HashMap::new();
    for (node, _) in network {
        let inputs = scope.read_inputs(node, context);
        let outputs = inputs.and_then(|inputs| run(node, &inputs, context, Some(draft)));
        for (name, value) in node.output.iter().zip(outputs.map_err(|it| node.error(it))?) {
            if wanted.contains(name.as_str()) {
                givers.insert(name.as_str(), (node, value.clone()));
            }
            scope.values.insert(name, value);
        }
    }

    let mut predictions = Vec::new();
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for &name in &boundary.predictions {
        let missing = || Error::Malformed(format!("no node gives {name:?}"));
        let (node, value) = givers.get(name).ok_or_else(missing)?;
        let layer = value.to_layer(draft, &context.budget).map_err(|it| node.error(it))?;
        let shape = draft.shape(layer);
        let sides = [shape.channels, shape.rows, shape.cols];
        // The probe is held twice: here, and by the tail.
        context.budget.spend::<[f32; 2]>(&sides).map_err(|it| node.error(it))?;
        let probe = Array3::from_shape_simple_fn(sides, || 4.0 * random.random::<f32>() - 2.0);
        let batch = probe.view().insert_axis(Axis(0)).into_dyn().to_shared();
        scope.values.insert(name, Value::Constant(Tensor::Floats(batch)));
        predictions.push(Prediction { layer, probe, node });
    }
    run_tail(graph, tail.into_iter().map(|(node, _)| node), scope, predictions, context)
}

/// Runs all of the tail's `nodes` that can be run, in a `scope` that holds the probes.
fn run_tail<'a>(
    graph: &'a Graph,
    nodes: impl Iterator<Item = &'a Node>,
    mut scope: Scope<'a>,
    predictions: Vec<Prediction<'a>>,
    context: &Context,
) -> Result<Tail<'a>, Error> {
    let mut tail = Tail { predictions, results: Vec::new(), obstacle: None };
    let selected = selected_values(graph);
    for node in nodes {
        // An input is missing after a node that could not be run, and so this one cannot either.
        let inputs: Vec<_> = node.input.iter().map(|name| scope.read(name, context).ok()).collect();
        // TopK may read all scores as one long row, so they are kept as they were before that.
        if matches!(node.op_type.as_str(), "Reshape" | "Flatten")
            && node.output.iter().any(|output| selected.contains(output))
            && let Some(Some(input)) = inputs.first()
        {
            tail.results.extend(floats(input));
        }
        match run(node, &inputs, context, None) {
            Ok(outputs) => scope.values.extend(node.output.iter().map(String::as_str).zip(outputs)),
            Err(problem) => {
                tail.obstacle.get_or_insert_with(|| node.error(problem));
                tail.results.extend(inputs.iter().flatten().filter_map(floats));
            }
        }
    }
    for output in &graph.output {
        tail.results.extend(scope.read(&output.name, context).ok().as_ref().and_then(floats));
    }
    // Each result is copied and searched, and one value may be the input of many nodes.
    for result in &tail.results {
        context.budget.spend::<f32>(result.shape()).map_err(Error::Unsupported)?;
    }
    Ok(tail)
}

/// The values that a TopK reads, as they are or cast.
fn selected_values(graph: &Graph) -> HashSet<&String> {
    let mut selected = HashSet::new();
    for node in graph.node.iter().rev() {
        let is_selected = node.output.iter().any(|output| selected.contains(output));
        if node.op_type == "TopK" || (node.op_type == "Cast" && is_selected) {
            selected.extend(node.input.first());
        }
    }
    selected
}

fn floats(value: &Value) -> Option<Array<f32>> {
    match value {
        Value::Constant(Tensor::Floats(values)) => Some(values.clone()),
        _ => None,
    }
}

/// A node's outputs. Without a `draft`, it may read nothing of the network but shapes.
fn run(
    node: &Node,
    values: &[Option<Value>],
    context: &Context,
    draft: Option<&mut Draft>,
) -> Result<Vec<Value>, Problem> {
    let constant = |value: &Option<Value>| match value {
        Some(Value::Constant(tensor)) => Some(tensor.clone()),
        _ => None,
    };
    let inputs: Vec<_> = values.iter().map(constant).collect();
    let call = Call { node, inputs: &inputs, context };
    let is_constant = values.iter().flatten().all(|value| matches!(value, Value::Constant(_)));
    match (values, draft) {
        ([Some(value)], _) if node.op_type == "Shape" => {
            Ok(vec![Value::Constant(call.shape_of(value.shape()))])
        }
        (_, Some(draft)) if !is_constant => Step { call, values, draft }.translate(),
        _ => Ok(call.evaluate()?.into_iter().map(Value::Constant).collect()),
    }
}
