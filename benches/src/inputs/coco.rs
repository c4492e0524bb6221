//! COCO files in the proportions of the real ones: seven objects an image, each with a polygon.

use std::f32::consts::{FRAC_PI_4, TAU};
use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use gridsight::geometry::{ImageSize, Rect, Size, Truth};
use rand::RngExt;

use super::Inputs;
use super::boxes::{Boxes, CLASSES};

impl Inputs {
    /// An annotation file for `images` images, and a results file with 15 detections an image.
    pub(crate) fn coco(&self, images: usize) -> Result<[PathBuf; 2]> {
        let folder = self.once(&format!("coco-{images}"), |folder| {
            let [truth, results] = texts(images)?;
            gridsight::files::write(&folder.join("truth.json"), truth)?;
            Ok(gridsight::files::write(&folder.join("results.json"), results)?)
        })?;
        Ok([folder.join("truth.json"), folder.join("results.json")])
    }
}

fn texts(count: usize) -> Result<[String; 2]> {
    let mut boxes = Boxes::in_picture(ImageSize::new(640, 480));
    let [mut images, mut labels, mut results, mut classes] = [const { String::new() }; 4];
    let mut id = 0;
    for image in 1..=count {
        write!(
            images,
            r#"{{"id":{image},"file_name":"{image:012}.jpg","width":640,"height":480}},"#
        )?;
        let objects = boxes.rng.random_range(0..15);
        let truths = boxes.truths(objects);
        for &Truth { class_id, rect } in &truths {
            id += 1;
            let start = record(image, class_id, rect);
            let polygon = ellipse(rect);
            let area = FRAC_PI_4 * rect.area();
            let crowd = u8::from(boxes.rng.random_bool(0.01));
            write!(labels, r#"{start},"id":{id},"area":{area:.2},"iscrowd":{crowd},"#)?;
            write!(labels, r#""segmentation":[[{polygon}]]}},"#)?;
        }
        for _ in 0..15 {
            let index = boxes.rng.random_range(0..15);
            let aim = truths.get(index).copied().unwrap_or_else(|| boxes.truth());
            let found = boxes.near(aim);
            let start = record(image, found.class_id, found.rect);
            write!(results, r#"{start},"score":{:.5}}},"#, found.score)?;
        }
    }
    for id in 1..=CLASSES {
        write!(classes, r#"{{"id":{id},"name":"class {id}"}},"#)?;
    }
    let [images, labels, results, classes] =
        [&images, &labels, &results, &classes].map(|list| list.trim_end_matches(','));
    let lists = format!(r#""images":[{images}],"annotations":[{labels}],"categories":[{classes}]"#);
    Ok([format!(r#"{{"info":{{}},{lists}}}"#), format!("[{results}]")])
}

/// The start of a JSON object, which labels and results share.
fn record(image: usize, class_id: usize, rect: Rect) -> String {
    let category = class_id + 1;
    let Size { width, height } = rect.size();
    let bbox = format!("[{:.2},{:.2},{width:.2},{height:.2}]", rect.x1, rect.y1);
    format!(r#"{{"image_id":{image},"category_id":{category},"bbox":{bbox}"#)
}

fn ellipse(rect: Rect) -> String {
    let [x, y] = rect.center();
    let point = |step: u8| {
        let (sin, cos) = (TAU * f32::from(step) / 24.0).sin_cos();
        format!("{:.2},{:.2}", x + cos * rect.width() / 2.0, y + sin * rect.height() / 2.0)
    };
    (0..24).map(point).collect::<Vec<_>>().join(",")
}
