//! Box decoding as ONNX operators: the tensor form of what `gridsight-encoding` states.

use gridsight_encoding::{BoxCoding, ClassActivation, Layout, Level, MAX_EXPONENT};
use gridsight_geometry::Size;
use gridsight_model::Activation;

use crate::proto::Attribute;
use crate::writer::Writer;

/// One head's predictions.
pub(crate) struct Decoded {
    /// `[batch, count, 4]`.
    pub(crate) boxes: String,
    /// `[batch, count, classes]`.
    pub(crate) scores: String,
    pub(crate) count: usize,
}

/// What a box is predicted from: its row-major cell, and the shape that its size multiplies.
type Prior = (usize, Size);

impl Writer {
    pub(crate) fn decode(&mut self, raw: &str, level: &Level) -> Decoded {
        let Level { head, grid } = level;
        let (cells, classes, per_cell) =
            (grid.rows * grid.cols, head.classes, head.boxes_per_cell());
        let count = cells * per_cell;
        let (boxes, scores) = match &head.layout {
            Layout::Anchored { anchors } => {
                let planes = self.reshape(raw, &[per_cell, 5 + classes, cells]);
                let rows = self.transpose(&planes, &[0, 1, 3, 2]);
                let rows = self.reshape(&rows, &[count, 5 + classes]);
                let [coded, objectness, outputs] = self.split(&rows, 2, [4, 1, classes]);
                let objectness = self.activate(&objectness, Activation::Logistic);
                let probabilities = self.probabilities(&outputs, 2, head.class_activation);
                let priors: Vec<Prior> =
                    (0..count).map(|i| (i % cells, anchors[i / cells])).collect();
                (
                    self.corners(&coded, level, &priors),
                    self.op("Mul", &[&objectness, &probabilities], &[]),
                )
            }
            Layout::Cellwise { .. } => {
                let [outputs, confidences, coded] =
                    self.split(raw, 1, [cells * classes, count, 4 * count]);
                let outputs = self.reshape(&outputs, &[cells, 1, classes]);
                let probabilities = self.probabilities(&outputs, 3, head.class_activation);
                let confidences = self.reshape(&confidences, &[cells, per_cell, 1]);
                let scores = self.op("Mul", &[&confidences, &probabilities], &[]);
                let coded = self.reshape(&coded, &[count, 4]);
                let priors: Vec<Prior> =
                    (0..count).map(|i| (i / per_cell, grid.input.into())).collect();
                (self.corners(&coded, level, &priors), self.reshape(&scores, &[count, classes]))
            }
        };
        Decoded { boxes, scores, count }
    }

    fn probabilities(&mut self, outputs: &str, axis: usize, activation: ClassActivation) -> String {
        match activation {
            ClassActivation::Sigmoid => self.activate(outputs, Activation::Logistic),
            ClassActivation::Softmax => {
                self.op("Softmax", &[outputs], &[Attribute::integer("axis", axis)])
            }
            ClassActivation::Identity => outputs.into(),
        }
    }

    /// From `[batch, boxes, (tx, ty, tw, th)]` to corners in input pixels.
    fn corners(&mut self, coded: &str, Level { head, grid }: &Level, priors: &[Prior]) -> String {
        let [position, size] = self.split(coded, 2, [2, 2]);
        let (position, ratio) = match head.coding {
            BoxCoding::Exponential { .. } => {
                let capped = self.with_scalar("Min", &size, MAX_EXPONENT);
                (self.activate(&position, Activation::Logistic), self.op("Exp", &[&capped], &[]))
            }
            BoxCoding::Squared { .. } => {
                let squashed = self.activate(&size, Activation::Logistic);
                let root = self.with_scalar("Mul", &squashed, 2.0);
                (
                    self.activate(&position, Activation::Logistic),
                    self.op("Mul", &[&root, &root], &[]),
                )
            }
            BoxCoding::Direct { sqrt: true } => (position, self.op("Mul", &[&size, &size], &[])),
            BoxCoding::Direct { sqrt: false } => (position, size),
        };
        let (cell, scale) = (grid.cell(), head.coding.scale_xy());
        let start = |index: usize, side: f32| (index as f32 - (scale - 1.0) / 2.0) * side;
        let origin = |&(at, _): &Prior| {
            [start(at % grid.cols, cell.width), start(at / grid.cols, cell.height)]
        };
        let half = |(_, shape): &Prior| [shape.width / 2.0, shape.height / 2.0];
        let origins =
            self.floats(&[priors.len(), 2], &Vec::from_iter(priors.iter().flat_map(origin)));
        let halves = self.floats(&[priors.len(), 2], &Vec::from_iter(priors.iter().flat_map(half)));
        let span = self.floats(&[2], &[scale * cell.width, scale * cell.height]);

        let offset = self.op("Mul", &[&position, &span], &[]);
        let centre = self.op("Add", &[&offset, &origins], &[]);
        let reach = self.op("Mul", &[&ratio, &halves], &[]);
        let corners = ["Sub", "Add"].map(|kind| self.op(kind, &[&centre, &reach], &[]));
        self.concat(&corners, 2)
    }
}
