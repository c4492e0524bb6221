//! The extent of the values that each op gives.

use std::fmt;

use gridsight_geometry::ImageSize;
use serde::{Deserialize, Serialize};

use crate::{Conv, Error, Node, Op, Pool, limits, validate};

/// The extent of one image's values at a node. Displayed as `channels×rows×cols`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// Feature channels.
    pub channels: usize,
    /// Height.
    pub rows: usize,
    /// Width.
    pub cols: usize,
}

impl Shape {
    /// `channels` planes of `rows` × `cols`.
    pub const fn new(channels: usize, rows: usize, cols: usize) -> Self {
        Self { channels, rows, cols }
    }

    /// The shape of an RGB input, if its size is within the limit.
    pub fn of_input(input: ImageSize) -> Result<Self, Error> {
        if [input.width, input.height].iter().any(|side| !(1..=limits::INPUT_SIDE).contains(side)) {
            return Err(Error::InputSize(input));
        }
        Ok(Self::new(3, input.height as usize, input.width as usize))
    }

    /// Channels × rows × columns. Saturates rather than overflows.
    pub fn values(self) -> usize {
        self.channels.saturating_mul(self.rows).saturating_mul(self.cols)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}×{}×{}", self.channels, self.rows, self.cols))
    }
}

impl Node {
    /// The shape that this node gives when the nodes that it reads have the shapes `inputs`.
    /// Fails if the node is invalid, they do not fit it, or a [limit](limits) is passed.
    pub fn shape(&self, inputs: &[Shape]) -> Result<Shape, Error> {
        let is_sane = |shape: &Shape| {
            shape.channels <= limits::CHANNELS
                && (1..=limits::NODE_VALUES).contains(&shape.values())
        };
        let checked = || {
            validate::node(self)?;
            if inputs.is_empty() || inputs.len() != self.inputs.len() || !inputs.iter().all(is_sane)
            {
                return Err("needs one valid shape for each input".into());
            }
            let shape = output(&self.op, inputs)?;
            if !is_sane(&shape) {
                let limit =
                    format!("{} channels and {} values", limits::CHANNELS, limits::NODE_VALUES);
                return Err(format!("would give {shape}, over the limit of {limit}"));
            }
            Ok(shape)
        };
        checked().map_err(|problem: String| Error::layer(&self.name, problem))
    }
}

fn output(op: &Op, inputs: &[Shape]) -> Result<Shape, String> {
    let input = inputs[0];
    // `padding` is the total along an axis, and `reach` the distance that one window spans.
    let slide = |channels, reach: usize, stride: [usize; 2], padding: usize| {
        let count = |side: usize, stride| Some((side + padding).checked_sub(reach)? / stride + 1);
        match (count(input.rows, stride[0]), count(input.cols, stride[1])) {
            (Some(rows), Some(cols)) => Ok(Shape { channels, rows, cols }),
            _ => Err(format!("its window of {reach} is larger than its input of {input}")),
        }
    };
    match *op {
        Op::Input { .. } | Op::Scale { .. } | Op::Dropout { .. } => Ok(input),
        Op::Conv(Conv { groups, .. }) | Op::Shuffle { groups }
            if !input.channels.is_multiple_of(groups) =>
        {
            Err(format!("its input of {input} cannot be split into {groups} groups"))
        }
        Op::Conv(Conv { filters, size, stride, padding, dilation, .. }) => {
            slide(filters, dilation * (size - 1) + 1, stride, 2 * padding)
        }
        Op::Local { filters, size, stride, padding } => {
            slide(filters, size, [stride; 2], 2 * padding)
        }
        Op::Dense { outputs } => Ok(Shape::new(outputs, 1, 1)),
        Op::MaxPool(Pool { size, stride, pad_before, pad_after }) => {
            slide(input.channels, size, stride, pad_before + pad_after)
        }
        Op::AveragePool { size, stride } => slide(input.channels, size, [stride; 2], 0),
        Op::Shuffle { .. } => Ok(input),
        Op::Attention(attention) => {
            let needed = attention.heads * attention.head_channels();
            if input.channels != needed {
                return Err(format!("needs {needed} channels, but its input is {input}"));
            }
            if input.rows * input.cols > limits::ATTENTION_PLACES {
                let limit = limits::ATTENTION_PLACES;
                return Err(format!("its input of {input} is over the limit of {limit} places"));
            }
            Ok(Shape { channels: attention.heads * attention.value_channels, ..input })
        }
        Op::GlobalMean => Ok(Shape::new(input.channels, 1, 1)),
        Op::Upsample { factor } => Ok(Shape {
            rows: input.rows.saturating_mul(factor),
            cols: input.cols.saturating_mul(factor),
            ..input
        }),
        Op::Concat => match inputs.iter().find(|s| (s.rows, s.cols) != (input.rows, input.cols)) {
            Some(other) => Err(format!("cannot join {input} and {other}")),
            None => Ok(Shape { channels: inputs.iter().map(|s| s.channels).sum(), ..input }),
        },
        Op::Slice { start, channels } if start + channels > input.channels => {
            Err(format!("cannot take {channels} channels from {start} on of {input}"))
        }
        Op::Slice { channels, .. } => Ok(Shape { channels, ..input }),
        Op::Add if inputs[1] == input => Ok(input),
        Op::Add => Err(format!("cannot add {input} and {}", inputs[1])),
        Op::Multiply => {
            let fitting = [input, Shape::new(input.channels, 1, 1), Shape { channels: 1, ..input }];
            let fits = fitting.contains(&inputs[1]);
            fits.then_some(input).ok_or_else(|| format!("cannot multiply {input} by {}", inputs[1]))
        }
        Op::Rearrange { order } => (order.shape(input))
            .ok_or_else(|| format!("{input} does not divide by its stride of {}", order.stride())),
    }
}
