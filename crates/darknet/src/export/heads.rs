//! Each head as a yolo, region or detection section.

use std::fmt::Display;

use gridsight_encoding::{BoxCoding, ClassActivation, Head, Layout};
use gridsight_geometry::Overlap;
use gridsight_model::{Activation, NodeId, Op, Output};

use super::{Writer, listed};
use crate::Error;

impl Writer<'_> {
    pub(super) fn head(&mut self, Output { node, head }: &Output) -> Result<(), Error> {
        use ClassActivation::{Identity, Sigmoid, Softmax};
        self.go_to(*node);
        let classes = ("classes", &head.classes as &dyn Display);
        match (&head.layout, head.coding, head.class_activation) {
            (Layout::Cellwise { side, boxes }, BoxCoding::Direct { sqrt }, Identity | Softmax) => {
                let sqrt = u8::from(sqrt);
                let softmax = u8::from(head.class_activation == Softmax);
                let grid = [classes, ("coords", &4), ("side", side), ("num", boxes)];
                let rest = [("softmax", &softmax as _), ("sqrt", &sqrt as _), ("rescore", &1 as _)];
                self.section("detection", &[&grid[..], &rest].concat());
            }
            (Layout::Anchored { anchors }, BoxCoding::Exponential { scale_xy: 1.0 }, Softmax) => {
                let shape = self.shapes[*node];
                let cell = head.grid(self.model.input(), shape.rows, shape.cols).cell();
                let sides =
                    anchors.iter().flat_map(|a| [a.width / cell.width, a.height / cell.height]);
                let grid =
                    [("anchors", &listed(sides) as _), ("num", &anchors.len() as _), classes];
                let rest = [("coords", &4 as _), ("softmax", &1 as _), ("bias_match", &1 as _)];
                self.section("region", &[&grid[..], &rest].concat());
            }
            (Layout::AnchorFree { .. }, ..) => {
                let reason = "Darknet has no anchor-free head; export to ONNX, or train a model \
                              with anchors, as `train --model mobilenetv3-small` does";
                return Err(self.refuse(*node, reason));
            }
            (_, BoxCoding::Exponential { scale_xy }, Sigmoid) => self.yolo(head, scale_xy, false),
            (_, BoxCoding::Squared { scale_xy }, Sigmoid) => {
                if !self.can_apply_logistic(*node) {
                    self.activate(head.channels(), Activation::Logistic);
                }
                self.yolo(head, scale_xy, true);
            }
            _ => return Err(self.refuse(*node, "no head has this box coding and class activation")),
        }
        Ok(())
    }

    fn yolo(&mut self, head: &Head, scale_xy: f32, new_coords: bool) {
        // Training in Darknet compares each truth with the anchors of all heads.
        let all = self.model.spec().anchors();
        let mask =
            listed(head.anchors().iter().filter_map(|own| all.iter().position(|a| a == own)));
        let anchors = listed(all.iter().flat_map(|anchor| [anchor.width, anchor.height]));
        let count = all.len();
        let overlap = self.model.spec().overlap;
        let mut entries: Vec<(&str, &dyn Display)> = vec![
            ("mask", &mask),
            ("anchors", &anchors),
            ("classes", &head.classes),
            ("num", &count),
        ];
        if scale_xy != 1.0 {
            entries.push(("scale_x_y", &scale_xy));
        }
        if new_coords {
            entries.push(("new_coords", &1));
        }
        if let Overlap::DistanceIou { exponent } = &overlap {
            entries.extend([("nms_kind", &"diounms" as _), ("beta_nms", exponent as _)]);
        }
        // Only OpenCV reads this. Without it, it would zero every score up to 0.2.
        entries.push(("thresh", &0.001));
        self.section("yolo", &entries);
    }

    /// Whether node `id` can apply the logistic that Darknet's `new_coords` head leaves to it.
    pub(super) fn can_apply_logistic(&self, id: NodeId) -> bool {
        let graph = self.model.graph();
        let node = &graph.nodes()[id];
        let mut heads = graph.outputs().iter().filter(|output| output.node == id).peekable();
        heads.peek().is_some()
            && heads.all(|output| matches!(output.head.coding, BoxCoding::Squared { .. }))
            && matches!((node.op, node.activation), (Op::Conv(_), Activation::Linear))
            && graph.nodes().iter().all(|other| !other.inputs.contains(&id))
    }
}
