//! Values as label files really spell them.

use std::fmt;

use gridsight_geometry::Xywh;
use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};

use crate::ImageId;
use crate::text::{composed, finite};

/// `[x, y, width, height]`.
#[derive(Deserialize)]
#[serde(from = "[Number; 4]")]
pub(crate) struct Bounds(pub(crate) Xywh);

impl From<[Number; 4]> for Bounds {
    fn from([x, y, width, height]: [Number; 4]) -> Self {
        Self(Xywh { x: x.0, y: y.0, width: width.0, height: height.0 })
    }
}

/// A name, without the spaces around it. One of digits is often written as a number.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "ImageId")]
pub(crate) struct Name(pub(crate) String);

impl From<ImageId> for Name {
    fn from(number_or_text: ImageId) -> Self {
        Self(composed(number_or_text.to_string().trim()).into())
    }
}

/// A whole number, perhaps in quotes.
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

impl From<Number> for f64 {
    fn from(number: Number) -> Self {
        number.0
    }
}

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
        finite(text).ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}
