//! Writing a COCO results file as the results come.

use std::io::{self, Write};

use gridsight_geometry::Xywh;
use serde::Serialize;

use crate::ImageId;

/// Writes results one to a line.
#[derive(Debug)]
pub struct ResultsWriter<W: Write> {
    out: W,
    started: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    image_id: &'a ImageId,
    category_id: i64,
    bbox: Xywh,
    score: f64,
    #[serde(flatten)]
    names: Option<Names<'a>>,
}

#[derive(Serialize)]
struct Names<'a> {
    file_name: &'a str,
    category_name: &'a str,
}

impl<W: Write> ResultsWriter<W> {
    /// A writer to `out`, which should be buffered. The file is whole only after [`Self::finish`].
    pub fn new(out: W) -> Self {
        Self { out, started: false }
    }

    /// Appends one result. `bounds` is in pixels.
    pub fn add(
        &mut self,
        image_id: &ImageId,
        category_id: i64,
        bounds: Xywh,
        score: f64,
    ) -> io::Result<()> {
        self.append(&Entry { image_id, category_id, bbox: bounds, score, names: None })
    }

    /// The same, with the names of the picture and the class. Other tools ignore them, and
    /// [`Results`](crate::Results) prefers them to ids that a dataset may not share.
    pub fn add_named(
        &mut self,
        image_id: &ImageId,
        file_name: &str,
        category_id: i64,
        category_name: &str,
        bounds: Xywh,
        score: f64,
    ) -> io::Result<()> {
        let names = Some(Names { file_name, category_name });
        self.append(&Entry { image_id, category_id, bbox: bounds, score, names })
    }

    fn append(&mut self, entry: &Entry) -> io::Result<()> {
        self.out.write_all(if self.started { b",\n" } else { b"[\n" })?;
        self.started = true;
        Ok(serde_json::to_writer(&mut self.out, entry)?)
    }

    /// Closes the list, and gives back the flushed output.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.write_all(if self.started { b"\n]\n" } else { b"[]\n" })?;
        self.out.flush()?;
        Ok(self.out)
    }
}
