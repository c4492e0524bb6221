//! labelme and AnyLabeling: a JSON file of shapes for each picture.

use foldhash::HashMap;
use serde::Deserialize;

use crate::json::fields::{Flag, Name, Number};
use crate::problem::Fault;
use crate::reading::labels::{Labels, Object, PictureLabels, stated_size};
use crate::reading::reader::{Method, Reader};
use crate::reading::shapes::{around, from_center};
use crate::{json, limits};

pub(crate) const READER: Reader = Reader {
    name: "labelme",
    extensions: &["json"],
    sniff: |_, start| {
        let has = |key| json::has_key(start, key);
        has("imageData") || has("imagePath") || (has("shapes") && has("points") && has("label"))
    },
    method: Method::PerPicture { parse, limit: limits::LISTING_BYTES },
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with shapes")]
struct File {
    shapes: Vec<Shape>,
    image_path: Option<String>,
    #[serde(alias = "imagewidth", alias = "ImageWidth", alias = "image_width")]
    image_width: Option<Number>,
    #[serde(alias = "imageheight", alias = "ImageHeight", alias = "image_height")]
    image_height: Option<Number>,
}

#[derive(Deserialize)]
#[serde(expecting = "a shape")]
struct Shape {
    label: Name,
    points: Vec<[Number; 2]>,
    /// Old versions have only polygons, and do not say so.
    #[serde(alias = "shapeType", alias = "Shape_type", alias = "SHAPE_TYPE")]
    shape_type: Option<String>,
    group_id: Option<Name>,
    #[serde(default)]
    difficult: Flag,
}

fn parse(bytes: &[u8]) -> Result<Labels, Fault> {
    let text = crate::text::decode(bytes)?;
    let file: File = match json::parse(&text) {
        // Other JSON files may lie among the labels.
        Err(_) if json::is_valid(&text) && !json::has_key(&text, "shapes") => {
            return Ok(Labels::default());
        }
        parsed => parsed?,
    };
    let mut picture = PictureLabels {
        name: file.image_path.unwrap_or_default(),
        size: stated_size(file.image_width.map(f64::from), file.image_height.map(f64::from)),
        ..PictureLabels::default()
    };
    for shape in join_groups(file.shapes) {
        let kind = shape.kind();
        let points: Vec<_> = shape.points.iter().map(|point| point.map(f64::from)).collect();
        let bounds = match (&*kind, &points[..]) {
            ("circle", &[[x, y], [edge_x, edge_y]]) => {
                let diameter = 2.0 * (edge_x - x).hypot(edge_y - y);
                Some(from_center([x, y, diameter, diameter]))
            }
            // A rotated rectangle has its four corners as they lie, and a mask two of its box.
            (
                "rectangle" | "polygon" | "rotation" | "oriented_rectangle" | "quadrilateral"
                | "mask",
                _,
            ) => around(points),
            _ => None,
        };
        match bounds {
            Some(bounds) => {
                let object = Object::new(&shape.label.0, bounds, None)?;
                picture.objects.push(Object { difficult: shape.difficult.0, ..object });
            }
            None => picture.boxless.push(kind),
        }
    }
    Ok(picture.into())
}

impl Shape {
    fn kind(&self) -> String {
        self.shape_type.as_deref().unwrap_or("polygon").trim().to_ascii_lowercase()
    }
}

/// Polygons with one label and group are the visible pieces of one object.
fn join_groups(shapes: Vec<Shape>) -> Vec<Shape> {
    let mut joined: Vec<Shape> = Vec::with_capacity(shapes.len());
    let mut groups = HashMap::default();
    for shape in shapes {
        let place = match &shape.group_id {
            Some(group) if shape.kind() == "polygon" => {
                *groups.entry((shape.label.clone(), group.clone())).or_insert(joined.len())
            }
            _ => joined.len(),
        };
        match joined.get_mut(place) {
            Some(first) => first.points.extend(shape.points),
            None => joined.push(shape),
        }
    }
    joined
}
