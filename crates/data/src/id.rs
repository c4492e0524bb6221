//! The identifiers by which results files refer to pictures.

use std::fmt;
use std::path::Path;

use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize};

/// A picture's identifier, as COCO files hold it. Numbers sort by value, and before any text.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum ImageId {
    /// Wide enough for signed and unsigned 64-bit ids alike.
    Number(i128),
    /// Any other id.
    Text(String),
}

impl ImageId {
    /// The id of a picture that no COCO file names: its file name without the extension, as a
    /// number if that is all digits. `000000000139.jpg` is 139, as it is in COCO.
    pub fn from_path(path: &Path) -> Self {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        match stem.parse::<u64>() {
            Ok(number) if !stem.starts_with('+') => number.into(),
            _ => Self::Text(stem.into_owned()),
        }
    }

    /// The same id in its other spelling, as files mix `7` and `"7"`.
    pub(crate) fn respelled(&self) -> Option<Self> {
        match self {
            Self::Number(number) => Some(Self::Text(number.to_string())),
            Self::Text(text) => text.parse().ok().map(Self::Number),
        }
    }
}

impl From<u64> for ImageId {
    fn from(number: u64) -> Self {
        Self::Number(number.into())
    }
}

impl From<&str> for ImageId {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for ImageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for ImageId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(IdVisitor)
    }
}

struct IdVisitor;

impl Visitor<'_> for IdVisitor {
    type Value = ImageId;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, or a whole number of up to 64 bits")
    }

    fn visit_u64<E>(self, number: u64) -> Result<ImageId, E> {
        Ok(number.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<ImageId, E> {
        Ok(ImageId::Number(number.into()))
    }

    // NumPy and pandas write whole numbers as `7.0`. Past 2^53 they have lost digits.
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<ImageId, E> {
        if number.fract() == 0.0 && number.abs() <= (1u64 << 53) as f64 {
            Ok(ImageId::Number(number as i128))
        } else {
            Err(E::invalid_value(de::Unexpected::Float(number), &self))
        }
    }

    fn visit_str<E>(self, text: &str) -> Result<ImageId, E> {
        Ok(text.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_written_as_they_were_read() {
        let text = r#"[18446744073709551615,-3,"007","a b"]"#;
        let ids: Vec<ImageId> = serde_json::from_str(text).unwrap();
        assert_eq!(serde_json::to_string(&ids).unwrap(), text);
        assert!(serde_json::from_str::<ImageId>("1.5").is_err());
    }

    #[test]
    fn a_file_name_of_digits_is_a_number() {
        assert_eq!(ImageId::from_path("val/000139.jpg".as_ref()), 139.into());
        assert_eq!(ImageId::from_path("2007_000027.jpg".as_ref()), "2007_000027".into());
    }
}
