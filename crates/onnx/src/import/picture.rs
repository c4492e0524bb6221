//! Which of a file's inputs takes the picture, and at what size.

use std::collections::HashSet;

use gridsight_geometry::ImageSize;

use super::evaluate::is_float;
use super::source::Source;
use crate::{Error, metadata, proto};

/// The input of a file with a free size, if its metadata names none.
const USUAL_SIDE: usize = 640;

/// The file's picture input.
pub(super) struct Picture<'a> {
    pub(super) name: &'a str,
    /// The batch size that the file was made for; 1 if it is free.
    pub(super) batch: usize,
    pub(super) size: ImageSize,
}

impl<'a> Picture<'a> {
    pub(super) fn of(source: &'a Source) -> Result<Self, Error> {
        let graph = &source.graph;
        // Some exporters list their weights as inputs too.
        let stored: HashSet<&String> =
            graph.initializer.iter().map(|tensor| &tensor.name).collect();
        let picture = |input: &'a proto::ValueInfo| match input.sides()[..] {
            [batch, Some(3) | None, rows, cols] if !stored.contains(&input.name) => {
                is_float(input.data_type()).then_some((&input.name, batch, rows, cols))
            }
            _ => None,
        };
        let (name, batch, rows, cols) = graph.input.iter().find_map(picture).ok_or_else(|| {
            Error::Unsupported("it has no input of floats shaped [batch, 3, height, width]".into())
        })?;
        let stated = metadata::find(&source.metadata, "imgsz");
        let usual = stated.and_then(|text| serde_json::from_str(text).ok());
        let [usual_rows, usual_cols] = usual.unwrap_or([USUAL_SIDE; 2]);
        let side = |side: usize| u32::try_from(side).unwrap_or(u32::MAX);
        let size =
            ImageSize::new(side(cols.unwrap_or(usual_cols)), side(rows.unwrap_or(usual_rows)));
        Ok(Self { name, batch: batch.unwrap_or(1), size })
    }
}
