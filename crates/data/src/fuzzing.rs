//! The parsers, on bytes in memory, for the fuzz targets.

use std::path::Path;

use gridsight_geometry::{Annotation, ImageSize};

use crate::formats::coco::contents::Contents;
use crate::formats::yolo::manifest::Manifest;
use crate::formats::yolo::rows::parse_rows;
use crate::formats::yolo::shape::{Shape, Task, decide};
use crate::json::source::Options;
use crate::json::stream::Stream;
use crate::layout::text_files::looks_like_labels;
use crate::reading::audit::audit;
use crate::reading::log::Log;
use crate::reading::reader::Method;
use crate::{Format, Results, json};

/// Gives `bytes` to the parser of each kind of label file, and returns how many accept them.
///
/// # Panics
///
/// If the parallel JSON reader accepts what `serde_json` refuses.
pub fn parse_as_every_format(bytes: &[u8]) -> usize {
    let file = Path::new("labels");
    let text = String::from_utf8_lossy(bytes);
    let mut accepted = 0;
    let mut accept = |annotations: Vec<Annotation>| {
        audit(&annotations, ImageSize::square(64));
        accepted += 1;
    };

    for reader in Format::all().map(Format::reader) {
        (reader.sniff)(file, &text);
        looks_like_labels(&file.with_extension(reader.extensions[0]), &text);
        if let Method::PerPicture { parse, .. } | Method::Listing { parse } = reader.method
            && let Ok(labels) = parse(bytes)
            && labels.faults.is_empty()
            && !labels.pictures.is_empty()
        {
            let objects = labels.pictures.iter().flat_map(|picture| &picture.objects);
            accept(objects.map(|object| Annotation::new(0, object.bounds)).collect());
        }
    }

    let (rows, faults) = parse_rows(&text, Task::Unknown);
    let long_rows: Vec<_> = rows.iter().filter_map(|row| row.long.as_deref()).collect();
    let shape = decide(&long_rows, false, Task::Unknown).unwrap_or(Shape::Box);
    if faults.is_empty() {
        accept(
            rows.iter()
                .filter_map(|row| Some(Annotation::new(row.class, row.bounds(shape).ok()?)))
                .collect(),
        );
    }
    for name in ["data.yaml", "obj.data"] {
        if Manifest::parse(name.as_ref(), &text).is_ok_and(|manifest| !manifest.splits.is_empty()) {
            accept(Vec::new());
        }
    }

    // Small windows make short inputs cross their ends.
    let open = |options| {
        Stream::new(file, bytes, Options { block: 512, window: 700, piece: 200, ..options })
    };
    let coco = Contents::parse(file, |options| Ok(open(options)), &mut Log::default());
    let results = Results::parse(file, &mut open(Options::default()));
    if coco.is_ok() || results.is_ok() {
        let (decoded, ..) = encoding_rs::UTF_8.decode(bytes);
        assert!(json::is_valid(decoded.trim_start_matches('\u{feff}')));
        accept(coco.map(|contents| contents.annotations(0).collect()).unwrap_or_default());
    }
    accepted
}
