//! YOLO label files that no manifest describes.

use std::path::{Path, PathBuf};

use super::names;
use super::rows::parse_rows;
use super::samples::{note_files, read_members};
use super::shape::Task;
use crate::Error;
use crate::layout::pairing::Pairing;
use crate::layout::text_files::looks_like_rows;
use crate::layout::tree::name_of;
use crate::reading::log::Log;
use crate::reading::members::{members, report_unpaired};
use crate::reading::part::Part;
use crate::reading::reader::{Method, Reader};
use crate::reading::request::Request;
use crate::text::start_of;

pub(crate) const READER: Reader = Reader {
    name: "YOLO",
    extensions: &["txt"],
    sniff: |_, start| !parse_rows(start, Task::Pose).0.is_empty(),
    method: Method::Custom { read, names_pictures: false, labelled_pictures },
};

fn read(
    root: &Path,
    files: &[PathBuf],
    request: &Request,
    log: &mut Log,
) -> Result<Vec<Part>, Error> {
    let pictures = request.pictures_for(root);
    let bases = request.bases(root);
    let pairing = Pairing::new(&pictures, files, &bases, |_| None);
    if pairing.is_empty() {
        return Err(Error::NoPictures { path: root.into(), sought: vec![bases[0].into()] });
    }
    report_unpaired(&pairing, log);
    let members = members(root, &pairing, log)?;
    let manifest = names::nearest(root, files)?;
    names::report_other_orders(&manifest, root, files, log);
    let part = read_members(&members, files, &manifest, request.purpose, log)?;
    note_files(files, &pairing.used, log);
    log.files.extend(manifest.files);
    Ok(vec![part])
}

fn labelled_pictures(file: &Path) -> Vec<String> {
    if looks_like_rows(&start_of(file)) { vec![name_of(file).into()] } else { Vec::new() }
}
