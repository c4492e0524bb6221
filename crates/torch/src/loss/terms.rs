//! A loss's value, term by term.

use tch::Tensor;

use crate::error::Result;

/// A loss's weighted terms, as scalars with gradients. [`Loss::term_names`](crate::Loss::term_names)
/// says which there are.
#[derive(Debug)]
pub struct Terms {
    names: &'static [&'static str],
    values: Vec<Tensor>,
}

impl Terms {
    pub(super) fn new(names: &'static [&'static str], values: Vec<Tensor>) -> Self {
        debug_assert_eq!(names.len(), values.len());
        Self { names, values }
    }

    /// Each term with its name, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Tensor)> {
        self.names.iter().copied().zip(&self.values)
    }

    /// The term called `name`, if this loss has one.
    pub fn get(&self, name: &str) -> Option<&Tensor> {
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// The terms in order, as `[terms]`.
    pub fn stacked(&self) -> Result<Tensor> {
        Ok(Tensor::f_stack(&self.values, 0)?)
    }

    /// Their sum: the scalar to minimise.
    pub fn total(&self) -> Result<Tensor> {
        Ok(self.stacked()?.f_sum(None)?)
    }
}
