//! `data.yaml` and Darknet's `.data`: where the splits are, and what the classes are called.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use gridsight_files::has_extension;
use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::shape::Task;
use crate::layout::locate::{locate, portable};
use crate::layout::text_files::read_names;
use crate::layout::tree::{folder_of, name_of};
use crate::layout::words::split_name;
use crate::text::lines;
use crate::{Error, limits};

/// Class names by number. There may be gaps.
pub(crate) type Names = BTreeMap<usize, String>;

const BACKSLASHES: &str =
    "in double quotes, YAML takes backslashes for escapes; use single quotes, or forward slashes";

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
    pub(crate) task: Task,
    /// The files that all this is from.
    pub(crate) files: Vec<PathBuf>,
}

/// Whether `file` describes a dataset, and is not some other settings.
pub(crate) fn is_manifest(file: &Path) -> bool {
    let class_keys = if has_extension(file, &["yaml", "yml"]) {
        ["names", "nc"]
    } else if has_extension(file, &["data"]) {
        ["names", "classes"]
    } else {
        return false;
    };
    let Ok(text) = gridsight_files::read_text(file, limits::SETTINGS_BYTES) else {
        // A damaged file with such a name must be an error, and not be passed over.
        return ["data.yaml", "dataset.yaml", "obj.data"].contains(&&*name_of(file));
    };
    let entries = lines(&text).filter_map(|(_, line)| line.split_once([':', '=']));
    let keys: Vec<_> =
        entries.map(|(key, _)| key.trim().trim_matches(['"', '\'']).to_ascii_lowercase()).collect();
    keys.iter().any(|key| class_keys.contains(&&**key))
        && keys.iter().any(|key| split_name(key).is_some())
}

impl Manifest {
    /// Reads `file`, and the file of names that it refers to.
    pub(crate) fn open(file: &Path) -> Result<Self, Error> {
        let mut manifest =
            Self::parse(file, &gridsight_files::read_text(file, limits::SETTINGS_BYTES)?)?;
        manifest.files.push(file.into());
        if let Some(written) = &manifest.names_file {
            let missing =
                || Error::invalid(file, None, format!("cannot find the class names, {written}"));
            let found = locate(&portable(written), &[folder_of(file), folder_of(folder_of(file))])
                .ok_or_else(missing)?;
            manifest.names = (0..).zip(read_names(&found.path)?).collect();
            manifest.files.push(found.path);
        }
        Ok(manifest)
    }

    /// The file that names the classes.
    pub(crate) fn names_source(&self) -> &Path {
        self.files.last().map_or(Path::new(""), PathBuf::as_path)
    }

    /// What a file of names says, which is only that.
    pub(crate) fn of_names(file: PathBuf) -> Result<Self, Error> {
        Ok(Self {
            names: (0..).zip(read_names(&file)?).collect(),
            files: vec![file],
            ..Self::default()
        })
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
            let key = key.trim().to_ascii_lowercase();
            match (&*key, split_name(&key)) {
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
            let message = cause.to_string();
            let is_escape = message.contains("quoted scalar")
                && (message.contains("escape") || message.contains("hexadecimal"));
            let line = cause.location().map(|at| at.line() as u32);
            Error::invalid(file, line, if is_escape { BACKSLASHES.into() } else { message })
        })?;
        let splits = [("train", yaml.train), ("val", yaml.val), ("test", yaml.test)];
        let splits = splits.into_iter().flat_map(|(split, paths)| {
            let paths = paths.single.into_iter().chain(paths.numbered.into_values());
            paths.filter(|path| !path.is_empty()).map(move |path| (split, path))
        });
        let task = match yaml.task.unwrap_or_default().to_ascii_lowercase().as_str() {
            _ if yaml.kpt_shape.is_some() => Task::Pose,
            "pose" => Task::Pose,
            "segment" | "obb" => Task::Outlines,
            "detect" => Task::Detect,
            _ => Task::Unknown,
        };
        let manifest = Self {
            base: yaml.path,
            splits: splits.collect(),
            names: yaml.names.numbered,
            names_file: yaml.names.single,
            class_count: yaml.nc.and_then(|count| count.parse().ok()),
            task,
            files: Vec::new(),
        };
        // `"data\train"` is valid YAML, and has a tab in it.
        let paths = manifest.splits.iter().map(|(_, path)| path);
        let mut paths = paths.chain(&manifest.base).chain(&manifest.names_file);
        if text.contains('\\') && paths.any(|path| path.trim_end().contains(char::is_control)) {
            return Err(Error::invalid(file, None, BACKSLASHES));
        }
        Ok(manifest)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "keys such as train, val and names")]
struct Yaml {
    #[serde(alias = "Path", alias = "PATH")]
    path: Option<String>,
    #[serde(alias = "Train", alias = "TRAIN")]
    train: Texts,
    #[serde(alias = "Val", alias = "VAL", alias = "valid", alias = "Valid", alias = "VALID")]
    #[serde(alias = "validation", alias = "Validation")]
    val: Texts,
    #[serde(alias = "Test", alias = "TEST")]
    test: Texts,
    #[serde(alias = "Names", alias = "NAMES")]
    names: Texts,
    #[serde(alias = "Nc", alias = "NC")]
    nc: Option<String>,
    task: Option<String>,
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
