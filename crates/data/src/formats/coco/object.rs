//! One annotation. Its box is its `bbox`, perhaps rotated, or else the one around its outline.

use std::fmt;

use gridsight_geometry::{Annotation, Xywh};
use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_json::Value;

use super::segmentation;
use crate::ImageId;
use crate::json::fields::{Flag, Number, Whole};
use crate::reading::shapes::rotated;

/// An annotation, read without its `segmentation`.
#[derive(Deserialize)]
#[serde(from = "Fields<IgnoredAny>")]
pub(super) struct Object {
    pub(super) image_id: ImageId,
    pub(super) category_id: i64,
    /// `None` if nothing gives it a box.
    pub(super) bounds: Option<Xywh>,
    /// Whether it has no `bbox` to speak of, and so must be read as [`Outlined`].
    pub(super) needs_outline: bool,
    area: Option<f64>,
    crowd: bool,
    difficult: bool,
}

impl Object {
    pub(super) fn annotation(&self, class_id: usize) -> Annotation {
        let plain = Annotation::new(class_id, self.bounds.unwrap_or([0.0; 4].into()));
        Annotation {
            area: self.area.unwrap_or(plain.area),
            crowd: self.crowd,
            difficult: self.difficult,
            ..plain
        }
    }
}

/// An annotation whose `segmentation` stands in for a missing box.
#[derive(Deserialize)]
#[serde(from = "Fields<Value>")]
pub(super) struct Outlined(pub(super) Object);

#[derive(Deserialize)]
#[serde(expecting = "an annotation")]
struct Fields<Segmentation> {
    image_id: ImageId,
    category_id: Whole,
    #[serde(default, deserialize_with = "optional_box")]
    bbox: Option<Xywh>,
    #[serde(default)]
    segmentation: Segmentation,
    area: Option<Number>,
    #[serde(default, alias = "isCrowd", alias = "is_crowd", alias = "IsCrowd", alias = "ISCROWD")]
    iscrowd: Flag,
    #[serde(default)]
    difficult: Flag,
    /// CVAT writes a turned box as it was before, and the degrees among its attributes.
    #[serde(default, rename = "attributes", deserialize_with = "rotation")]
    degrees: Option<f64>,
    /// Where converters put those degrees.
    rotation: Option<Number>,
}

impl<Segmentation> From<Fields<Segmentation>> for Object {
    #[inline]
    fn from(fields: Fields<Segmentation>) -> Self {
        let bounds = match (fields.bbox, fields.degrees.or(fields.rotation.map(f64::from))) {
            (Some(bbox), Some(degrees)) => Some(rotated(bbox, degrees)),
            (bbox, _) => bbox,
        };
        Self {
            image_id: fields.image_id,
            category_id: fields.category_id.0,
            bounds,
            // Some converters of masks write a box of zeros.
            needs_outline: fields.bbox.is_none_or(|bbox| <[f64; 4]>::from(bbox) == [0.0; 4]),
            area: fields.area.map(f64::from),
            crowd: fields.iscrowd.0,
            difficult: fields.difficult.0,
        }
    }
}

impl From<Fields<Value>> for Outlined {
    fn from(mut fields: Fields<Value>) -> Self {
        let outline = fields.segmentation.take();
        let mut object = Object::from(fields);
        if object.needs_outline {
            object.bounds = segmentation::bounds(&outline).or(object.bounds);
        }
        Self(object)
    }
}

fn rotation<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let attributes = Value::deserialize(deserializer)?;
    let degrees = Option::<Number>::deserialize(&attributes["rotation"])
        .map_err(|_| de::Error::custom("the rotation is not a number"))?;
    Ok(degrees.map(f64::from))
}

/// Four numbers, or `[]` or `null` for none.
fn optional_box<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Xywh>, D::Error> {
    struct BoxVisitor;

    impl<'de> Visitor<'de> for BoxVisitor {
        type Value = Option<Xywh>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of x, y, width and height")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            let mut values = [0.0; 4];
            let mut count = 0;
            while let Some(Number(value)) = items.next_element()? {
                values[count % 4] = value;
                count += 1;
            }
            match count {
                0 => Ok(None),
                4 => Ok(Some(values.into())),
                _ => Err(de::Error::invalid_length(count, &self)),
            }
        }
    }
    deserializer.deserialize_any(BoxVisitor)
}
