//! The entries of COCO files, with every field that detection does not need skipped.

use std::fmt;

use gridsight_geometry::Xywh;
use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, Visitor};

use super::stream::{Batches, Stream};
use crate::{Error, ImageId, limits};

/// A COCO file's three lists, of which annotations are `A`.
pub(crate) struct Document<A> {
    pub(crate) images: Vec<(Image, u32)>,
    /// `None` if the file has no such list.
    pub(crate) annotations: Option<Batches<A>>,
    pub(crate) categories: Vec<Category>,
}

impl<A: de::DeserializeOwned + Send> Document<A> {
    pub(crate) fn parse(stream: &mut Stream) -> Result<Self, Error> {
        let (mut images, mut annotations, mut categories) = (Vec::new(), None, Vec::new());
        stream.object(|stream, key| {
            match (key, stream.peek()?) {
                ("images", Some(b'[')) => {
                    let batches = stream.array()?;
                    images.reserve(batches.iter().map(Vec::len).sum());
                    images.extend(batches.into_iter().flatten());
                }
                ("annotations", Some(b'[')) => {
                    annotations.get_or_insert_with(Vec::new).extend(stream.array()?);
                }
                ("categories", Some(b'[')) => {
                    categories.extend(stream.array()?.into_iter().flatten().map(|(it, _)| it));
                }
                ("images" | "annotations" | "categories", next) if next != Some(b'n') => {
                    return Err(stream.error(format!("`{key}` is not a list")));
                }
                _ => _ = stream.value::<IgnoredAny>()?,
            }
            Ok(())
        })?;
        if categories.len() > limits::CLASSES {
            return Err(stream.error(format!("more than the limit of {} classes", limits::CLASSES)));
        }
        stream.finish()?;
        Ok(Self { images, annotations, categories })
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an image")]
pub(crate) struct Image {
    pub(crate) id: ImageId,
    pub(crate) file_name: Option<String>,
    pub(crate) width: Option<Number>,
    pub(crate) height: Option<Number>,
}

#[derive(Deserialize)]
#[serde(expecting = "a category")]
pub(crate) struct Category {
    pub(crate) id: Whole,
    /// An id's forms are a name's too: classes called by digits are often written as numbers.
    pub(crate) name: Option<ImageId>,
    pub(crate) supercategory: Option<ImageId>,
}

impl Category {
    pub(crate) fn new(id: i64, name: &str) -> Self {
        Self { id: Whole(id), name: Some(name.into()), supercategory: None }
    }

    pub(crate) fn name(&self) -> String {
        let name = self.name.as_ref().map(|name| name.to_string().trim().to_owned());
        name.filter(|name| !name.is_empty()).unwrap_or_else(|| self.id.0.to_string())
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an annotation")]
pub(crate) struct Object {
    pub(crate) image_id: ImageId,
    pub(crate) category_id: Whole,
    pub(crate) bbox: Bounds,
    pub(crate) area: Option<Number>,
    #[serde(default)]
    pub(crate) iscrowd: Flag,
    #[serde(default)]
    pub(crate) difficult: Flag,
}

#[derive(Deserialize)]
#[serde(expecting = "a result with image_id, category_id, bbox and score")]
pub(crate) struct Scored {
    pub(crate) image_id: ImageId,
    pub(crate) category_id: Whole,
    pub(crate) bbox: Bounds,
    pub(crate) score: Number,
    pub(crate) file_name: Option<Box<str>>,
    pub(crate) category_name: Option<Box<str>>,
}

#[derive(Deserialize)]
#[serde(from = "[Number; 4]")]
pub(crate) struct Bounds(pub(crate) Xywh);

impl From<[Number; 4]> for Bounds {
    fn from([x, y, width, height]: [Number; 4]) -> Self {
        Self(Xywh { x: x.0, y: y.0, width: width.0, height: height.0 })
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "ImageId")]
pub(crate) struct Whole(pub(crate) i64);

impl TryFrom<ImageId> for Whole {
    type Error = &'static str;

    fn try_from(id: ImageId) -> Result<Self, Self::Error> {
        let number = match id {
            ImageId::Number(number) => number.try_into().ok(),
            ImageId::Text(text) => text.trim().parse().ok(),
        };
        number.map(Self).ok_or("a category's id must be a whole number")
    }
}

/// 0 or 1, `true` or `false`, or `null`.
#[derive(Default, Deserialize)]
#[serde(from = "Option<Number>")]
pub(crate) struct Flag(pub(crate) bool);

impl From<Option<Number>> for Flag {
    fn from(number: Option<Number>) -> Self {
        Self(number.is_some_and(|number| number.0 != 0.0))
    }
}

/// A finite number, which converters from XML often leave in quotes.
#[derive(Clone, Copy)]
pub(crate) struct Number(pub(crate) f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberVisitor).map(Self)
    }
}

struct NumberVisitor;

impl Visitor<'_> for NumberVisitor {
    type Value = f64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_f64<E>(self, number: f64) -> Result<f64, E> {
        Ok(number)
    }

    fn visit_u64<E>(self, number: u64) -> Result<f64, E> {
        Ok(number as f64)
    }

    fn visit_i64<E>(self, number: i64) -> Result<f64, E> {
        Ok(number as f64)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<f64, E> {
        Ok(flag.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<f64, E> {
        let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}
