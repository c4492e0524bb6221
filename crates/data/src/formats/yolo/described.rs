//! The datasets that a `data.yaml` or a Darknet `.data` describes.

use std::path::Path;

use super::gather::gather;
use super::manifest::Manifest;
use super::names;
use super::samples::{note_files, read_members};
use crate::Error;
use crate::layout::locate::{label_folders, locate, portable};
use crate::layout::pairing::Pairing;
use crate::layout::tree::{by_folder, folder_of, name_of};
use crate::reading::log::Log;
use crate::reading::members::report_unpaired;
use crate::reading::part::Part;
use crate::reading::request::Request;
use crate::wording::listed;

/// Reads the dataset that the manifest in `file` describes.
pub(crate) fn read(file: &Path, request: &Request, log: &mut Log) -> Result<Part, Error> {
    let mut manifest = Manifest::open(file)?;
    if manifest.splits.is_empty() {
        return Err(Error::invalid(file, None, "it says neither where train nor where val is"));
    }
    let folder = folder_of(file);
    let base = manifest.base.as_ref().and_then(|written| {
        let found = locate(&portable(written), &[folder]).filter(|found| found.path.is_dir());
        if found.as_ref().is_none_or(|found| found.moved) {
            log.note(format!(
                "{written} is not there, so paths are resolved beside {}",
                name_of(file)
            ));
        }
        found.map(|found| found.path)
    });
    let bases: Vec<_> = base.as_deref().into_iter().chain([folder]).collect();
    let mut inventory = gather(file, &manifest.splits, &bases, request, log)?;
    let labels = inventory.label_files(&mut log.seen)?;

    let pairing_bases = [request.images.as_slice(), &bases].concat();
    let pairing = Pairing::new(&inventory.pictures, &labels, &pairing_bases, |_| None);
    if inventory.pictures.is_empty() || (pairing.is_empty() && !labels.is_empty()) {
        let sought = request.images.map_or(inventory.sought.clone(), |images| vec![images.into()]);
        return Err(Error::NoPictures { path: file.into(), sought });
    }
    if labels.is_empty() {
        let folders = by_folder(&inventory.pictures).flat_map(|(folder, _)| {
            label_folders(folder).into_iter().take(1).chain([folder.to_path_buf()])
        });
        let sought = format!(".txt files in {}", listed(folders));
        return Err(Error::NoLabels { path: file.into(), sought });
    }
    report_unpaired(&pairing, log);
    if manifest.names.is_empty() {
        let nearest = names::nearest(bases[0], &labels)?;
        manifest.names = nearest.names;
        manifest.files.extend(nearest.files);
    }
    names::report_other_orders(&manifest, bases[0], &labels, log);
    let members = inventory.members(&pairing);
    for split in manifest.splits.iter().map(|(split, _)| split) {
        let mut inside = members.iter().filter(|member| member.splits.contains(split)).peekable();
        if inside.peek().is_some() && inside.all(|member| member.label.is_none()) {
            let message = format!("no picture of {split} has a label file, so all are backgrounds");
            log.note(message);
        }
    }
    let part = read_members(&members, &labels, &manifest, request.purpose, log)?;
    note_files(&labels, &pairing.used, log);
    log.files.extend(manifest.files);
    Ok(part)
}
