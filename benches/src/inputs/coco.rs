//! COCO files in the proportions of the real ones: seven objects an image, each with a polygon.

use std::f32::consts::TAU;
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
            let (area, crowd) = (0.785 * rect.area(), u8::from(boxes.rng.random_bool(0.01)));
            let (start, polygon) = (record(image, class_id, rect), ellipse(rect));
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
    (1..=CLASSES).try_for_each(|id| write!(classes, r#"{{"id":{id},"name":"class {id}"}},"#))?;
    let [images, labels, results, classes] =
        [&images, &labels, &results, &classes].map(|list| list.trim_end_matches(','));
    let lists = format!(r#""images":[{images}],"annotations":[{labels}],"categories":[{classes}]"#);
    Ok([format!(r#"{{"info":{{}},{lists}}}"#), format!("[{results}]")])
}

/// The start of an object, which labels and results share.
fn record(image: usize, class_id: usize, rect: Rect) -> String {
    let (category, Size { width, height }) = (class_id + 1, rect.size());
    let bbox = format!("[{:.2},{:.2},{width:.2},{height:.2}]", rect.x1, rect.y1);
    format!(r#"{{"image_id":{image},"category_id":{category},"bbox":{bbox}"#)
}

fn ellipse(rect: Rect) -> String {
    let ([x, y], Size { width, height }) = (rect.center(), rect.size());
    let point = |step: u8| {
        let (sin, cos) = (TAU * f32::from(step) / 24.0).sin_cos();
        format!("{:.2},{:.2}", x + cos * width / 2.0, y + sin * height / 2.0)
    };
    (0..24).map(point).collect::<Vec<_>>().join(",")
}
