//! YOLOv2 to v4 as their authors published them.

use gridsight_encoding::{BoxCoding, ClassActivation, Head};
use gridsight_geometry::{ImageSize, Overlap, ResizeMode, Size};

use super::sections::Sections;
use crate::{Activation, Error, Op, Rearrangement, Spec};

/// COCO's, which they were published for.
pub(super) const CLASSES: usize = 80;

#[derive(Debug)]
pub(super) struct Official {
    pub(super) name: &'static str,
    side: u32,
    overlap: Overlap,
    build: fn(&mut Sections, usize),
}

const GREEDY: Overlap = Overlap::DistanceIou { exponent: 0.6 };

pub(super) static ALL: [Official; 7] = [
    Official { name: "yolov2", side: 608, overlap: Overlap::Iou, build: v2 },
    Official { name: "yolov2-tiny", side: 416, overlap: Overlap::Iou, build: v2_tiny },
    Official { name: "yolov3", side: 608, overlap: Overlap::Iou, build: |s, c| v3(s, c, false) },
    Official { name: "yolov3-spp", side: 608, overlap: Overlap::Iou, build: |s, c| v3(s, c, true) },
    Official { name: "yolov3-tiny", side: 416, overlap: Overlap::Iou, build: v3_tiny },
    Official { name: "yolov4", side: 608, overlap: GREEDY, build: v4 },
    Official { name: "yolov4-tiny", side: 416, overlap: GREEDY, build: v4_tiny },
];

impl Official {
    pub(super) fn input(&self) -> ImageSize {
        ImageSize::square(self.side)
    }

    pub(super) fn spec(&self, classes: Vec<String>, input: ImageSize) -> Result<Spec, Error> {
        let mut sections = Sections::new();
        (self.build)(&mut sections, classes.len());
        let graph = sections.net.finish()?;
        let resize = ResizeMode::Stretch;
        let spec = Spec { graph, classes, input, resize, overlap: self.overlap };
        spec.validate()?;
        Ok(spec)
    }
}

// Widths and heights in turn: YOLOv2's in cells of 32 pixels, and the others in pixels.
const V2_ANCHORS: [f32; 10] =
    [0.57273, 0.677385, 1.87446, 2.06253, 3.33843, 5.47434, 7.88282, 3.52778, 9.77052, 9.16828];
const V3_ANCHORS: [[u16; 6]; 3] =
    [[10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]];
const V4_ANCHORS: [[u16; 6]; 3] =
    [[12, 16, 19, 36, 40, 28], [36, 75, 76, 55, 72, 146], [142, 110, 192, 243, 459, 401]];
const TINY_ANCHORS: [u16; 12] = [10, 14, 23, 27, 37, 58, 81, 82, 135, 169, 344, 319];

fn region(classes: usize) -> Head {
    let anchors = V2_ANCHORS.chunks(2).map(|cells| Size::new(cells[0] * 32.0, cells[1] * 32.0));
    Head {
        class_activation: ClassActivation::Softmax,
        ..Head::v3(Vec::from_iter(anchors), classes)
    }
}

fn yolo(sides: &[u16], scale_xy: f32, classes: usize) -> Head {
    let anchors = sides.chunks(2).map(|pixels| Size::new(pixels[0].into(), pixels[1].into()));
    Head {
        coding: BoxCoding::Exponential { scale_xy },
        ..Head::v3(Vec::from_iter(anchors), classes)
    }
}

fn v2(s: &mut Sections, classes: usize) {
    let mut fine = s.conv(32, 3);
    for (filters, pairs) in [(64, 0), (128, 1), (256, 1), (512, 2), (1024, 2)] {
        fine = s.last;
        s.pool(2, 2);
        s.conv(filters, 3);
        s.alternate(filters / 2, 2 * pairs);
    }
    s.conv(1024, 3);
    let coarse = s.conv(1024, 3);
    s.back_to(fine);
    s.conv(64, 1);
    s.op(Op::Rearrange { order: Rearrangement::Reorg(2) });
    s.join(coarse);
    s.predict(1024, region(classes));
}

/// The backbone of both early tiny networks. Gives its map at stride 16.
fn tiny_backbone(s: &mut Sections) -> usize {
    let maps = [16, 32, 64, 128, 256, 512].map(|filters| {
        let map = s.conv(filters, 3);
        s.pool(2, if filters == 512 { 1 } else { 2 });
        map
    });
    s.conv(1024, 3);
    maps[4]
}

fn v2_tiny(s: &mut Sections, classes: usize) {
    tiny_backbone(s);
    s.predict(512, region(classes));
}

/// The two heads of both later tiny networks.
fn tiny_heads(s: &mut Sections, fine: usize, [coarse_head, fine_head]: [Head; 2]) {
    let coarse = s.conv(256, 1);
    s.predict(512, coarse_head);
    s.back_to(coarse);
    s.enlarge(128);
    s.join(fine);
    s.predict(256, fine_head);
}

fn v3_tiny(s: &mut Sections, classes: usize) {
    let fine = tiny_backbone(s);
    tiny_heads(s, fine, [6..12, 0..6].map(|sides| yolo(&TINY_ANCHORS[sides], 1.0, classes)));
}

/// Filters and residual blocks of each stage of Darknet-53.
const STAGES: [(usize, usize); 5] = [(64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)];

fn v3(s: &mut Sections, classes: usize, has_spp: bool) {
    s.conv(32, 3);
    let maps = STAGES.map(|(filters, blocks)| {
        s.halve(filters);
        s.residuals(filters / 2, filters, blocks)
    });
    let mut branch = if has_spp {
        s.alternate(512, 3);
        s.spp();
        s.alternate(512, 3)
    } else {
        s.alternate(512, 5)
    };
    s.predict(1024, yolo(&V3_ANCHORS[2], 1.0, classes));
    for (level, filters) in [(1, 256), (0, 128)] {
        s.back_to(branch);
        s.enlarge(filters);
        s.join(maps[level + 2]);
        branch = s.alternate(filters, 5);
        s.predict(2 * filters, yolo(&V3_ANCHORS[level], 1.0, classes));
    }
}

fn v4(s: &mut Sections, classes: usize) {
    s.activation = Activation::Mish;
    s.conv(32, 3);
    let maps = STAGES.map(|(filters, blocks)| {
        // Half of the channels go round the blocks, but for the first stage, which keeps them all.
        let input = s.halve(filters);
        let part = (filters / 2).max(64);
        let bypass = s.conv(part, 1);
        s.back_to(input);
        s.conv(part, 1);
        s.residuals(filters / 2, part, blocks);
        s.conv(part, 1);
        s.join(bypass);
        s.conv(filters, 1)
    });
    s.activation = Activation::Leaky;
    s.alternate(512, 3);
    s.spp();
    let coarse = s.alternate(512, 3);
    let [middle, mut branch] = [(3, 256), (2, 128)].map(|(stage, filters)| {
        let above = s.enlarge(filters);
        s.back_to(maps[stage]);
        s.conv(filters, 1);
        s.join(above);
        s.alternate(filters, 5)
    });
    s.predict(256, yolo(&V4_ANCHORS[0], 1.2, classes));
    for (level, beside, filters, scale_xy) in [(1, middle, 256, 1.1), (2, coarse, 512, 1.05)] {
        s.back_to(branch);
        s.halve(filters);
        s.join(beside);
        branch = s.alternate(filters, 5);
        s.predict(2 * filters, yolo(&V4_ANCHORS[level], scale_xy, classes));
    }
}

fn v4_tiny(s: &mut Sections, classes: usize) {
    s.halve(32);
    s.halve(64);
    let [.., fine] = [64, 128, 256].map(|filters| {
        let whole = s.conv(filters, 3);
        let half = filters / 2;
        s.op(Op::Slice { start: half, channels: half });
        let first = s.conv(half, 3);
        s.conv(half, 3);
        s.join(first);
        let mixed = s.conv(filters, 1);
        s.merge(Op::Concat, &[whole, mixed]);
        s.pool(2, 2);
        mixed
    });
    s.conv(512, 3);
    tiny_heads(s, fine, [6..12, 2..8].map(|sides| yolo(&TINY_ANCHORS[sides], 1.05, classes)));
}
