//! Layers without weights: pooling and enlarging.

use gridsight_model::{NodeId, Op, Pool, Shape};

use super::{Step, Value};
use crate::import::node::{Problem, axis_index, lengths, require};

/// How a convolution's or a pool's square window slides.
pub(super) struct Window {
    pub(super) stride: [usize; 2],
    pub(super) dilation: usize,
    /// Above and to the left.
    pub(super) pad_before: usize,
    pub(super) pad_after: usize,
}

impl Step<'_> {
    fn pair(&self, attribute: &str) -> Result<[usize; 2], Problem> {
        let values = lengths(self.call.node.ints(attribute).unwrap_or(&[1, 1]))?;
        let limit = gridsight_model::limits::WINDOW;
        let pair = <[usize; 2]>::try_from(values).ok();
        pair.filter(|pair| pair.iter().all(|value| (1..=limit).contains(value)))
            .ok_or_else(|| format!("its {attribute} must be two numbers from 1 to {limit}"))
    }

    /// The window of a kernel of `size` over an input of `rows` × `cols`.
    pub(super) fn window(&self, size: usize, [rows, cols]: [usize; 2]) -> Result<Window, Problem> {
        let stride = self.pair("strides")?;
        let [dilation, other] = self.pair("dilations")?;
        require(dilation == other, "its dilation must be the same along both axes")?;
        let reach = dilation * size.saturating_sub(1) + 1;
        let same = |side: usize, stride: usize| {
            (side.next_multiple_of(stride) + reach).saturating_sub(stride + side)
        };
        let [y, x] = [same(rows, stride[0]), same(cols, stride[1])];
        let pads = match self.call.node.text("auto_pad", "NOTSET") {
            "SAME_UPPER" => vec![y / 2, x / 2, y.div_ceil(2), x.div_ceil(2)],
            "SAME_LOWER" => vec![y.div_ceil(2), x.div_ceil(2), y / 2, x / 2],
            _ => lengths(self.call.node.ints("pads").unwrap_or(&[0; 4]))?,
        };
        match pads[..] {
            [top, left, bottom, right] if top == left && bottom == right => {
                Ok(Window { stride, dilation, pad_before: top, pad_after: bottom })
            }
            _ => Err("its padding must be the same along both axes".into()),
        }
    }

    fn pool(&self, input: Shape) -> Result<Pool, Problem> {
        let [size, other] = self.pair("kernel_shape")?;
        let Window { stride, dilation, pad_before, mut pad_after } =
            self.window(size, [input.rows, input.cols])?;
        require(size == other && dilation == 1, "its window must be a square with no gaps")?;
        if self.call.node.int("ceil_mode", 0) != 0 {
            require(stride[0] == stride[1], "its stride must be the same along both axes")?;
            pad_after = pad_after.saturating_add(stride[0] - 1).min(size - 1);
        }
        Ok(Pool { size, stride, pad_before, pad_after })
    }

    pub(super) fn max_pool(&mut self) -> Result<NodeId, Problem> {
        let input = self.layer(0)?;
        let pool = self.pool(self.draft.shape(input))?;
        self.draft.op(Op::MaxPool(pool), &[input])
    }

    pub(super) fn average_pool(&mut self) -> Result<NodeId, Problem> {
        let input = self.layer(0)?;
        let shape = self.draft.shape(input);
        let is_padded = self.call.node.ints("pads").unwrap_or(&[]).iter().any(|&pad| pad != 0);
        if !is_padded && self.pair("kernel_shape")? == [shape.rows, shape.cols] {
            return self.draft.op(Op::GlobalMean, &[input]);
        }
        match self.pool(shape)? {
            Pool { size, stride: [stride, other], pad_before: 0, pad_after: 0 }
                if stride == other =>
            {
                self.draft.op(Op::AveragePool { size, stride }, &[input])
            }
            _ => Err("only average pooling with one stride and no padding is supported".into()),
        }
    }

    pub(super) fn global_mean(&mut self) -> Result<NodeId, Problem> {
        let input = self.layer(0)?;
        self.draft.op(Op::GlobalMean, &[input])
    }

    pub(super) fn mean(&mut self) -> Result<Value, Problem> {
        let axes = self.call.required_list(1, "axes")?;
        let axes: Vec<_> = axes.iter().map(|&it| axis_index(it, 4)).collect::<Result<_, _>>()?;
        require(matches!(axes[..], [2, 3] | [3, 2]), "only the mean of each channel is supported")?;
        let id = self.global_mean()?;
        Ok(match self.call.node.int("keepdims", 1) {
            0 => Value::shaped(id, vec![1, self.draft.shape(id).channels]),
            _ => Value::of_layer(self.draft, id),
        })
    }

    pub(super) fn upsample(&mut self) -> Result<NodeId, Problem> {
        let input = self.layer(0)?;
        let Shape { rows, cols, .. } = self.draft.shape(input);
        // Before opset 11 the scales are the second input, and there are no sizes.
        let scales = self.call.optional(if self.call.context.opset < 11 { 1 } else { 2 })?;
        let factors: Vec<f32> = match (self.call.list(3, "sizes")?.as_deref(), scales) {
            (Some(&[_, _, height, width]), _) => {
                vec![1.0, 1.0, height as f32 / rows as f32, width as f32 / cols as f32]
            }
            (_, Some(scales)) => scales.floats()?.iter().take(5).copied().collect(),
            _ => Vec::new(),
        };
        let factor = match factors[..] {
            [1.0, 1.0, y, x] if y == x && y.fract() == 0.0 => y as usize,
            _ => return Err("only enlarging by one whole factor is supported".into()),
        };
        let id = self.draft.op(Op::Upsample { factor }, &[input])?;
        require(self.repeats_pixels(factor), "only nearest-neighbour enlarging is supported")?;
        Ok(id)
    }

    /// Whether the first `factor` outputs along an axis all come from the first input.
    fn repeats_pixels(&self, factor: usize) -> bool {
        let node = self.call.node;
        let (transformation, rounding) = match self.call.context.opset {
            ..11 => ("asymmetric", "floor"),
            _ => (
                node.text("coordinate_transformation_mode", "half_pixel"),
                node.text("nearest_mode", "round_prefer_floor"),
            ),
        };
        let source = |output: usize| {
            let centre = (output as f32 + 0.5) / factor as f32;
            let at = match transformation {
                "asymmetric" => output as f32 / factor as f32,
                "half_pixel" | "pytorch_half_pixel" => centre - 0.5,
                "tf_half_pixel_for_nn" => centre,
                _ => return None,
            };
            match rounding {
                "floor" => Some(at.floor()),
                "round_prefer_floor" => Some((at - 0.5).ceil()),
                "round_prefer_ceil" => Some((at + 0.5).floor()),
                _ => None,
            }
        };
        node.text("mode", "nearest") == "nearest" && (0..factor).all(|it| source(it) == Some(0.0))
    }
}
