//! Results on standard output, one picture at a time.

use std::borrow::Cow;
use std::io::{self, BufWriter, Stdout, Write};
use std::path::Path;

use gridsight::data::ResultsWriter;
use gridsight::{Detections, ImageSize, Rect};
use serde::Serialize;

use super::coco_ids::CocoIds;
use super::names::suffixed;
use crate::progress::printable;

/// What was found in one picture or frame.
pub(super) struct Record<'a> {
    pub(super) path: &'a Path,
    /// Unique among the records, where the format needs that.
    pub(super) name: &'a Path,
    pub(super) moment: Option<Moment>,
    pub(super) found: &'a Detections,
}

/// A frame's place in its video.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Moment {
    /// Counted from 0.
    pub(super) frame: u64,
    /// Seconds from the start.
    pub(super) time: f64,
}

pub(super) enum Printer {
    Text,
    Jsonl,
    Coco(Box<(CocoIds, ResultsWriter<BufWriter<Stdout>>)>),
    Nothing,
}

impl Printer {
    pub(super) fn coco(ids: CocoIds) -> Self {
        Self::Coco(Box::new((ids, ResultsWriter::new(BufWriter::new(io::stdout())))))
    }

    /// Whether each record appears as soon as it is printed.
    pub(super) fn shows_progress(&self) -> bool {
        !matches!(self, Self::Nothing)
    }

    /// The outer error ends the run. The inner one concerns only this record.
    pub(super) fn print(
        &mut self,
        record: &Record,
        classes: &[String],
    ) -> io::Result<anyhow::Result<()>> {
        let mut text = Vec::new();
        match self {
            Self::Text => table(&mut text, record, classes)?,
            Self::Jsonl => json_line(&mut text, record, classes)?,
            Self::Coco(coco) => {
                let (ids, writer) = &mut **coco;
                let image = match ids.image(record.path, record.name) {
                    Ok(image) => image,
                    Err(error) => return Ok(Err(error)),
                };
                let file_name = match record.moment {
                    Some(_) => suffixed(record.name, ".jpg").to_string_lossy().into_owned(),
                    None => record.path.to_string_lossy().into_owned(),
                };
                for found in record.found {
                    let Some(category) = ids.category(found.class_id) else { continue };
                    let (class, bounds) = (&classes[found.class_id], found.rect.into());
                    writer.add_named(
                        &image,
                        &file_name,
                        category,
                        class,
                        bounds,
                        found.score.into(),
                    )?;
                }
            }
            Self::Nothing => {}
        }
        io::stdout().write_all(&text).map(Ok)
    }

    pub(super) fn finish(self) -> io::Result<()> {
        if let Self::Coco(coco) = self { coco.1.finish().map(drop) } else { Ok(()) }
    }
}

fn table(out: &mut Vec<u8>, record: &Record, classes: &[String]) -> io::Result<()> {
    write!(out, "{}", printable(&record.path.to_string_lossy()))?;
    if let Some(Moment { frame, time }) = record.moment {
        write!(out, ", frame {frame} at {time:.3} s")?;
    }
    writeln!(out, " ({}): {}", record.found.size, counted(record.found.len(), "object"))?;
    let names: Vec<_> =
        record.found.iter().map(|found| printable(&classes[found.class_id])).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    for (found, name) in record.found.iter().zip(names) {
        let Rect { x1, y1, x2, y2 } = found.rect;
        writeln!(out, "  {name:width$}  {:.2}  [{x1:.0}, {y1:.0}, {x2:.0}, {y2:.0}]", found.score)?;
    }
    Ok(())
}

/// `1 object`, `2 objects`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn json_line(out: &mut Vec<u8>, record: &Record, classes: &[String]) -> io::Result<()> {
    #[derive(Serialize)]
    struct Line<'a> {
        image: Cow<'a, str>,
        #[serde(flatten)]
        moment: Option<Moment>,
        #[serde(flatten)]
        size: ImageSize,
        detections: Vec<Object<'a>>,
    }
    #[derive(Serialize)]
    struct Object<'a> {
        class_id: usize,
        class: &'a str,
        score: f32,
        r#box: Rect,
    }
    let objects = record.found.iter().map(|found| Object {
        class_id: found.class_id,
        class: &classes[found.class_id],
        score: found.score,
        r#box: found.rect,
    });
    let (image, detections) = (record.path.to_string_lossy(), objects.collect());
    serde_json::to_writer(
        &mut *out,
        &Line { image, moment: record.moment, size: record.found.size, detections },
    )?;
    writeln!(out)
}
