//! The sections that say what an output means: yolo, region and detection.

use gridsight_encoding::{BoxCoding, ClassActivation, Head};
use gridsight_geometry::{Overlap, Size};
use gridsight_model::{Activation, NodeId, Output, Shape, limits};

use super::Importer;
use crate::Error;
use crate::cfg::{Section, quoted};

/// The power of the distance penalty in `greedynms`, and `beta_nms` by default.
const GREEDY_EXPONENT: f32 = 0.6;

impl Importer {
    pub(super) fn yolo(&mut self, section: &Section) -> Result<(), Error> {
        let all = anchors(section)?;
        let pick = |index: i32| {
            let outside = || format!("mask lists anchor {index}, but num is {}", all.len());
            let anchor = usize::try_from(index).ok().and_then(|index| all.get(index));
            anchor.copied().ok_or_else(|| section.error_at("mask", outside()))
        };
        let anchors = match section.integers("mask")? {
            Some(mask) => mask.into_iter().map(pick).collect::<Result<_, _>>()?,
            None => all.clone(),
        };
        let node = self.previous(section)?;
        let scale_xy = section.real("scale_x_y", 1.0)?;
        let coding = if section.flag("new_coords")? {
            self.move_logistic_to_head(section, node)?;
            BoxCoding::Squared { scale_xy }
        } else {
            BoxCoding::Exponential { scale_xy }
        };
        self.overlap = match section.text("nms_kind").unwrap_or("default") {
            "default" => Overlap::Iou,
            "greedynms" => Overlap::DistanceIou { exponent: GREEDY_EXPONENT },
            "diounms" => {
                Overlap::DistanceIou { exponent: section.real("beta_nms", GREEDY_EXPONENT)? }
            }
            other => {
                let known = "default, greedynms or diounms";
                let problem = format!("nms_kind must be {known}, not {}", quoted(other));
                return Err(section.error_at("nms_kind", problem));
            }
        };
        self.head(
            section,
            node,
            Head { coding, ..Head::v3(anchors, section.count("classes", 20)?) },
        )
    }

    pub(super) fn region(&mut self, section: &Section) -> Result<(), Error> {
        section.refuse_switches(&["background", "classfix"])?;
        section.refuse("tree")?;
        four_coords(section, 4)?;
        let node = self.previous(section)?;
        let input = Size::from(self.input);
        let grid = self.shapes[node];
        let cell = Size::new(input.width / grid.cols as f32, input.height / grid.rows as f32);
        let in_pixels =
            |cells: Size| Size::new(cells.width * cell.width, cells.height * cell.height);
        let anchors: Vec<Size> = anchors(section)?.into_iter().map(in_pixels).collect();
        let mut head = Head::v3(anchors, section.count("classes", 20)?);
        if section.flag("softmax")? {
            head.class_activation = ClassActivation::Softmax;
        }
        self.head(section, node, head)
    }

    pub(super) fn detection(&mut self, section: &Section) -> Result<(), Error> {
        four_coords(section, 1)?;
        let side = section.count("side", 7)?;
        let boxes = section.count("num", 1)?;
        let mut head = Head::v1(side, boxes, section.count("classes", 1)?);
        head.coding = BoxCoding::Direct { sqrt: section.flag("sqrt")? };
        if section.flag("softmax")? {
            head.class_activation = ClassActivation::Softmax;
        }
        let node = self.previous(section)?;
        let shape = self.shapes[node];
        if shape != Shape::new(shape.channels, 1, 1) {
            return Err(section.error("must follow a [connected] section"));
        }
        self.head(section, node, head)
    }

    /// With `new_coords`, Darknet's convolution applies the logistic. Here the head does.
    fn move_logistic_to_head(&mut self, section: &Section, node: NodeId) -> Result<(), Error> {
        if node + 1 != self.nodes.len() || self.nodes[node].activation != Activation::Logistic {
            let problem = "new_coords=1 must directly follow a layer with activation=logistic";
            return Err(section.error_at("new_coords", problem));
        }
        self.nodes[node].activation = Activation::Linear;
        self.without_logistic.push(node);
        Ok(())
    }

    fn head(&mut self, section: &Section, node: NodeId, head: Head) -> Result<(), Error> {
        let classes = head.classes;
        let needed = head.channels();
        let found = self.shapes[node].channels;
        if needed != found {
            let key = if section.kind == "detection" { "output" } else { "filters" };
            let boxes = head.boxes_per_cell();
            return Err(section.error(format!(
                "with classes={classes} and {boxes} boxes a cell needs {key}={needed} \
                 in the layer before it, not {found}"
            )));
        }
        if let Some(first) = self.outputs.first().filter(|first| first.head.classes != classes) {
            let problem =
                format!("has classes={classes}, but an earlier head has {}", first.head.classes);
            return Err(section.error_at("classes", problem));
        }
        self.outputs.push(Output { node, head });
        Ok(())
    }
}

/// All `num` anchors, in the section's own unit.
fn anchors(section: &Section) -> Result<Vec<Size>, Error> {
    let count = section.count("num", 1)?;
    if count > limits::BRANCHES {
        return Err(
            section.error_at("num", format!("num is over the limit of {}", limits::BRANCHES))
        );
    }
    let sides = section.reals("anchors", 2 * count)?;
    Ok(sides.chunks_exact(2).map(|pair| Size::new(pair[0], pair[1])).collect())
}

fn four_coords(section: &Section, default: usize) -> Result<(), Error> {
    match section.count("coords", default)? {
        4 => Ok(()),
        other => Err(section.error_at("coords", format!("coords must be 4, not {other}"))),
    }
}
