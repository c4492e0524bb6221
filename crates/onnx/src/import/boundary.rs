//! Where a file's network ends, and its decoding tail begins.

use std::collections::{HashMap, HashSet};

use crate::export::DECODING;
use crate::proto::{Graph, Node};

/// The nodes of the network, and the values that it hands to the tail.
pub(super) struct Boundary<'a> {
    /// The names of the raw predictions.
    pub(super) predictions: Vec<&'a str>,
    /// For each node, whether a prediction depends on it.
    pub(super) is_network: Vec<bool>,
}

impl<'a> Boundary<'a> {
    /// In gridsight's own export of so many heads, whose names say where they are. `None` if a
    /// tool has renamed them.
    pub(super) fn of_own(graph: &'a Graph, heads: usize) -> Option<Self> {
        let outputs: Vec<&str> = graph.output.iter().map(|output| output.name.as_str()).collect();
        let is_raw =
            outputs.iter().enumerate().all(|(index, name)| *name == format!("head{index}"));
        let predictions = if is_raw { outputs } else { decoded_values(graph) };
        (predictions.len() == heads).then(|| Self::before(graph, predictions))
    }

    /// In any other file, where the predictions are what the last convolutions give.
    pub(super) fn after_last_convolutions(graph: &'a Graph) -> Self {
        let convolutions = convolutions(graph);
        let inputs = convolutions.iter().filter_map(|node| node.input.first());
        let before = Self::before(graph, inputs.map(String::as_str).collect());
        let feeding = graph.node.iter().zip(before.is_network).filter(|(_, feeds)| *feeds);
        let inner: HashSet<&String> = feeding.flat_map(|(node, _)| &node.output).collect();

        let mut readers: HashMap<&str, Vec<&Node>> = HashMap::new();
        for node in graph.node.iter().filter(|node| node.op_type != "Shape") {
            for input in &node.input {
                readers.entry(input).or_default().push(node);
            }
        }
        // Some exporters leave a convolution's bias or batch norm as a node of its own.
        let with_bias = |value: &'a String| match readers.get(value.as_str()).map(Vec::as_slice) {
            Some([next]) if matches!(next.op_type.as_str(), "Add" | "BatchNormalization") => {
                next.output.first().unwrap_or(value).as_str()
            }
            _ => value.as_str(),
        };
        let last = convolutions.iter().filter_map(|node| node.output.first());
        Self::before(graph, last.filter(|value| !inner.contains(value)).map(with_bias).collect())
    }

    fn before(graph: &'a Graph, predictions: Vec<&'a str>) -> Self {
        let mut needed: HashSet<&str> = predictions.iter().copied().collect();
        let mut is_network = vec![false; graph.node.len()];
        for (index, node) in graph.node.iter().enumerate().rev() {
            if node.output.iter().any(|output| needed.contains(output.as_str())) {
                is_network[index] = true;
                needed.extend(node.input.iter().map(String::as_str).filter(|it| !it.is_empty()));
            }
        }
        Self { predictions, is_network }
    }
}

/// The convolutions with learnt weights: all but those that take the mean of a softmax's bins.
fn convolutions(graph: &Graph) -> Vec<&Node> {
    let mut probabilities = HashSet::new();
    let mut found = Vec::new();
    for node in &graph.node {
        let reads_bins = node.input.first().is_some_and(|input| probabilities.contains(input));
        match node.op_type.as_str() {
            "Softmax" => probabilities.extend(&node.output),
            "Reshape" | "Transpose" | "Cast" if reads_bins => probabilities.extend(&node.output),
            "Conv" | "ConvTranspose" if !reads_bins => found.push(node),
            _ => {}
        }
    }
    found
}

/// The layers' values that an export's decoding nodes read, in the order of its heads.
fn decoded_values(graph: &Graph) -> Vec<&str> {
    // A decoding node's name ends in a count, which survives a tool's reordering.
    let count = |node: &Node| -> Option<usize> {
        node.name.strip_prefix(DECODING)?.strip_prefix('/')?.rsplit('_').next()?.parse().ok()
    };
    let layers =
        graph.node.iter().filter(|node| count(node).is_none() && node.op_type != "Constant");
    let computed: HashSet<&String> = layers.flat_map(|node| &node.output).collect();
    let mut reads: Vec<(usize, &str)> = Vec::new();
    for node in &graph.node {
        if let (Some(count), Some(input)) = (count(node), node.input.first())
            && computed.contains(input)
        {
            reads.push((count, input));
        }
    }
    reads.sort_unstable();
    let mut values: Vec<&str> = reads.into_iter().map(|(_, value)| value).collect();
    values.dedup();
    values
}
