//! One annotation, and the three places that its box may come from.

use std::fmt;

use gridsight_geometry::{Annotation, Xywh};
use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::ImageId;
use crate::json::fields::{Flag, Number, Whole};
use crate::reading::shapes::{around, rotated};
use crate::text::finite;

#[derive(Deserialize)]
#[serde(from = "Fields")]
pub(super) struct Object {
    pub(super) image_id: ImageId,
    pub(super) category_id: i64,
    /// `None` if it has neither a box nor a polygon.
    pub(super) bounds: Option<Xywh>,
    /// Whether it has no box of its own, so that `bounds` is right only if polygons were kept.
    pub(super) needs_polygons: bool,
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

#[derive(Deserialize)]
#[serde(expecting = "an annotation")]
struct Fields {
    image_id: ImageId,
    category_id: Whole,
    #[serde(default, deserialize_with = "optional_box")]
    bbox: Option<Xywh>,
    #[serde(default)]
    segmentation: Outline,
    area: Option<Number>,
    #[serde(default, alias = "isCrowd", alias = "is_crowd")]
    iscrowd: Flag,
    #[serde(default)]
    difficult: Flag,
    /// CVAT writes a turned box as it was before, and the degrees among its attributes.
    #[serde(default, rename = "attributes", deserialize_with = "rotation")]
    degrees: f64,
}

impl From<Fields> for Object {
    fn from(fields: Fields) -> Self {
        // Some converters of masks write a box of zeros.
        let own = fields.bbox.filter(|bbox| <[f64; 4]>::from(*bbox) != [0.0; 4]);
        let turned = own.map(|bbox| rotated(bbox, fields.degrees));
        Self {
            image_id: fields.image_id,
            category_id: fields.category_id.0,
            bounds: turned.or_else(|| around(fields.segmentation.0)).or(fields.bbox),
            needs_polygons: own.is_none(),
            area: fields.area.map(f64::from),
            crowd: fields.iscrowd.0,
            difficult: fields.difficult.0,
        }
    }
}

fn rotation<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let degrees = match &Value::deserialize(deserializer)?["rotation"] {
        Value::Null => Some(0.0),
        Value::String(text) => finite(text),
        other => other.as_f64(),
    };
    degrees.ok_or_else(|| de::Error::custom("the rotation is not a number"))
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

/// The points of a `segmentation`: none for a run-length mask, or if polygons were not kept.
#[derive(Default)]
struct Outline(Vec<[f64; 2]>);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Piece::deserialize(deserializer)? {
            Piece::Points(points) => Self(points),
            Piece::Number(_) | Piece::Other => Self::default(),
        })
    }
}

/// Anything within a `segmentation`. Its lists of numbers may be nested to any depth.
enum Piece {
    Number(f64),
    Points(Vec<[f64; 2]>),
    Other,
}

impl<'de> Deserialize<'de> for Piece {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PieceVisitor)
    }
}

struct PieceVisitor;

impl<'de> Visitor<'de> for PieceVisitor {
    type Value = Piece;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("polygons or a mask")
    }

    fn visit_f64<E>(self, number: f64) -> Result<Piece, E> {
        Ok(Piece::Number(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Piece, E> {
        Ok(Piece::Number(number as f64))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Piece, E> {
        Ok(Piece::Number(number as f64))
    }

    fn visit_str<E>(self, text: &str) -> Result<Piece, E> {
        Ok(finite(text).map_or(Piece::Other, Piece::Number))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Piece, E> {
        Ok(Piece::Other)
    }

    fn visit_unit<E>(self) -> Result<Piece, E> {
        Ok(Piece::Other)
    }

    fn visit_map<A: MapAccess<'de>>(self, mask: A) -> Result<Piece, A::Error> {
        IgnoredAny.visit_map(mask).map(|_| Piece::Other)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Piece, A::Error> {
        let mut points = Vec::new();
        let mut pending_x = None;
        while let Some(piece) = items.next_element()? {
            match (piece, pending_x.take()) {
                (Piece::Number(x), None) => pending_x = Some(x),
                (Piece::Number(y), Some(x)) => points.push([x, y]),
                (Piece::Points(inner), _) => points.extend(inner),
                (Piece::Other, _) => {}
            }
        }
        Ok(Piece::Points(points))
    }
}
