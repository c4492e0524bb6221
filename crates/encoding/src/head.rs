//! What the numbers of one network output mean.

use gridsight_geometry::{ImageSize, Size};
use serde::{Deserialize, Serialize};

use crate::{Grid, RoundedConstants, Slot};

/// The meaning of one network output. A YOLO version is a choice of these parts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Head {
    /// The number of classes.
    pub classes: usize,
    /// Where each number lies in the output.
    pub layout: Layout,
    /// How a slot's box outputs become a box.
    pub coding: BoxCoding,
    /// How class outputs become probabilities.
    pub class_activation: ClassActivation,
}

/// Where each number lies in a `[channels, rows, cols]` output.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Layout {
    /// YOLOv2 and later. Channels are `[anchor][tx, ty, tw, th, objectness, classes…]`, the
    /// output's rows and columns are the grid's, and objectness is a logit.
    Anchored {
        /// The shapes that each cell predicts from, in input pixels.
        anchors: Vec<Size>,
    },
    /// One box for each cell, as in YOLOX, PicoDet, and YOLOv8 and later. Channels are
    /// `[box outputs…, objectness if any, classes…]`, and objectness is a logit.
    AnchorFree {
        /// Input pixels between cells. The last cells may reach past the input.
        stride: u32,
        /// Whether there is an objectness channel.
        objectness: bool,
        /// Whether it was trained to give one box for each object, and so needs no NMS.
        one_to_one: bool,
        /// An imported file's own constants, where they are not the exact ones.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        rounded: Option<Box<RoundedConstants>>,
    },
    /// YOLOv1. A `[channels, 1, 1]` vector of three blocks over row-major cells:
    /// `[cell][class]`, `[cell][box]` confidences, and `[cell][box][x, y, w, h]`. A cell's boxes
    /// share its classes, and confidence is used as it is.
    Cellwise {
        /// Cells along each axis: the paper's S.
        side: usize,
        /// Boxes in each cell: the paper's B.
        boxes: usize,
    },
}

/// How a slot's box outputs, in most codings `(tx, ty, tw, th)`, become a box.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum BoxCoding {
    /// YOLOv2 to v4: the offset in the cell is s·σ(tx) − (s−1)/2, and the width anchor·e^tw.
    Exponential {
        /// s, which lets a centre reach past its cell when above 1.
        scale_xy: f32,
    },
    /// Darknet's `new_coords`: the same offset, and a width of anchor·(2σ(tw))².
    Squared {
        /// s, as for [`Self::Exponential`].
        scale_xy: f32,
    },
    /// YOLOv1: tx is the offset in the cell, and tw the width as a fraction of the input.
    Direct {
        /// Whether tw and th are the square roots of those fractions.
        sqrt: bool,
    },
    /// YOLOX: the centre is (column + tx)·stride, and the width stride·e^tw.
    Offsets,
    /// The distances from the cell's centre to the left, top, right and bottom edges, in strides.
    Distances {
        /// Outputs for each edge. One is the distance itself. Several are the logits of the
        /// distances 0, 1, 2 and so on, whose mean is taken, as in distribution focal loss.
        bins: usize,
    },
}

/// How class outputs become probabilities.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClassActivation {
    /// Each class on its own, as in YOLOv3.
    Sigmoid,
    /// The classes compete, as in YOLOv2.
    Softmax,
    /// The outputs are the probabilities, as in YOLOv1.
    Identity,
}

/// One of the numbers that a slot predicts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Field {
    /// One of the coding's [outputs](BoxCoding::outputs), counted from 0.
    Box(usize),
    /// Objectness, which YOLOv1 calls confidence. Only for a head that
    /// [has it](Head::has_objectness).
    Objectness,
    /// The output for one class.
    Class(usize),
}

impl Head {
    /// A YOLOv3 head with these anchors, in input pixels.
    pub fn v3(anchors: impl Into<Vec<Size>>, classes: usize) -> Self {
        Self {
            classes,
            layout: Layout::Anchored { anchors: anchors.into() },
            coding: BoxCoding::Exponential { scale_xy: 1.0 },
            class_activation: ClassActivation::Sigmoid,
        }
    }

    /// A YOLOv1 head with the paper's S, B and C.
    pub fn v1(side: usize, boxes: usize, classes: usize) -> Self {
        Self {
            classes,
            layout: Layout::Cellwise { side, boxes },
            coding: BoxCoding::Direct { sqrt: true },
            class_activation: ClassActivation::Identity,
        }
    }

    /// A head like YOLOv8's: distances from `bins` outputs for each edge, and no objectness.
    pub fn distances(stride: u32, bins: usize, classes: usize) -> Self {
        Self {
            classes,
            layout: Layout::AnchorFree {
                stride,
                objectness: false,
                one_to_one: false,
                rounded: None,
            },
            coding: BoxCoding::Distances { bins },
            class_activation: ClassActivation::Sigmoid,
        }
    }

    /// A YOLOX head.
    pub fn yolox(stride: u32, classes: usize) -> Self {
        Self {
            classes,
            layout: Layout::AnchorFree {
                stride,
                objectness: true,
                one_to_one: false,
                rounded: None,
            },
            coding: BoxCoding::Offsets,
            class_activation: ClassActivation::Sigmoid,
        }
    }

    /// Whether a box's score has a factor that all its classes share.
    #[inline]
    pub fn has_objectness(&self) -> bool {
        match self.layout {
            Layout::Anchored { .. } | Layout::Cellwise { .. } => true,
            Layout::AnchorFree { objectness, .. } => objectness,
        }
    }

    /// Whether it gives several boxes for one object, which suppression must thin out.
    pub fn needs_nms(&self) -> bool {
        match self.layout {
            Layout::Anchored { .. } | Layout::Cellwise { .. } => true,
            Layout::AnchorFree { one_to_one, .. } => !one_to_one,
        }
    }

    /// The anchors; empty unless the layout is [`Layout::Anchored`].
    pub fn anchors(&self) -> &[Size] {
        match &self.layout {
            Layout::Anchored { anchors } => anchors,
            Layout::AnchorFree { .. } | Layout::Cellwise { .. } => &[],
        }
    }

    /// How many boxes each cell predicts.
    pub fn boxes_per_cell(&self) -> usize {
        match &self.layout {
            Layout::Anchored { anchors } => anchors.len(),
            Layout::AnchorFree { .. } => 1,
            Layout::Cellwise { boxes, .. } => *boxes,
        }
    }

    /// The channels that the network's output must have. Saturates rather than overflows.
    pub fn channels(&self) -> usize {
        match &self.layout {
            Layout::Anchored { .. } | Layout::AnchorFree { .. } => self
                .boxes_per_cell()
                .saturating_mul(self.first_class().saturating_add(self.classes)),
            Layout::Cellwise { side, boxes } => {
                let per_cell =
                    boxes.saturating_mul(self.first_class()).saturating_add(self.classes);
                side.saturating_mul(*side).saturating_mul(per_cell)
            }
        }
    }

    /// How many of a slot's numbers come before its classes: its box, and objectness if any.
    #[inline]
    fn first_class(&self) -> usize {
        self.coding.outputs().saturating_add(self.has_objectness().into())
    }

    /// The grid of an output with these rows and columns. A cellwise head has a grid of its own.
    pub fn grid(&self, input: ImageSize, output_rows: usize, output_cols: usize) -> Grid {
        match self.layout {
            Layout::Anchored { .. } | Layout::AnchorFree { .. } => {
                Grid { input, rows: output_rows, cols: output_cols }
            }
            Layout::Cellwise { side, .. } => Grid { input, rows: side, cols: side },
        }
    }

    /// The `[channels, rows, cols]` of the output on `grid`.
    pub fn output_shape(&self, grid: Grid) -> [usize; 3] {
        match self.layout {
            Layout::Anchored { .. } | Layout::AnchorFree { .. } => {
                [self.channels(), grid.rows, grid.cols]
            }
            Layout::Cellwise { .. } => [self.channels(), 1, 1],
        }
    }

    /// Every number that a slot predicts.
    pub fn fields(&self) -> impl Iterator<Item = Field> + use<> {
        let classes = (0..self.classes).map(Field::Class);
        let objectness = self.has_objectness().then_some(Field::Objectness);
        (0..self.coding.outputs()).map(Field::Box).chain(objectness).chain(classes)
    }

    /// What each channel holds: the inverse of [`Self::position`]. Where a channel serves several
    /// slots, it is given as the first one's.
    pub fn channel_fields(&self) -> Vec<(Slot, Field)> {
        let first = Slot { anchor: 0, row: 0, col: 0 };
        let mut channels = vec![(first, Field::Objectness); self.channels()];
        let slots: Vec<_> =
            self.grid(ImageSize::square(1), 1, 1).slots(self.boxes_per_cell()).collect();
        for &slot in slots.iter().rev() {
            for field in self.fields() {
                channels[self.position(slot, field)[0]] = (slot, field);
            }
        }
        channels
    }

    /// Where one of a slot's numbers lies in the output, as `[channel, row, col]`. Its classes
    /// are in consecutive channels.
    #[inline]
    pub fn position(&self, slot: Slot, field: Field) -> [usize; 3] {
        match self.layout {
            Layout::Anchored { .. } | Layout::AnchorFree { .. } => {
                let offset = match field {
                    Field::Box(index) => index,
                    Field::Objectness => self.coding.outputs(),
                    Field::Class(class_id) => self.first_class() + class_id,
                };
                [slot.anchor * (self.first_class() + self.classes) + offset, slot.row, slot.col]
            }
            Layout::Cellwise { side, boxes } => {
                let cells = side * side;
                let cell = slot.row * side + slot.col;
                let nth_box = cell * boxes + slot.anchor;
                let channel = match field {
                    Field::Class(class_id) => cell * self.classes + class_id,
                    Field::Objectness => cells * self.classes + nth_box,
                    Field::Box(index) => cells * (self.classes + boxes) + nth_box * 4 + index,
                };
                [channel, 0, 0]
            }
        }
    }
}
