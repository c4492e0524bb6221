//! From a model to a cfg, weights and names.

mod heads;
mod layers;
mod tensors;

use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use gridsight_files::Durability;
use gridsight_geometry::{ImageSize, ResizeMode};
use gridsight_model::{Model, NodeId, Shape};

use self::tensors::Tensor;
use crate::header::Header;
use crate::{Error, names};

/// Writes `model` as the three [`Export::paths`] of `path`, none of which may exist yet.
pub fn export(model: &Model, path: impl AsRef<Path>) -> Result<(), Error> {
    if let Some(taken) = Export::paths(path.as_ref()).into_iter().find(|path| path.exists()) {
        return Err(Error::Exists(taken));
    }
    Export::new(model)?.replace(path)
}

/// A model in Darknet's terms, not yet written.
#[derive(Debug)]
pub struct Export {
    cfg: String,
    names: String,
    header: Header,
    tensors: Vec<Tensor>,
}

impl Export {
    /// Translates `model`, or names a layer that Darknet cannot express.
    ///
    /// A model that came from Darknet gets its weights back byte for byte, unless its cfg has
    /// something that takes extra convolutions to say again, such as a grey input.
    pub fn new(model: &Model) -> Result<Self, Error> {
        model.check_magnitudes()?;
        let spec = model.spec();
        let header = Header::of(model);
        let ImageSize { width, height } = spec.input;
        let letter_box = u8::from(spec.resize != ResizeMode::Stretch);
        let mut writer = Writer {
            model,
            shapes: spec.graph.shapes(spec.input)?,
            keeps_bytes: header.is_some(),
            cfg: format!(
                "[net]\nbatch=1\nsubdivisions=1\nwidth={width}\nheight={height}\nchannels=3\n\
                 letter_box={letter_box}\n"
            ),
            tensors: Vec::new(),
            sections: 0,
            places: Vec::new(),
            current: None,
        };
        let mut outputs = spec.graph.outputs().iter().peekable();
        for id in 0..spec.graph.nodes().len() {
            writer.node(id)?;
            writer.places.push(writer.current);
            while let Some(output) = outputs.next_if(|output| output.node <= id) {
                writer.head(output)?;
            }
        }
        let Writer { cfg, tensors, .. } = writer;
        let names = names::text(&spec.classes);
        let header = header.unwrap_or(Header::NEW);
        Ok(Self { cfg, names, header, tensors })
    }

    /// The `.cfg`, `.weights` and `.names` files for `path`, which is any of them or their stem.
    pub fn paths(path: &Path) -> [PathBuf; 3] {
        let endings = ["cfg", "weights", "names"];
        let own = path.extension().unwrap_or_default();
        let is_ours = endings.iter().any(|ending| own.eq_ignore_ascii_case(ending));
        let stem = if is_ours { path.with_extension("") } else { path.into() };
        endings.map(|ending| stem.with_added_extension(ending))
    }

    /// The text of the cfg.
    pub fn cfg(&self) -> &str {
        &self.cfg
    }

    /// Writes the bytes of the weights file.
    pub fn write_weights(&self, writer: &mut dyn Write) -> io::Result<()> {
        self.header.write(writer)?;
        self.tensors.iter().try_for_each(|tensor| tensor.write(writer))
    }

    /// Writes the three [files](Self::paths), over any that exist.
    pub fn replace(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let [cfg, weights, names] = Self::paths(path.as_ref());
        // The large file goes first, as it is the one that a full disk stops.
        gridsight_files::write_with(&weights, Durability::Synced, |to| self.write_weights(to))?;
        gridsight_files::write(&cfg, &self.cfg)?;
        Ok(gridsight_files::write(&names, &self.names)?)
    }
}

type Entries<'a> = [(&'a str, &'a dyn Display)];

struct Writer<'a> {
    model: &'a Model,
    shapes: Vec<Shape>,
    /// Whether tensors go out exactly as they are.
    keeps_bytes: bool,
    cfg: String,
    tensors: Vec<Tensor>,
    /// How many sections follow `[net]` so far.
    sections: usize,
    /// The section that holds each node's values; `None` for the bare picture.
    places: Vec<Option<usize>>,
    /// The section whose values the next one would read; `None` for the bare picture.
    current: Option<usize>,
}

impl Writer<'_> {
    fn section(&mut self, kind: &str, entries: &Entries<'_>) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.cfg, "\n[{kind}]");
        for (key, value) in entries {
            let _ = writeln!(self.cfg, "{key}={value}");
        }
        self.current = Some(self.sections);
        self.sections += 1;
    }

    /// The section that holds `node`, which is never the bare picture.
    fn place(&self, node: NodeId) -> usize {
        self.places[node].expect("a picture that is referred to has a section")
    }

    /// Makes `node`'s values the ones that the next section reads.
    fn go_to(&mut self, node: NodeId) {
        if self.current != self.places[node] {
            self.section("route", &[("layers", &self.place(node))]);
        }
    }

    fn refuse(&self, node: NodeId, reason: &'static str) -> Error {
        Error::Inexpressible { name: self.model.graph().nodes()[node].name.clone(), reason }
    }
}

/// `items` with commas between them.
fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}
