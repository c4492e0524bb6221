//! Reading a weights file, whose nameless arrays follow the order of the cfg.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};

use gridsight_model::{NodeId, Role, Weights, raw};
use ndarray::{ArrayD, IxDyn};

use crate::header::Header;
use crate::{Error, Network};

/// A node whose tensors the file holds.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stored {
    pub(crate) node: NodeId,
    pub(crate) storage: Storage,
}

/// The kinds of section that store anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Storage {
    Convolutional { flipped: bool },
    Connected,
    Local,
    BatchNorm,
}

impl Storage {
    /// The order of its arrays. Roles that a node lacks are skipped.
    pub(crate) fn order(self) -> &'static [Role] {
        use Role::{Bias, Mean, Scale, Shift, Variance, Weight};
        match self {
            Self::Convolutional { .. } => &[Bias, Shift, Scale, Mean, Variance, Weight],
            Self::Connected => &[Bias, Shift, Weight, Scale, Mean, Variance],
            Self::Local => &[Bias, Weight],
            Self::BatchNorm => &[Shift, Scale, Mean, Variance],
        }
    }
}

/// Whether a weights file must cover the whole cfg.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// It holds every layer, and nothing more.
    Whole,
    /// It may end after any layer, as a backbone such as `darknet53.conv.74` does.
    Partial,
}

type Shapes = HashMap<(NodeId, Role), Vec<usize>>;

/// One way to lay a file out. Nothing in a file says which it has, but its length does.
#[derive(Clone, Copy)]
struct Dialect {
    header_bytes: u64,
    /// AlexeyAB's fork stores a shift for a norm that stands alone; the original has none.
    stores_shift: bool,
}

impl Dialect {
    fn arrays(self, stored: Stored, shapes: &Shapes) -> impl Iterator<Item = (Role, &[usize])> {
        let skipped = usize::from(stored.storage == Storage::BatchNorm && !self.stores_shift);
        let roles = stored.storage.order()[skipped..].iter();
        roles.filter_map(move |&role| Some((role, shapes.get(&(stored.node, role))?.as_slice())))
    }

    /// The offset at which each layer ends.
    fn ends(self, stored: &[Stored], shapes: &Shapes) -> Vec<u64> {
        let mut end = self.header_bytes;
        let end_of = |&layer: &Stored| {
            let values =
                self.arrays(layer, shapes).map(|(_, shape)| shape.iter().product::<usize>());
            end += (size_of::<f32>() * values.sum::<usize>()) as u64;
            end
        };
        stored.iter().map(end_of).collect()
    }
}

/// Reads the layers that the file holds, once its length is known to fit.
pub(crate) fn read(
    network: &Network,
    mut file: impl Read + Seek,
    coverage: Coverage,
) -> Result<(Weights, Header), Error> {
    let parameters = network.spec.graph.parameters(network.spec.input)?;
    let shapes: Shapes = parameters.into_iter().map(|p| ((p.node, p.role), p.shape)).collect();
    let (length, start) = measure(&mut file).map_err(Error::WeightsUnreadable)?;
    let header = Header::parse(&start);
    let (dialect, layers) = fit(network, &shapes, length, &start, coverage)?;
    file.seek(SeekFrom::Start(dialect.header_bytes)).map_err(Error::WeightsUnreadable)?;

    let name = |node: NodeId| network.spec.graph.nodes()[node].name.as_str();
    let mut weights = Weights::new();
    for &(node, role, constant) in &network.constants {
        constant.insert(&mut weights, name(node), role, &shapes[&(node, role)]);
    }
    for &layer in &network.stored[..layers] {
        let is_transposed = layer.storage == Storage::Convolutional { flipped: true }
            || (layer.storage == Storage::Connected && header.is_transposed());
        for (role, shape) in dialect.arrays(layer, &shapes) {
            let tensor = if is_transposed && role == Role::Weight {
                read_transposed(&mut file, shape)
            } else {
                raw::read(&mut file, shape)
            };
            weights.insert(name(layer.node), role, tensor.map_err(Error::WeightsUnreadable)?);
        }
    }
    Ok((weights, header))
}

/// The file's length and first bytes.
fn measure(file: &mut (impl Read + Seek)) -> io::Result<(u64, Vec<u8>)> {
    let length = file.seek(SeekFrom::End(0))?;
    let mut start = Vec::new();
    file.rewind()?;
    file.take(32).read_to_end(&mut start)?;
    Ok((length, start))
}

/// The dialect in which the file ends where it should, and the number of layers that it holds.
fn fit(
    network: &Network,
    shapes: &Shapes,
    length: u64,
    start: &[u8],
    coverage: Coverage,
) -> Result<(Dialect, usize), Error> {
    let header = Header::parse(start);
    let stored = &network.stored;
    let dialects = header.lengths().iter().flat_map(|&header_bytes| {
        let shifts = [header.is_alexeys(), !header.is_alexeys()];
        shifts.map(|stores_shift| Dialect { header_bytes, stores_shift })
    });
    let layouts: Vec<_> = dialects.map(|dialect| (dialect, dialect.ends(stored, shapes))).collect();
    let total =
        |(dialect, ends): &(Dialect, Vec<u64>)| *ends.last().unwrap_or(&dialect.header_bytes);
    if let Some((dialect, _)) = layouts.iter().find(|layout| total(layout) == length) {
        return Ok((*dialect, stored.len()));
    }
    let last_layer = |(dialect, ends): &(Dialect, Vec<u64>)| {
        Some((*dialect, ends.iter().position(|&end| end == length)?))
    };
    let text = String::from_utf8_lossy(start);
    let is_text = !start.is_empty() && text.chars().all(|c| !c.is_control() || c.is_whitespace());
    // Text has no header, so the size to quote is the one with today's.
    let expected = total(&layouts[if is_text { layouts.len() - 1 } else { 0 }]);
    let hint = match layouts.iter().find_map(last_layer) {
        _ if is_text => {
            "the file holds text, such as a web page saved in place of a download".into()
        }
        Some((dialect, last)) if coverage == Coverage::Partial => return Ok((dialect, last + 1)),
        Some((_, last)) => {
            let name = &network.spec.graph.nodes()[stored[last].node].name;
            format!("they end after {name}, like a backbone, which only training can start from")
        }
        None if length < expected => "the file is cut off, or belongs to another cfg".into(),
        None => "the file belongs to another cfg".into(),
    };
    Err(Error::WeightsSize { found: length, expected, hint })
}

/// Reads a tensor that is stored with its first axis last.
fn read_transposed(file: &mut impl Read, shape: &[usize]) -> io::Result<ArrayD<f32>> {
    let stored = [&shape[1..], &shape[..1]].concat();
    let mut axes: Vec<usize> = (0..shape.len()).collect();
    axes.rotate_right(1);
    Ok(raw::read(file, &stored)?.permuted_axes(IxDyn(&axes)))
}
