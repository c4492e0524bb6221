//! Reading a node's attributes, and blaming it.

use crate::Error;
use crate::proto::{Attribute, Node};

/// What is wrong with a node, as the end of a sentence that names it.
pub(super) type Problem = String;

pub(super) fn require(holds: bool, problem: &str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(problem.into()) }
}

/// The index of `axis` among `rank` axes. Negative ones count from the last.
pub(super) fn axis_index(axis: i64, rank: usize) -> Result<usize, Problem> {
    let index = if axis < 0 { axis.saturating_add(rank as i64) } else { axis };
    let index = usize::try_from(index).ok().filter(|&index| index < rank);
    index.ok_or_else(|| format!("{axis} is out of range for {rank}"))
}

/// `values`, none of which may be negative.
pub(super) fn lengths(values: &[i64]) -> Result<Vec<usize>, Problem> {
    let length = |&value: &i64| usize::try_from(value).map_err(|_| format!("{value} is no length"));
    values.iter().map(length).collect()
}

impl Node {
    /// Its name, or without one its first output's.
    pub(super) fn label(&self) -> &str {
        match self.output.first() {
            Some(output) if self.name.is_empty() => output,
            _ => &self.name,
        }
    }

    pub(super) fn error(&self, problem: impl Into<Problem>) -> Error {
        let short = |text: &str| text.chars().take(100).collect::<String>();
        let operator = short(&self.op_type).escape_debug().to_string();
        Error::Node { node: short(self.label()), operator, problem: problem.into() }
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attribute.iter().find(|attribute| attribute.name == name)
    }

    pub(super) fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |attribute| attribute.int.unwrap_or(0))
    }

    pub(super) fn float(&self, name: &str, default: f32) -> f32 {
        self.attribute(name).map_or(default, |attribute| attribute.float.unwrap_or(0.0))
    }

    pub(super) fn ints(&self, name: &str) -> Option<&[i64]> {
        Some(&self.attribute(name)?.ints)
    }

    pub(super) fn text<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        let bytes = self.attribute(name).and_then(|attribute| attribute.text.as_deref());
        bytes.map_or(default, |bytes| str::from_utf8(bytes).unwrap_or_default())
    }
}
