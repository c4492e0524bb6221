//! One score, which may be undefined.

use std::fmt;

/// A named score, displayed as its value to three places.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Figure {
    /// Its usual name, such as `AP50`.
    pub name: &'static str,
    /// From 0 to 1; `None` where there was nothing to find.
    pub value: Option<f64>,
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.value.map_or("-".into(), |value| format!("{value:.3}")))
    }
}

/// The mean of `values`; `None` if there are none.
pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0_usize), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / count as f64)
}
