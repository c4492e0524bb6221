//! The networks that turn a picture into feature maps. Layers are named as in timm.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::Activation::{self, HardSigmoid, HardSwish, Leaky, Linear, Relu};
use crate::{Builder, Conv, NodeId, Op, Pool};

/// The last node at each stride.
pub(super) type Features = BTreeMap<usize, NodeId>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Backbone {
    Nano,
    Mobilenetv3Small,
    Mobilenetv4Small,
    Resnet18,
    Resnet50,
    Yolov1,
}

impl Backbone {
    /// The mean and standard deviation that its input is brought to zero and one by.
    pub(super) fn normalization(self) -> ([f32; 3], [f32; 3]) {
        match self {
            Self::Nano | Self::Yolov1 => ([0.0; 3], [1.0; 3]),
            Self::Mobilenetv3Small | Self::Mobilenetv4Small | Self::Resnet18 | Self::Resnet50 => {
                (Op::IMAGENET_MEAN, Op::IMAGENET_STD)
            }
        }
    }

    pub(super) fn build(self, net: &mut Builder) -> Features {
        let mut stack = Stack { net, last: Builder::INPUT, stride: 1, features: Features::new() };
        match self {
            Self::Nano => stack.nano(),
            Self::Mobilenetv3Small => stack.mobilenet_v3_small(),
            Self::Mobilenetv4Small => stack.mobilenet_v4_small(),
            Self::Resnet18 => stack.resnet([2, 2, 2, 2], false),
            Self::Resnet50 => stack.resnet([3, 4, 6, 3], true),
            Self::Yolov1 => stack.yolov1(),
        }
        stack.features
    }
}

/// A backbone in the making, each of whose layers reads the last.
struct Stack<'a> {
    net: &'a mut Builder,
    last: NodeId,
    stride: usize,
    features: Features,
}

impl Stack<'_> {
    fn conv(&mut self, name: &str, conv: Conv, activation: Activation) {
        self.last = self.net.conv(format!("backbone.{name}"), self.last, conv, activation);
    }

    fn op(&mut self, name: &str, op: Op, activation: Activation) {
        self.last = self.net.activated(format!("backbone.{name}"), op, &[self.last], activation);
    }

    fn merge(&mut self, name: &str, op: Op, inputs: [NodeId; 2], activation: Activation) {
        self.last = self.net.activated(format!("backbone.{name}"), op, &inputs, activation);
    }

    /// Ends a block that had this stride.
    fn end_block(&mut self, stride: usize) {
        self.stride *= stride;
        self.features.insert(self.stride, self.last);
    }

    fn nano(&mut self) {
        for (stage, (filters, depth)) in (1..).zip([(16, 1), (32, 2), (64, 2), (96, 2), (128, 2)]) {
            for index in 0..depth {
                let stride = if index == 0 { 2 } else { 1 };
                self.conv(&format!("stage{stage}.{index}"), Conv::new(filters, 3, stride), Relu);
            }
            self.end_block(2);
        }
    }

    fn resnet(&mut self, depths: [usize; 4], has_bottlenecks: bool) {
        self.conv("conv1", Conv::new(64, 7, 2), Relu);
        self.end_block(2);
        self.op("maxpool", Op::MaxPool(Pool::new(3, 2)), Linear);
        self.end_block(2);
        for (stage, depth) in depths.into_iter().enumerate() {
            for index in 0..depth {
                let block = format!("layer{}.{index}", stage + 1);
                let width = 64 << stage;
                let stride = if stage > 0 && index == 0 { 2 } else { 1 };
                let convs = if has_bottlenecks {
                    vec![(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
                } else {
                    vec![(width, 3, stride), (width, 3, 1)]
                };
                let input = self.last;
                if index == 0 && (stage > 0 || has_bottlenecks) {
                    let projection = Conv::new(convs[convs.len() - 1].0, 1, stride);
                    self.conv(&format!("{block}.downsample.0"), projection, Linear);
                }
                let skip = std::mem::replace(&mut self.last, input);
                for (n, &(filters, size, stride)) in (1..).zip(&convs) {
                    let activation = if n < convs.len() { Relu } else { Linear };
                    self.conv(
                        &format!("{block}.conv{n}"),
                        Conv::new(filters, size, stride),
                        activation,
                    );
                }
                self.merge(&block, Op::Add, [self.last, skip], Relu);
                self.end_block(stride);
            }
        }
    }

    fn mobilenet_v3_small(&mut self) {
        // Name, kernel, stride, inner and output channels, squeezed channels (0: none).
        const BLOCKS: [(&str, usize, usize, usize, usize, usize); 11] = [
            ("0.0", 3, 2, 16, 16, 8),
            ("1.0", 3, 2, 72, 24, 0),
            ("1.1", 3, 1, 88, 24, 0),
            ("2.0", 5, 2, 96, 40, 24),
            ("2.1", 5, 1, 240, 40, 64),
            ("2.2", 5, 1, 240, 40, 64),
            ("3.0", 5, 1, 120, 48, 32),
            ("3.1", 5, 1, 144, 48, 40),
            ("4.0", 5, 2, 288, 96, 72),
            ("4.1", 5, 1, 576, 96, 144),
            ("4.2", 5, 1, 576, 96, 144),
        ];
        let mut channels = 16;
        self.conv("conv_stem", Conv::new(channels, 3, 2), HardSwish);
        self.end_block(2);
        for (index, (block, size, stride, inner, filters, squeezed)) in
            BLOCKS.into_iter().enumerate()
        {
            let name = |layer: &str| format!("blocks.{block}.{layer}");
            let input = self.last;
            let activation = if index < 3 { Relu } else { HardSwish };
            let expands = inner != channels;
            if expands {
                self.conv(&name("conv_pw"), Conv::new(inner, 1, 1), activation);
            }
            self.conv(&name("conv_dw"), depthwise(inner, size, stride), activation);
            if squeezed > 0 {
                let whole = self.last;
                self.op(&name("se.mean"), Op::GlobalMean, Linear);
                self.op(&name("se.conv_reduce"), Op::Conv(Conv::new(squeezed, 1, 1)), Relu);
                self.op(&name("se.conv_expand"), Op::Conv(Conv::new(inner, 1, 1)), HardSigmoid);
                self.merge(&name("se"), Op::Multiply, [whole, self.last], Linear);
            }
            let projection = if expands { "conv_pwl" } else { "conv_pw" };
            self.conv(&name(projection), Conv::new(filters, 1, 1), Linear);
            if stride == 1 && filters == channels {
                self.merge(&name("sum"), Op::Add, [self.last, input], Linear);
            }
            channels = filters;
            self.end_block(stride);
        }
        self.conv("blocks.5.0.conv", Conv::new(576, 1, 1), HardSwish);
        self.end_block(1);
    }

    /// Without its last 1×1 layer of 960 channels, which a neck would only narrow again.
    fn mobilenet_v4_small(&mut self) {
        // Name, the kernels of the first and the middle depthwise layer (0: none), stride, inner
        // and output channels.
        const BLOCKS: [(&str, usize, usize, usize, usize, usize); 12] = [
            ("2.0", 5, 5, 2, 192, 96),
            ("2.1", 0, 3, 1, 192, 96),
            ("2.2", 0, 3, 1, 192, 96),
            ("2.3", 0, 3, 1, 192, 96),
            ("2.4", 0, 3, 1, 192, 96),
            ("2.5", 3, 0, 1, 384, 96),
            ("3.0", 3, 3, 2, 576, 128),
            ("3.1", 5, 5, 1, 512, 128),
            ("3.2", 0, 5, 1, 512, 128),
            ("3.3", 0, 5, 1, 384, 128),
            ("3.4", 0, 3, 1, 512, 128),
            ("3.5", 0, 3, 1, 512, 128),
        ];
        self.conv("conv_stem", Conv::new(32, 3, 2), Relu);
        self.end_block(2);
        for (stage, inner, filters) in [(0, 32, 32), (1, 96, 64)] {
            self.conv(&format!("blocks.{stage}.0.conv"), Conv::new(inner, 3, 2), Relu);
            self.conv(&format!("blocks.{stage}.1.conv"), Conv::new(filters, 1, 1), Relu);
            self.end_block(2);
        }
        let mut channels = 64;
        for (block, first_size, middle_size, stride, inner, filters) in BLOCKS {
            let name = |layer: &str| format!("blocks.{block}.{layer}.conv");
            let input = self.last;
            if first_size > 0 {
                self.conv(&name("dw_start"), depthwise(channels, first_size, 1), Linear);
            }
            self.conv(&name("pw_exp"), Conv::new(inner, 1, 1), Relu);
            if middle_size > 0 {
                self.conv(&name("dw_mid"), depthwise(inner, middle_size, stride), Relu);
            }
            self.conv(&name("pw_proj"), Conv::new(filters, 1, 1), Linear);
            if stride == 1 {
                self.merge(&format!("blocks.{block}.sum"), Op::Add, [self.last, input], Linear);
            }
            channels = filters;
            self.end_block(stride);
        }
    }

    /// The paper's 24 convolutions, which have biases and no batch norm.
    fn yolov1(&mut self) {
        let pair = |filters| [(filters / 2, 1, 1), (filters, 3, 1)];
        let stages = [
            vec![(64, 7, 2)],
            vec![(192, 3, 1)],
            [pair(256), pair(512)].concat(),
            [pair(512).repeat(4), pair(1024).into()].concat(),
            [pair(1024).repeat(2), [1, 2, 1, 1].map(|stride| (1024, 3, stride)).into()].concat(),
        ];
        for (stage, convs) in (1..).zip(stages) {
            if stage > 1 {
                self.op(&format!("stage{stage}.pool"), Op::MaxPool(Pool::new(2, 2)), Linear);
                self.end_block(2);
            }
            for (index, (filters, size, stride)) in convs.into_iter().enumerate() {
                let conv = Op::Conv(Conv::new(filters, size, stride));
                self.op(&format!("stage{stage}.{index}"), conv, Leaky);
                self.end_block(stride);
            }
        }
    }
}

pub(super) fn depthwise(channels: usize, size: usize, stride: usize) -> Conv {
    Conv { groups: channels, ..Conv::new(channels, size, stride) }
}
