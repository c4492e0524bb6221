//! Box decoding as ONNX operators: the tensor form of what `gridsight-encoding` states.

use gridsight_encoding::{BoxCoding, ClassActivation, Layout, Level, MAX_EXPONENT, Slot};
use gridsight_geometry::Size;
use gridsight_model::Activation;

use super::writer::Writer;
use crate::proto::Attribute;

impl Writer {
    /// One head's corners as `[batch, slots, 4]`, and its scores as `[batch, slots, classes]`.
    pub(super) fn decode(&mut self, raw: &str, level: &Level) -> (String, String) {
        match level.head.layout {
            Layout::Anchored { .. } | Layout::AnchorFree { .. } => self.decode_planes(raw, level),
            Layout::Cellwise { .. } => self.decode_cellwise(raw, level),
        }
    }

    fn decode_planes(&mut self, raw: &str, level: &Level) -> (String, String) {
        let Level { head, grid } = level;
        let fields = head.fields().count();
        let planes = self.reshape(raw, &[head.boxes_per_cell(), fields, grid.rows * grid.cols]);
        let rows = self.transpose(&planes, &[0, 1, 3, 2]);
        let rows = self.reshape(&rows, &[level.slots(), fields]);

        let box_outputs = head.coding.outputs();
        let coded = self.slice(&rows, 2, 0..box_outputs);
        let outputs = self.slice(&rows, 2, fields - head.classes..fields);
        let mut scores = self.probabilities(&outputs, 2, head.class_activation);
        if head.has_objectness() {
            let logits = self.slice(&rows, 2, box_outputs..box_outputs + 1);
            let objectness = self.activate(&logits, Activation::Logistic);
            scores = self.op("Mul", &[&objectness, &scores], &[]);
        }
        let slots: Vec<Slot> = grid.slots(head.boxes_per_cell()).collect();
        (self.corners(&coded, level, &slots), scores)
    }

    fn decode_cellwise(&mut self, raw: &str, level: &Level) -> (String, String) {
        let Level { head, grid } = level;
        let cells = grid.rows * grid.cols;
        let count = level.slots();
        let [outputs, confidences, coded] =
            self.split(raw, 1, [cells * head.classes, count, 4 * count]);
        let outputs = self.reshape(&outputs, &[cells, 1, head.classes]);
        let probabilities = self.probabilities(&outputs, 3, head.class_activation);
        let confidences = self.reshape(&confidences, &[cells, head.boxes_per_cell(), 1]);
        let scores = self.op("Mul", &[&confidences, &probabilities], &[]);
        let coded = self.reshape(&coded, &[count, 4]);
        let mut slots: Vec<Slot> = grid.slots(head.boxes_per_cell()).collect();
        slots.sort_by_key(|slot| (slot.row, slot.col));
        (self.corners(&coded, level, &slots), self.reshape(&scores, &[count, head.classes]))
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

    /// From `[batch, slots, box outputs]` to corners in input pixels.
    fn corners(&mut self, coded: &str, level: &Level, slots: &[Slot]) -> String {
        let Level { head, grid } = level;
        let cell = head.cell(*grid);
        let scale = head.coding.scale_xy();
        // Each slot's box at a location of zeros.
        let origin = |slot| head.rect(*grid, slot, [0.0; 4]);
        let span = self.floats(&[2], &[scale * cell.width, scale * cell.height]);

        let location = match head.coding {
            BoxCoding::Distances { bins } => self.distances(coded, level, bins),
            _ => coded.into(),
        };
        let [first, second] = self.split(&location, 2, [2, 2]);
        let (position, ratio) = match head.coding {
            BoxCoding::Exponential { .. } => {
                (self.activate(&first, Activation::Logistic), self.capped_exp(&second))
            }
            BoxCoding::Squared { .. } => {
                let sigmoid = self.activate(&second, Activation::Logistic);
                let root = self.with_scalar("Mul", &sigmoid, 2.0);
                (self.activate(&first, Activation::Logistic), self.op("Mul", &[&root, &root], &[]))
            }
            BoxCoding::Direct { sqrt: true } => (first, self.op("Mul", &[&second, &second], &[])),
            BoxCoding::Direct { sqrt: false } => (first, second),
            BoxCoding::Offsets => (first, self.capped_exp(&second)),
            BoxCoding::Distances { .. } => {
                let before = self.op("Mul", &[&first, &span], &[]);
                let after = self.op("Mul", &[&second, &span], &[]);
                let top_left = self.pairs(slots, |slot| [origin(slot).x1, origin(slot).y1]);
                let bottom_right = self.pairs(slots, |slot| [origin(slot).x2, origin(slot).y2]);
                return self.grown([&top_left, &bottom_right], &before, &after);
            }
        };
        let halves = self.pairs(slots, |slot| {
            let Size { width, height } = head.prior(*grid, slot);
            [width / 2.0, height / 2.0]
        });
        let origins = self.pairs(slots, |slot| origin(slot).center());
        let offsets = self.op("Mul", &[&position, &span], &[]);
        let centres = self.op("Add", &[&offsets, &origins], &[]);
        let reach = self.op("Mul", &[&ratio, &halves], &[]);
        self.grown([&centres, &centres], &reach, &reach)
    }

    /// The centres and the sizes of `[batch, boxes, corners]`.
    pub(super) fn centres_and_sizes(&mut self, corners: &str) -> [String; 2] {
        let [top_left, bottom_right] = self.split(corners, 2, [2, 2]);
        let sums = self.op("Add", &[&top_left, &bottom_right], &[]);
        [self.with_scalar("Mul", &sums, 0.5), self.op("Sub", &[&bottom_right, &top_left], &[])]
    }

    /// Boxes whose first `corners` are moved up and left by `before`, and whose second by `after`.
    fn grown(&mut self, corners: [&str; 2], before: &str, after: &str) -> String {
        let top_left = self.op("Sub", &[corners[0], before], &[]);
        let bottom_right = self.op("Add", &[corners[1], after], &[]);
        self.concat(&[top_left, bottom_right], 2)
    }

    fn capped_exp(&mut self, exponents: &str) -> String {
        let capped = self.with_scalar("Min", exponents, MAX_EXPONENT);
        self.op("Exp", &[&capped], &[])
    }

    /// From `[batch, slots, 4 × bins]` outputs to `[batch, slots, 4]` distances in strides.
    fn distances(&mut self, outputs: &str, level: &Level, bins: usize) -> String {
        let rounded = level.head.rounded_constants(level.grid).map(|constants| &constants.bins);
        if bins == 1 {
            return self.with_scalar("Mul", outputs, rounded.map_or(1.0, |values| values[0]));
        }
        let by_edge = self.reshape(outputs, &[level.slots(), 4, bins]);
        let weights = self.op("Softmax", &[&by_edge], &[Attribute::integer("axis", 3)]);
        let exact: Vec<f32> = (0..bins).map(|bin| bin as f32).collect();
        let values = self.floats(&[bins, 1], rounded.unwrap_or(&exact));
        let means = self.op("MatMul", &[&weights, &values], &[]);
        self.reshape(&means, &[level.slots(), 4])
    }

    /// A `[slots, 2]` constant.
    fn pairs(&mut self, slots: &[Slot], pair: impl Fn(Slot) -> [f32; 2]) -> String {
        let values: Vec<f32> = slots.iter().copied().flat_map(pair).collect();
        self.floats(&[slots.len(), 2], &values)
    }
}
