//! Apple's Create ML: a JSON list of pictures, whose boxes are a centre and a size in pixels.

use serde::Deserialize;

use crate::json;
use crate::json::fields::{Name, Number};
use crate::problem::Fault;
use crate::reading::labels::{Labels, Object, PictureLabels};
use crate::reading::reader::{Method, Reader};
use crate::reading::shapes::{from_center, rotated};

pub(crate) const READER: Reader = Reader {
    name: "CreateML",
    extensions: &["json"],
    sniff: |_, start| sniff(start),
    method: Method::Listing { parse },
};

fn sniff(start: &str) -> bool {
    let has = |key| json::has_key(start, key);
    let is_annotated_list =
        start.trim_start().starts_with('[') && (has("annotations") || has("annotation"));
    // Label Studio's own export has the same outer keys, and a `result` in each annotation.
    let starts_with_backgrounds =
        (has("image") || has("imagefilename")) && !has("result") && !has("label");
    is_annotated_list && (has("coordinates") || starts_with_backgrounds)
}

#[derive(Deserialize)]
#[serde(expecting = "an image with its annotations")]
struct Image {
    #[serde(alias = "imagefilename", alias = "imageFilename", alias = "imageURL", alias = "path")]
    image: String,
    #[serde(alias = "annotation")]
    annotations: Vec<Annotation>,
}

#[derive(Deserialize)]
#[serde(expecting = "an annotation")]
struct Annotation {
    label: Name,
    coordinates: Coordinates,
}

#[derive(Deserialize)]
#[serde(expecting = "x, y, width and height")]
struct Coordinates {
    x: Number,
    y: Number,
    width: Number,
    height: Number,
    /// In degrees. Apple has none, but some converters add it.
    rotation: Option<Number>,
}

fn parse(bytes: &[u8]) -> Result<Labels, Fault> {
    let images: Vec<Image> = json::parse(&crate::text::decode(bytes)?)?;
    let mut labels = Labels::default();
    for Image { image: name, annotations } in images {
        let mut objects = Vec::with_capacity(annotations.len());
        for Annotation { label, coordinates } in annotations {
            let Coordinates { x, y, width, height, rotation } = coordinates;
            let bounds = rotated(
                from_center([x.0, y.0, width.0, height.0]),
                rotation.map_or(0.0, f64::from),
            );
            let object = Object::new(&label.0, bounds, None);
            objects.push(object.map_err(|fault| format!("in {name}, {}", fault.message))?);
        }
        labels.pictures.push(PictureLabels { name, objects, ..PictureLabels::default() });
    }
    Ok(labels)
}
