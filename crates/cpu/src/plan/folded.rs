//! The weights that a kernel is packed from, read out of the model one node at a time.

use gridsight_model::Model;
use ndarray::{Array1, Array2, s};

use super::layer::Weighted;
use crate::kernels::Filter;

/// Some filters, with batch norm folded in.
pub(super) struct Folded<'a> {
    pub(super) source: &'a Weighted,
    /// A row for each value of `bias`.
    weights: Array2<f32>,
    bias: Array1<f32>,
}

impl<'a> Folded<'a> {
    pub(super) fn new(model: &Model, source: &'a Weighted) -> Self {
        let mut folded = Self::whole_node(model, source).select_filters();
        if let Some(prelude) = &source.prelude {
            let before = Folded::new(model, prelude);
            folded.bias += &folded.weights.dot(&before.bias);
            folded.weights = folded.weights.dot(&before.weights).as_standard_layout().into_owned();
        }
        folded
    }

    /// The filters of a locally connected layer, one pixel's after another's.
    pub(super) fn local(model: &Model, source: &'a Weighted) -> Self {
        let whole = Self::whole_node(model, source);
        let (outputs, values) = (source.filters.len(), whole.bias.len());
        let by_pixel = |at| whole.bias[at % outputs * (values / outputs) + at / outputs];
        Self { bias: Array1::from_shape_fn(values, by_pixel), ..whole }
    }

    fn whole_node(model: &Model, source: &'a Weighted) -> Self {
        let name = &model.graph().nodes()[source.node].name;
        let (weights, bias) = model.folded_node(name).expect("a model has all its weights");
        let shape = (bias.len(), weights.len() / bias.len());
        let weights = weights.into_shape_clone(shape).expect("each bias has as many weights");
        Self { source, weights, bias: bias.into_flat() }
    }

    /// Keeps the source's filters, and gives each of them zeros for the groups that are not its own.
    fn select_filters(self) -> Self {
        let Weighted { filters, groups, .. } = self.source;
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

    /// One filter, or one for each pixel of a locally connected layer.
    pub(super) fn filters(&self) -> Vec<Filter<'_>> {
        let Weighted { window, inputs, activation, .. } = *self.source;
        let [weights, bias] = [self.weights.as_slice(), self.bias.as_slice()]
            .map(|values| values.expect("made in standard layout"));
        let outputs = self.source.filters.len();
        let each = weights.chunks(outputs * self.weights.ncols()).zip(bias.chunks(outputs));
        each.map(|(weights, bias)| Filter { window, inputs, weights, bias, activation }).collect()
    }

    pub(super) fn filter(&self) -> Filter<'_> {
        self.filters().swap_remove(0)
    }
}
