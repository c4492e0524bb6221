//! Layers with weights.

use gridsight_model::{Activation, Conv, NodeId, Op, Shape, limits};
use ndarray::{Array4, ArrayD, Axis, Ix4};

use super::layers::Window;
use super::moved::{Moved, ZERO, index, source};
use super::{Step, Value};
use crate::import::draft::{Draft, Parameters};
use crate::import::evaluate::UNSUPPORTED;
use crate::import::node::{Problem, require};
use crate::import::tensor::{Array, array, reshaped};
use crate::windows::windows;

/// The input's pixels dealt out to channels, as YOLOX's and early YOLOv5's Focus layer does.
struct Focus {
    input: NodeId,
    stride: usize,
    /// For each channel, the colour that it holds and the row and column that it starts at.
    phases: Vec<[usize; 3]>,
}

impl Step<'_> {
    /// Constant input `index`, paid for in case several layers share it.
    fn tensor(&self, index: usize) -> Result<Array<f32>, Problem> {
        let values = self.call.input(index)?.floats()?;
        self.call.context.budget.spend::<f32>(values.shape())?;
        Ok(values.clone())
    }

    /// Constant input `index`, which has one number for each of `channels`, or else is absent.
    fn vector(&self, index: usize, channels: usize) -> Result<ArrayD<f32>, Problem> {
        self.call.context.budget.spend::<f32>(&[channels])?;
        match self.call.optional(index)? {
            Some(values) => Ok(reshaped(values.floats()?, &[channels])?.into_owned()),
            None => Ok(ArrayD::zeros(vec![channels])),
        }
    }

    pub(super) fn convolution(&mut self) -> Result<NodeId, Problem> {
        let mut weight = self.tensor(1)?;
        let (&[filters, inputs, size, width], &[1, channels, rows, cols]) =
            (weight.shape(), self.value(0)?.shape())
        else {
            return Err("only convolutions over two axes are supported".into());
        };
        require(size == width, "its kernel must be square")?;
        let Window { stride, dilation, pad_before, pad_after } = self.window(size, [rows, cols])?;
        require(pad_before == pad_after, "its padding must be the same on all sides")?;
        let groups = usize::try_from(self.call.node.int("group", 1)).unwrap_or(0);
        require(inputs.checked_mul(groups) == Some(channels), "its weights do not fit its input")?;
        let mut conv = Conv { filters, size, stride, padding: pad_before, dilation, groups };

        let focus = match self.value(0)? {
            Value::Moved(moved) if (groups, dilation) == (1, 1) => Focus::of(moved, self.draft),
            _ => None,
        };
        let input = match focus {
            Some(focus) => {
                let size = size.saturating_mul(focus.stride);
                self.call.context.budget.spend::<f32>(&[filters, 3, size, size])?;
                (conv, weight) = focus.absorbed(conv, weight)?;
                focus.input
            }
            None => self.layer(0)?,
        };
        let parameters = Parameters { weight, bias: self.vector(2, filters)? };
        self.draft.weighted(Op::Conv(conv), &[input], Some(parameters))
    }

    pub(super) fn batch_norm(&mut self) -> Result<NodeId, Problem> {
        let input = self.layer(0)?;
        let channels = self.draft.shape(input).channels;
        require(self.call.inputs.len() == 5, "it needs five inputs")?;
        let [scale, shift, mean, variance] = [1, 2, 3, 4].map(|index| self.vector(index, channels));
        let epsilon = self.call.node.float("epsilon", 1e-5);
        let gains = scale? / (variance? + epsilon).sqrt();
        let offsets = shift? - mean? * &gains;
        let [gains, offsets] = [gains, offsets].map(Vec::from_iter);
        self.draft.affine(input, &gains, &offsets, &self.call.context.budget)
    }

    /// Gemm on a flattened layer.
    pub(super) fn dense(&mut self) -> Result<Value, Problem> {
        let node = self.call.node;
        let Value::Map(map) = self.value(0)? else { return Err(UNSUPPORTED.into()) };
        let input = map.layer.clone()?;
        let weight = self.tensor(1)?;
        let weight = if node.int("transB", 0) == 0 { weight.reversed_axes() } else { weight };
        let &[outputs, inputs] = weight.shape() else { return Err(UNSUPPORTED.into()) };
        let is_plain = node.float("alpha", 1.0) == 1.0 && node.float("beta", 1.0) == 1.0;
        require(is_plain && node.int("transA", 0) == 0 && map.shape == [1, inputs], UNSUPPORTED)?;
        let parameters = Parameters { weight, bias: self.vector(2, outputs)? };
        let id = self.draft.weighted(Op::Dense { outputs }, &[input], Some(parameters))?;
        Ok(Value::shaped(id, vec![1, outputs]))
    }

    /// YOLOv1's locally connected layer, as gridsight exports it: `[places, filters, taps]` weights
    /// times `[places, taps, 1]` windows.
    pub(super) fn local(&mut self) -> Result<Value, Problem> {
        let weight = self.tensor(0)?;
        let Value::Moved(Moved { indices, scale: 1.0 }) = self.value(1)? else {
            return Err(UNSUPPORTED.into());
        };
        let &[places, filters, taps] = weight.shape() else { return Err(UNSUPPORTED.into()) };
        require(indices.shape() == [places, taps, 1], UNSUPPORTED)?;
        let (input, _) = indices.iter().find_map(|&it| source(it)).ok_or(UNSUPPORTED)?;
        let from = self.draft.shape(input);
        let size = (taps / from.channels).isqrt();
        // The first window starts in the padding, whose width is found along its diagonal.
        let padding = (0..size).take_while(|tap| indices[[0, tap * size + tap, 0]] == ZERO).count();
        for stride in 1..=limits::WINDOW {
            let op = Op::Local { filters, size, stride, padding };
            let count = |side: usize| (side + 2 * padding).saturating_sub(size) / stride + 1;
            let to = Shape::new(filters, count(from.rows), count(from.cols));
            if to.rows * to.cols != places {
                continue;
            }
            self.call.context.budget.spend::<i64>(indices.shape())?;
            let expected = windows(from, to, size, stride, padding);
            if !expected
                .map(|at| at.map_or(ZERO, |at| index(input, at)))
                .eq(indices.iter().copied())
            {
                continue;
            }
            let sides = [to.rows, to.cols, filters, from.channels, size, size];
            let weight = reshaped(&weight, &sides)?;
            let bias = ArrayD::zeros(vec![filters, to.rows, to.cols]);
            let id = self.draft.weighted(op, &[input], Some(Parameters { weight, bias }))?;
            let by_filter = (0..filters * places).map(|position| index(id, position)).collect();
            let indices = array(&[1, filters, places], by_filter)?.reversed_axes();
            return Ok(Value::Moved(Moved { indices, scale: 1.0 }));
        }
        Err(UNSUPPORTED.into())
    }

    /// Locally connected layer `id` plus `offsets`.
    pub(super) fn local_bias(
        &mut self,
        id: NodeId,
        offsets: &Array<f32>,
    ) -> Result<NodeId, Problem> {
        self.call.context.budget.spend::<f32>(offsets.shape())?;
        let mut layer = self.draft.layer(id).clone();
        let bias = &mut layer.parameters.as_mut().ok_or(UNSUPPORTED)?.bias;
        let is_linear = layer.node.activation == Activation::Linear;
        require(is_linear && offsets.shape() == bias.shape(), UNSUPPORTED)?;
        *bias += offsets;
        self.draft.push(layer)
    }
}

impl Focus {
    fn of(moved: &Moved, draft: &Draft) -> Option<Self> {
        let indices = moved.indices.view().into_dimensionality::<Ix4>().ok()?;
        let (input, _) = source(*indices.first()?)?;
        let from = draft.shape(input);
        let (_, channels, rows, cols) = indices.dim();
        let stride = from.rows / rows;
        let is_whole = (rows * stride, cols * stride) == (from.rows, from.cols);
        let is_input = matches!(draft.layer(input).node.op, Op::Input { .. });
        if !(is_input && is_whole && stride > 1 && moved.scale == 1.0) {
            return None;
        }
        let phase = |channel: usize| {
            let plane = indices.index_axis_move(Axis(0), 0).index_axis_move(Axis(0), channel);
            let (_, start) = source(plane[[0, 0]])?;
            let phase =
                [start / from.cols / from.rows, start / from.cols % from.rows, start % from.cols];
            let is_strided = plane.indexed_iter().all(|((row, col), &found)| {
                found == index(input, start + (row * from.cols + col) * stride)
            });
            (is_strided && phase[1] < stride && phase[2] < stride).then_some(phase)
        };
        Some(Self { input, stride, phases: (0..channels).map(phase).collect::<Option<_>>()? })
    }

    /// The one convolution of the input that equals `conv` after this layer. It is the faster, and
    /// has the same weights in other places.
    fn absorbed(&self, conv: Conv, weight: Array<f32>) -> Result<(Conv, Array<f32>), Problem> {
        let stride = self.stride;
        let size = conv.size * stride;
        let weight = weight.into_dimensionality::<Ix4>().map_err(|_| UNSUPPORTED)?;
        let mut wide = Array4::zeros((conv.filters, 3, size, size));
        for ((filter, channel, y, x), &value) in weight.indexed_iter() {
            let [colour, row, col] = self.phases[channel];
            wide[[filter, colour, y * stride + row, x * stride + col]] += value;
        }
        let padding = conv.padding.saturating_mul(stride);
        Ok((
            Conv { size, stride: conv.stride.map(|it| it * stride), padding, ..conv },
            wide.into_dyn().into(),
        ))
    }
}
