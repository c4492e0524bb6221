//! The weights that a kernel is packed from, read out of the model one node at a time.

use gridsight_model::Model;
use ndarray::{Array1, Array2, s};

use super::layer::FilterSpec;
use crate::kernels::Filter;

/// Some filters, with batch norm folded in.
pub(super) struct Folded<'a> {
    pub(super) spec: &'a FilterSpec,
    /// A row for each value of `bias`.
    weights: Array2<f32>,
    bias: Array1<f32>,
}

impl<'a> Folded<'a> {
    pub(super) fn new(model: &Model, spec: &'a FilterSpec) -> Self {
        let mut folded = Self::whole_node(model, spec).select_filters().select_inputs();
        if let Some(first) = &spec.preceded_by {
            let before = Folded::new(model, first);
            folded.bias += &folded.weights.dot(&before.bias);
            folded.weights = folded.weights.dot(&before.weights).as_standard_layout().into_owned();
        }
        folded
    }

    /// The filters of a locally connected layer, one pixel's after another's.
    pub(super) fn local(model: &Model, spec: &'a FilterSpec) -> Self {
        let whole = Self::whole_node(model, spec);
        let outputs = spec.filters.len();
        let pixels = whole.bias.len() / outputs;
        // The model has biases as `[filter][pixel]`, but weights as `[pixel][filter]`.
        let by_pixel = |at| whole.bias[at % outputs * pixels + at / outputs];
        Self { bias: Array1::from_shape_fn(pixels * outputs, by_pixel), ..whole }
    }

    fn whole_node(model: &Model, spec: &'a FilterSpec) -> Self {
        let name = &model.graph().nodes()[spec.node].name;
        let (weights, bias) = model.folded_node(name).expect("a model has all its weights");
        let shape = (bias.len(), weights.len() / bias.len());
        let weights = weights.into_shape_clone(shape).expect("each bias has as many weights");
        Self { spec, weights, bias: bias.into_flat() }
    }

    /// Keeps the spec's filters, and gives each of them zeros for the groups that are not its own.
    fn select_filters(self) -> Self {
        let FilterSpec { filters, groups, .. } = self.spec;
        if *groups == 1 && filters.len() == self.bias.len() {
            return self;
        }
        let depth = self.weights.ncols();
        let mut weights = Array2::zeros((filters.len(), groups * depth));
        for (row, filter) in filters.clone().enumerate() {
            let start = row / (filters.len() / groups) * depth;
            weights.slice_mut(s![row, start..start + depth]).assign(&self.weights.row(filter));
        }
        Self { weights, bias: self.bias.slice(s![filters.clone()]).to_owned(), ..self }
    }

    /// Keeps the weights of the spec's part of each sum.
    fn select_inputs(mut self) -> Self {
        if let Some(inputs) = self.spec.partial.clone() {
            if inputs.start > 0 {
                self.bias.fill(0.0);
            }
            self.weights = self.weights.slice(s![.., inputs]).as_standard_layout().into_owned();
        }
        self
    }

    /// One filter, or one for each pixel of a locally connected layer.
    pub(super) fn filters(&self) -> Vec<Filter<'_>> {
        let FilterSpec { window, inputs, activation, .. } = *self.spec;
        let weights = self.weights.as_slice().expect("made in standard layout");
        let bias = self.bias.as_slice().expect("made in standard layout");
        let outputs = self.spec.filters.len();
        let each = weights.chunks(outputs * self.weights.ncols()).zip(bias.chunks(outputs));
        each.map(|(weights, bias)| Filter { window, inputs, weights, bias, activation }).collect()
    }

    pub(super) fn filter(&self) -> Filter<'_> {
        self.filters().swap_remove(0)
    }
}
