//! `data.yaml` and Darknet's `.data`: where the splits are, and what the classes are called.

use std::fmt;
use std::path::Path;

use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::names::{self, Names};
use super::rows::Shape;
use crate::layout::locate::{locate, portable};
use crate::layout::tree::folder_of;
use crate::layout::words::{has_extension, split_name};
use crate::text::lines;
use crate::{Error, limits};

/// The YAML parser's time grows with the square of the nesting, and real files have a handful.
const MOST_BRACKETS: usize = 1000;

/// What either kind of file says, with its paths as written.
#[derive(Debug, Default)]
pub(crate) struct Manifest {
    /// The folder to which the other paths are relative, if not the file's own.
    pub(crate) base: Option<String>,
    /// Each is a folder of pictures or a list of them.
    pub(crate) splits: Vec<(&'static str, String)>,
    pub(crate) names: Names,
    pub(crate) names_file: Option<String>,
    pub(crate) class_count: Option<usize>,
    pub(crate) shape: Shape,
}

impl Manifest {
    /// Reads `file`, and the file of names that it refers to.
    pub(crate) fn open(file: &Path) -> Result<Self, Error> {
        let mut manifest =
            Self::parse(file, &gridsight_files::read_text(file, limits::SETTINGS_BYTES)?)?;
        if let Some(written) = &manifest.names_file {
            let missing =
                || Error::invalid(file, None, format!("cannot find the class names, {written}"));
            let found = locate(&portable(written), &[folder_of(file), folder_of(folder_of(file))])
                .ok_or_else(missing)?;
            manifest.names = names::numbered(names::read(&found.path)?);
        }
        Ok(manifest)
    }

    pub(crate) fn parse(file: &Path, text: &str) -> Result<Self, Error> {
        let is_darknet = has_extension(file, &["data"]);
        let manifest = if is_darknet { Self::darknet(text) } else { Self::yaml(file, text)? };
        let highest = manifest.names.keys().last().map(|number| number.saturating_add(1));
        if highest.max(manifest.class_count) > Some(limits::CLASSES) {
            return Err(Error::too_many(file, "classes", limits::CLASSES));
        }
        Ok(manifest)
    }

    fn darknet(text: &str) -> Self {
        let mut manifest = Self::default();
        for (key, value) in lines(text).filter_map(|(_, line)| line.split_once('=')) {
            let value = value.trim();
            match (key.trim(), split_name(key.trim())) {
                _ if value.is_empty() => {}
                ("names", _) => manifest.names_file = Some(value.into()),
                ("classes", _) => manifest.class_count = value.parse().ok(),
                (_, Some(split)) => manifest.splits.push((split, value.into())),
                _ => {}
            }
        }
        manifest
    }

    fn yaml(file: &Path, text: &str) -> Result<Self, Error> {
        if text.matches(['[', '{']).count() > MOST_BRACKETS {
            return Err(Error::too_many(file, "brackets", MOST_BRACKETS));
        }
        // YAML forbids indenting with tabs, but editors do it.
        let yaml: Yaml = yaml_serde::from_str(&text.replace('\t', "  ")).map_err(|cause| {
            Error::invalid(file, cause.location().map(|at| at.line() as u32), cause.to_string())
        })?;
        let splits = [("train", yaml.train), ("val", yaml.val), ("test", yaml.test)];
        let splits = splits.into_iter().flat_map(|(split, paths)| {
            let paths = paths.single.into_iter().chain(paths.numbered.into_values());
            paths.filter(|path| !path.is_empty()).map(move |path| (split, path))
        });
        Ok(Self {
            base: yaml.path,
            splits: splits.collect(),
            names: yaml.names.numbered,
            names_file: yaml.names.single,
            class_count: yaml.nc.and_then(|count| count.parse().ok()),
            shape: if yaml.kpt_shape.is_some() { Shape::Pose } else { Shape::BoxOrPolygon },
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "keys such as train, val and names")]
struct Yaml {
    path: Option<String>,
    #[serde(alias = "Train")]
    train: Texts,
    #[serde(alias = "valid", alias = "validation", alias = "Validation")]
    val: Texts,
    #[serde(alias = "Test")]
    test: Texts,
    names: Texts,
    nc: Option<String>,
    kpt_shape: Option<IgnoredAny>,
}

/// One text, or a list or numbered map of them. Items stay as spelled, so `007` and `no` are names.
#[derive(Default)]
struct Texts {
    single: Option<String>,
    numbered: Names,
}

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Texts {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a text, a list or a numbered map")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self { single: Some(text.into()), ..self })
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(text) = items.next_element()? {
            self.insert(self.numbered.len(), text)?;
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some((key, text)) = items.next_entry::<String, String>()? {
            let number =
                key.parse().map_err(|_| de::Error::custom(format!("{key} is not a class number")));
            self.insert(number?, text)?;
        }
        Ok(self)
    }
}

impl Texts {
    /// Aliases can repeat an item without end, so each is held to the length of a long path.
    fn insert<E: de::Error>(&mut self, number: usize, text: String) -> Result<(), E> {
        if text.len() > 1024 || self.numbered.len() >= limits::CLASSES {
            return Err(E::custom("the list or one of its items is too long"));
        }
        match self.numbered.insert(number, text.trim().into()) {
            Some(_) => Err(E::custom(format!("class {number} is named twice"))),
            None => Ok(()),
        }
    }
}
