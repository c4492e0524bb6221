//! The same network for other classes, anchors or another input size.

use std::collections::HashMap;

use gridsight_encoding::{Field, Head, Layout, Slot};
use gridsight_geometry::{ImageSize, Size};
use ndarray::{ArrayD, Axis};

use crate::{Error, Graph, Model, NodeId, Op, Output, Spec};

impl Spec {
    /// The distinct anchors of all heads, smallest first. Empty if no head has anchors.
    pub fn anchors(&self) -> Vec<Size> {
        let heads = self.graph.outputs().iter().map(|output| &output.head);
        let mut anchors = by_area(heads.flat_map(|head| head.anchors()).copied().collect());
        anchors.dedup();
        anchors
    }

    /// How many anchors [`Self::reheaded`] takes: one for each box of a cell of each anchored head.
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
        let mut nodes = self.graph.nodes().to_vec();
        let mut outputs = self.graph.outputs().to_vec();
        if let Some(anchors) = anchors {
            let expected = self.anchor_count();
            if anchors.len() != expected {
                return Err(Error::AnchorCount { expected, found: anchors.len() });
            }
            deal(anchors, &mut outputs, &self.graph.strides());
        }
        for output in &mut outputs {
            if output.head.classes == classes.len() {
                continue;
            }
            let layer = self.graph.class_layer(output)?;
            output.head.classes = classes.len();
            if let Some(width) = width_of(&mut nodes[layer.node].op) {
                *width = if layer.is_whole_head { output.head.channels() } else { classes.len() };
            }
        }
        let spec = Self { graph: Graph::new(nodes, outputs)?, classes, input, ..*self };
        spec.validate()?;
        Ok(spec)
    }

    /// For each of `classes`, the id of this network's class of that name, if it has one.
    ///
    /// A name that has no exact match may match in another letter case. If this network's classes
    /// are only numbered, are as many and match none, they go by position.
    pub fn class_ids_of(&self, classes: &[String]) -> Vec<Option<usize>> {
        let loose = |name: &str| name.trim().to_lowercase();
        // Reversed, so that the first of two equal names wins.
        let known = self.classes.iter().enumerate().rev();
        let exact_ids: HashMap<_, _> = known.clone().map(|(id, name)| (name, id)).collect();
        let loose_ids: HashMap<_, _> = known.map(|(id, name)| (loose(name), id)).collect();
        let id_of = |name: &String| exact_ids.get(name).or(loose_ids.get(&loose(name))).copied();
        let ids: Vec<_> = classes.iter().map(id_of).collect();

        let is_unnamed = self.classes.iter().enumerate().all(|(id, name)| *name == id.to_string());
        let by_position = is_unnamed && classes.len() == self.classes.len();
        if classes == self.classes || (by_position && ids.iter().all(Option::is_none)) {
            return (0..classes.len()).map(Some).collect();
        }
        ids
    }
}

impl Model {
    /// The model for fine-tuning on `classes`, with the network of [`Spec::reheaded`].
    ///
    /// It predicts the same boxes and objectness. Each class that it knows
    /// [by name](Spec::class_ids_of) keeps its weights, and a new class starts from the mean of
    /// all the old ones. The result has no origin, and no [rounded
    /// constants](gridsight_encoding::RoundedConstants), since training assumes the exact ones.
    pub fn reheaded(
        &self,
        classes: Vec<String>,
        input: ImageSize,
        anchors: Option<&[Size]>,
    ) -> Result<Self, Error> {
        let old_ids = self.spec().class_ids_of(&classes);
        let mut spec = self.with_input(input)?.spec().reheaded(classes, input, anchors)?;
        spec.graph = with_exact_constants(&spec.graph)?;
        let mut weights = self.weights().clone();
        if old_ids.iter().copied().eq((0..self.classes().len()).map(Some)) {
            return Self::new(spec, weights);
        }
        for (old, new) in self.graph().outputs().iter().zip(spec.graph.outputs()) {
            let layer = self.graph().class_layer(old)?;
            let node = &self.graph().nodes()[layer.node];
            let sources = layer.sources(&old.head, &new.head, &old_ids);
            for (_, role, tensor) in self.weights().of_node(&node.name).iter() {
                weights.insert(&node.name, role, mean_rows(tensor, &sources));
            }
        }
        Self::new(spec, weights)
    }
}

fn with_exact_constants(graph: &Graph) -> Result<Graph, Error> {
    let mut outputs = graph.outputs().to_vec();
    for output in &mut outputs {
        if let Layout::AnchorFree { rounded, .. } = &mut output.head.layout {
            *rounded = None;
        }
    }
    Graph::new(graph.nodes().into(), outputs)
}

/// The layer whose rows of weights give a head's class outputs.
struct ClassLayer {
    node: NodeId,
    /// Whether it gives all of the head's channels, rather than one for each class.
    is_whole_head: bool,
}

impl Graph {
    fn class_layer(&self, output: &Output) -> Result<ClassLayer, Error> {
        let layers = self.head_layers(output);
        let node = match output.head.layout {
            Layout::Cellwise { .. } => layers[0],
            Layout::Anchored { .. } | Layout::AnchorFree { .. } => layers[layers.len() - 1],
        };
        let is_whole_head = layers == [output.node];
        let expected = if is_whole_head { output.head.channels() } else { output.head.classes };
        let mut op = self.nodes()[node].op;
        if width_of(&mut op).is_none_or(|width| *width != expected) {
            let problem = "has no weights to resize for new classes";
            return Err(Error::layer(&self.nodes()[node].name, problem));
        }
        Ok(ClassLayer { node, is_whole_head })
    }
}

impl ClassLayer {
    /// What each row of the layer predicts.
    fn rows(&self, head: &Head) -> Vec<(Slot, Field)> {
        if self.is_whole_head {
            return head.channel_fields();
        }
        let slot = Slot { anchor: 0, row: 0, col: 0 };
        (0..head.classes).map(|id| (slot, Field::Class(id))).collect()
    }

    /// For each row of the `new` head's layer, the rows of the `old` one's that it is the mean of.
    fn sources(&self, old: &Head, new: &Head, old_ids: &[Option<usize>]) -> Vec<Vec<usize>> {
        let old_rows: HashMap<_, _> = self.rows(old).into_iter().zip(0..).collect();
        let sources_of = |(slot, field): (Slot, Field)| {
            let row_of = |field: Field| old_rows[&(slot, field)];
            match field {
                Field::Box(_) | Field::Objectness => vec![row_of(field)],
                Field::Class(id) => match old_ids[id] {
                    Some(old_id) => vec![row_of(Field::Class(old_id))],
                    None => (0..old.classes).map(|id| row_of(Field::Class(id))).collect(),
                },
            }
        };
        self.rows(new).into_iter().map(sources_of).collect()
    }
}

/// The number of output channels of an op that has one row of weights for each.
fn width_of(op: &mut Op) -> Option<&mut usize> {
    match op {
        Op::Conv(conv) if conv.groups == 1 => Some(&mut conv.filters),
        Op::Dense { outputs } => Some(outputs),
        _ => None,
    }
}

/// A tensor each of whose rows is the mean of some rows of `tensor`.
fn mean_rows(tensor: &ArrayD<f32>, sources: &[Vec<usize>]) -> ArrayD<f32> {
    let mut shape = tensor.shape().to_vec();
    shape[0] = sources.len();
    let mut result = ArrayD::zeros(shape);
    for (mut row, sources) in result.outer_iter_mut().zip(sources) {
        for &source in sources {
            row.scaled_add(1.0 / sources.len() as f32, &tensor.index_axis(Axis(0), source));
        }
    }
    result
}

fn by_area(mut anchors: Vec<Size>) -> Vec<Size> {
    anchors.sort_by(|a, b| a.area().total_cmp(&b.area()).then(a.width.total_cmp(&b.width)));
    anchors
}

/// Replaces the heads' anchors, from the finest grid to the coarsest.
fn deal(anchors: &[Size], outputs: &mut [Output], strides: &[[u32; 2]]) {
    let mut outputs: Vec<&mut Output> = outputs.iter_mut().collect();
    outputs.sort_by_key(|output| strides[output.node]);
    let places = outputs.into_iter().flat_map(|output| match &mut output.head.layout {
        Layout::Anchored { anchors } => anchors.as_mut_slice(),
        Layout::AnchorFree { .. } | Layout::Cellwise { .. } => &mut [],
    });
    for (place, anchor) in places.zip(by_area(anchors.into())) {
        *place = anchor;
    }
}
