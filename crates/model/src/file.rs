//! The model file: safetensors, with the [`Spec`] as versioned JSON in its metadata.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Seek, Write};
use std::path::Path;

use gridsight_files::Durability;
use ndarray::ArrayD;
use serde::{Deserialize, Serialize};

use crate::tensor_file::{self, TensorFile};
use crate::{Error, Model, Parameter, Role, Spec, Weights};

const METADATA_KEY: &str = "gridsight";
const VERSION: u64 = 1;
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
    spec: Spec,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    origin: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    notes: BTreeMap<String, String>,
}

impl Spec {
    /// Reads what a model file describes, without its weights.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        tensor_file::open(path.as_ref(), |file| Ok(describe(&file)?.spec))
    }
}

impl Model {
    /// Reads a model file. Its extras are skipped, so a checkpoint opens as a model.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        tensor_file::open(path.as_ref(), |mut file| Ok(read(&mut file)?.0))
    }

    /// Reads a model file with its extras.
    pub fn open_with_extras(path: impl AsRef<Path>) -> Result<(Self, Extras), Error> {
        tensor_file::open(path.as_ref(), |mut file| {
            let (model, mut extras) = read(&mut file)?;
            for name in file.names() {
                if let Some(extra) = name.strip_suffix(EXTRA) {
                    extras.tensors.insert(extra.into(), file.read(&name)?);
                }
            }
            Ok((model, extras))
        })
    }

    /// Reads a model file that is already in memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Ok(read(&mut TensorFile::new(Cursor::new(bytes))?)?.0)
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
        let description = serde_json::to_string(&Description {
            version: VERSION,
            spec: self.spec().clone(),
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
    let invalid = |cause: serde_json::Error| Error::Metadata(cause.to_string());
    let text = file.metadata(METADATA_KEY).ok_or_else(absent)?;
    // The version comes first, since a later format need not parse as this one.
    let Versioned { version } = serde_json::from_str(text).map_err(invalid)?;
    if version != VERSION {
        return Err(Error::Version(version));
    }
    let description: Description = serde_json::from_str(text).map_err(invalid)?;
    description.spec.validate()?;
    Ok(description)
}

/// The model, and its extras without their tensors.
fn read(file: &mut TensorFile<impl Read + Seek>) -> Result<(Model, Extras), Error> {
    let Description { spec, origin, notes, .. } = describe(file)?;
    let weights = read_weights(file, &spec, |node, role| Some(key(node, role)))?;
    Ok((Model::new(spec, weights)?.with_origin(origin), Extras { notes, ..Extras::default() }))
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
