//! Putting a file's nodes in an order in which they can run.

use std::collections::{BTreeSet, HashMap};

use crate::Error;
use crate::proto::Node;

/// `nodes` sorted topologically, and otherwise as they were. ONNX asks for that order, but the
/// usual converter to f16 appends its casts, and runtimes accept that.
pub(super) fn sorted(nodes: Vec<Node>) -> Result<Vec<Node>, Error> {
    let mut givers = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        for output in node.output.iter().filter(|name| !name.is_empty()) {
            if givers.insert(output, index).is_some() {
                return Err(node.error("one of its outputs is also another's"));
            }
        }
    }
    let mut readers = vec![Vec::new(); nodes.len()];
    let mut awaited = vec![0_usize; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        for &giver in node.input.iter().filter_map(|input| givers.get(input)) {
            readers[giver].push(index);
            awaited[index] += 1;
        }
    }

    let mut ready: BTreeSet<usize> = (0..nodes.len()).filter(|&it| awaited[it] == 0).collect();
    let mut left: Vec<Option<Node>> = nodes.into_iter().map(Some).collect();
    let mut sorted = Vec::new();
    while let Some(index) = ready.pop_first() {
        sorted.extend(left[index].take());
        for &reader in &readers[index] {
            awaited[reader] -= 1;
            if awaited[reader] == 0 {
                ready.insert(reader);
            }
        }
    }
    match left.iter().flatten().next() {
        Some(node) => Err(node.error("it depends on a cycle of nodes")),
        None => Ok(sorted),
    }
}
