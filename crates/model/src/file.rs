//! The model file: safetensors, with the [`Spec`] as versioned JSON in its metadata.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Seek, Write};
use std::path::Path;

use gridsight_files::Durability;
use ndarray::ArrayD;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::tensor_file::{self, TensorFile};
use crate::{Error, Model, Parameter, Role, Spec, Weights, raw};

const METADATA_KEY: &str = "gridsight";
/// The version that is written. Version 1 differs only in having no checksums.
const VERSION: u64 = 2;
/// Ends the name of each extra tensor. No [`Role`] is called so, and so no names collide.
const EXTRA: &str = ".extra";

/// What a model file holds beside the model, such as a checkpoint's optimiser state.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Extras {
    /// Tensors, under any names.
    pub tensors: BTreeMap<String, ArrayD<f32>>,
    /// Texts, under any names.
    pub notes: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Description {
    version: u64,
    /// Kept as text, since that is what the checksum covers.
    spec: Box<RawValue>,
    checksums: Option<Checksums>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    origin: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    notes: BTreeMap<String, String>,
}

/// CRC-32s. The extras have their own, so that inference need not read them.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Checksums {
    model: u32,
    extras: u32,
}

impl Spec {
    /// Reads what a model file describes, without its weights.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        tensor_file::open(path.as_ref(), |file| describe(&file)?.spec())
    }
}

impl Model {
    /// Reads a model file, and checks it against its checksum. Its extras are skipped, so a
    /// checkpoint opens as a model.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        tensor_file::open(path.as_ref(), |mut file| describe(&file)?.model(&mut file))
    }

    /// Reads a model file's [origin](Self::origin), without its weights.
    pub fn read_origin(path: impl AsRef<Path>) -> Result<BTreeMap<String, String>, Error> {
        tensor_file::open(path.as_ref(), |file| Ok(describe(&file)?.origin))
    }

    /// Reads a model file with its extras.
    pub fn open_with_extras(path: impl AsRef<Path>) -> Result<(Self, Extras), Error> {
        tensor_file::open(path.as_ref(), |mut file| {
            let description = describe(&file)?;
            let model = description.model(&mut file)?;
            let mut extras = Extras { notes: description.notes, ..Extras::default() };
            for name in file.names() {
                if let Some(extra) = name.strip_suffix(EXTRA) {
                    extras.tensors.insert(extra.into(), file.read(&name)?);
                }
            }
            if description.checksums.is_some_and(|sums| sums.extras != extras.checksum()) {
                return Err(Error::Checksum);
            }
            Ok((model, extras))
        })
    }

    /// Reads a model file that is already in memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let mut file = TensorFile::new(Cursor::new(bytes))?;
        describe(&file)?.model(&mut file)
    }

    /// Replaces `path` with this model, in one step that survives a power cut. Equal models give
    /// equal bytes.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.save_with_extras(path, &Extras::default())
    }

    /// Like [`Self::save`], with `extras` in the same file.
    pub fn save_with_extras(&self, path: impl AsRef<Path>, extras: &Extras) -> Result<(), Error> {
        let fill = |writer: &mut dyn Write| self.write(writer, extras);
        Ok(gridsight_files::write_with(path.as_ref(), Durability::Synced, fill)?)
    }

    /// Writes the bytes of a model file.
    pub fn write(&self, writer: &mut dyn Write, extras: &Extras) -> io::Result<()> {
        let spec = serde_json::value::to_raw_value(self.spec())?;
        let checksums = Checksums {
            model: model_checksum(&spec, self.origin(), self.weights()),
            extras: extras.checksum(),
        };
        let description = serde_json::to_string(&Description {
            version: VERSION,
            spec,
            checksums: Some(checksums),
            origin: self.origin().clone(),
            notes: extras.notes.clone(),
        })?;
        let own = self.weights().iter().map(|(node, role, tensor)| (key(node, role), tensor));
        let extra = extras.tensors.iter().map(|(name, tensor)| (format!("{name}{EXTRA}"), tensor));
        let tensors: Vec<_> = own.chain(extra).collect();
        tensor_file::write(writer, (METADATA_KEY.into(), description), &tensors)
    }
}

fn key(node: &str, role: Role) -> String {
    format!("{node}.{role}")
}

fn describe(file: &TensorFile<impl Read + Seek>) -> Result<Description, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let absent = || Error::Metadata("it holds tensors, but no description of a network".into());
    let text = file.metadata(METADATA_KEY).ok_or_else(absent)?;
    // The version comes first, since a later format need not parse as this one.
    let Versioned { version } = serde_json::from_str(text).map_err(invalid)?;
    if version > VERSION {
        return Err(Error::Version(version));
    }
    let description: Description = serde_json::from_str(text).map_err(invalid)?;
    if version != 1 && description.checksums.is_none() {
        return Err(Error::Checksum);
    }
    Ok(description)
}

impl Description {
    fn spec(&self) -> Result<Spec, Error> {
        let spec: Spec = serde_json::from_str(self.spec.get()).map_err(invalid)?;
        spec.validate()?;
        Ok(spec)
    }

    fn model(&self, file: &mut TensorFile<impl Read + Seek>) -> Result<Model, Error> {
        let spec = self.spec()?;
        let weights = read_weights(file, &spec, |node, role| Some(key(node, role)))?;
        if let Some(checksums) = self.checksums
            && checksums.model != model_checksum(&self.spec, &self.origin, &weights)
        {
            return Err(Error::Checksum);
        }
        Ok(Model::new(spec, weights)?.with_origin(self.origin.clone()))
    }
}

fn invalid(cause: serde_json::Error) -> Error {
    Error::Metadata(cause.to_string())
}

fn model_checksum(spec: &RawValue, origin: &BTreeMap<String, String>, weights: &Weights) -> u32 {
    checksum(spec.get(), origin, weights.iter().map(|(_, _, tensor)| tensor))
}

impl Extras {
    fn checksum(&self) -> u32 {
        let names: String = self.tensors.keys().map(String::as_str).collect();
        checksum(&names, &self.notes, self.tensors.values())
    }
}

/// The CRC-32 of `text`, then of each entry's key and value, then of each tensor's bytes.
fn checksum<'a>(
    text: &str,
    entries: &BTreeMap<String, String>,
    tensors: impl Iterator<Item = &'a ArrayD<f32>>,
) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(text.as_bytes());
    for (key, value) in entries {
        crc.update(key.as_bytes());
        crc.update(value.as_bytes());
    }
    for tensor in tensors {
        crc.update(&raw::bytes(tensor));
    }
    crc.finalize()
}

/// Reads each tensor of `spec` that `key` has a name for, once its shape is known to fit.
pub(crate) fn read_weights(
    file: &mut TensorFile<impl Read + Seek>,
    spec: &Spec,
    key: impl Fn(&str, Role) -> Option<String>,
) -> Result<Weights, Error> {
    let mut weights = Weights::new();
    for Parameter { node, role, shape } in spec.graph.parameters(spec.input)? {
        let name = spec.graph.nodes()[node].name.clone();
        let Some(key) = key(&name, role) else { continue };
        match file.shape(&key) {
            None => return Err(Error::MissingTensor { name, role }),
            Some(found) if found != shape => {
                return Err(Error::TensorShape {
                    name,
                    role,
                    expected: shape,
                    found: found.into(),
                });
            }
            Some(_) => weights.insert(&name, role, file.read(&key)?),
        }
    }
    Ok(weights)
}
