//! Results on standard output, one picture at a time.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use gridsight::data::{NoImageId, ResultIds, ResultsWriter};
use gridsight::detect::Record;
use gridsight::video::VideoFrame;
use gridsight::{Detections, Rect};

use super::names::suffixed;

use crate::output::{self, Stdout};
use crate::progress::{counted, printable};

/// What was found in one picture or frame.
pub(super) struct Shown<'a> {
    pub(super) path: &'a Path,
    pub(super) name: &'a Path,
    pub(super) frame: Option<&'a VideoFrame>,
    pub(super) found: &'a Detections,
    pub(super) classes: &'a [String],
}

pub(super) enum Printer {
    Text {
        /// Whether a failure gets a line too, for a program that waits for each answer.
        answers_failures: bool,
    },
    Jsonl,
    Coco(Box<ResultIds>, ResultsWriter<BufWriter<Stdout>>),
    Nothing,
}

pub(super) enum PrintError {
    /// It concerns only one picture.
    NoId(NoImageId),
    Output(io::Error),
}

impl Printer {
    pub(super) fn coco(ids: ResultIds) -> Self {
        Self::Coco(Box::new(ids), ResultsWriter::new(BufWriter::new(output::stdout())))
    }

    /// Whether the results themselves show how far the run has come.
    pub(super) fn shows_progress(&self) -> bool {
        !matches!(self, Self::Nothing)
    }

    pub(super) fn print(&mut self, shown: &Shown) -> Result<(), PrintError> {
        let printed = match self {
            Self::Text { .. } => output::stdout().write_all(table(shown).as_bytes()),
            Self::Jsonl => {
                let image = shown.path.to_string_lossy();
                let record = Record::new(&image, shown.found, shown.classes);
                match shown.frame {
                    Some(frame) => print_json(&record.at_frame(frame.number, frame.time)),
                    None => print_json(&record),
                }
            }
            Self::Coco(ids, writer) => return add_results(ids, writer, shown),
            Self::Nothing => Ok(()),
        };
        printed.map_err(PrintError::Output)
    }

    /// Prints the line that stands in for an input that failed, if the format has one.
    pub(super) fn print_failure(&self, path: &Path, error: &str) -> io::Result<()> {
        let image = path.to_string_lossy();
        match self {
            Self::Jsonl => print_json(&Record::failed(&image, error)),
            Self::Text { answers_failures: true } => {
                writeln!(output::stdout(), "{}: failed", printable(&image))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn finish(self) -> io::Result<()> {
        if let Self::Coco(_, writer) = self { writer.finish().map(drop) } else { Ok(()) }
    }
}

fn table(shown: &Shown) -> String {
    let mut text = printable(&shown.path.to_string_lossy());
    if let Some(VideoFrame { number, time, .. }) = shown.frame {
        text += &format!(", frame {number} at {time:.3} s");
    }
    text += &format!(" ({}): {}\n", shown.found.size, counted(shown.found.len(), "object"));
    let names: Vec<_> =
        shown.found.iter().map(|found| printable(&shown.classes[found.class_id])).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    for (found, name) in shown.found.iter().zip(names) {
        let Rect { x1, y1, x2, y2 } = found.rect;
        let score = found.score;
        text += &format!("  {name:width$}  {score:.2}  [{x1:.0}, {y1:.0}, {x2:.0}, {y2:.0}]\n");
    }
    text
}

fn print_json(record: &Record) -> io::Result<()> {
    let mut line = serde_json::to_vec(record)?;
    line.push(b'\n');
    output::stdout().write_all(&line)
}

fn add_results(
    ids: &mut ResultIds,
    writer: &mut ResultsWriter<impl Write>,
    shown: &Shown,
) -> Result<(), PrintError> {
    // A frame goes by the name that `--format yolo` would save it under.
    let file = match shown.frame {
        Some(_) => &suffixed(shown.name, ".jpg"),
        None => shown.path,
    };
    let image = ids.assign(file, &shown.name.to_string_lossy()).map_err(PrintError::NoId)?;
    let file_name = file.to_string_lossy();
    for found in shown.found {
        let Some(category) = ids.category(found.class_id) else { continue };
        let class = &shown.classes[found.class_id];
        writer
            .add_named(&image, &file_name, category, class, found.rect.into(), found.score.into())
            .map_err(PrintError::Output)?;
    }
    Ok(())
}
