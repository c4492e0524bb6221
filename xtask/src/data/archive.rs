//! Unpacking zip and tar files without trusting them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Component, Path};

use anyhow::{Result, bail, ensure};
use gridsight_fetch::{Sha256, file_sha256};
use gridsight_files::Durability;

use super::catalog::Unpack;

/// An archive may unpack to this many times its size. Labels as text reach about 10.
const MAX_GROWTH: u64 = 100;

/// Writes the files that `choice` keeps into `folder`, leaving out hidden ones, and returns their
/// paths within it.
pub(super) fn unpack(archive: &Path, choice: &Unpack, folder: &Path) -> Result<BTreeSet<String>> {
    let mut room = archive.metadata()?.len() * MAX_GROWTH;
    let mut names = BTreeSet::new();
    each_file(archive, &mut |name, is_plain, contents| {
        let inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        ensure!(name.components().all(inside), "{} leads out of the folder", name.display());
        let Some(name) = kept(name, choice) else { return Ok(()) };
        ensure!(is_plain, "{} is a link or a device, not a file", name.display());
        gridsight_files::write_with(&folder.join(name), Durability::Cached, |file| {
            room -= io::copy(&mut contents.take(room), file)?;
            Ok(())
        })?;
        ensure!(room > 0, "it holds over {MAX_GROWTH} times its own size");
        names.insert(name.to_string_lossy().into_owned());
        Ok(())
    })?;
    ensure!(!names.is_empty(), "it has no files under `{}`", choice.folder.display());
    Ok(names)
}

/// The SHA-256 of what `sha256sum` prints for these files of `folder`, which stays the same when a
/// host packs them again.
pub(super) fn contents_sha256(folder: &Path, names: &BTreeSet<String>) -> Result<String> {
    let mut whole = Sha256::default();
    for name in names {
        whole.update(format!("{}  {name}\n", file_sha256(&folder.join(name))?).as_bytes());
    }
    Ok(whole.finish())
}

/// Where the archive's file `name` goes, if it is kept.
fn kept<'a>(name: &'a Path, choice: &Unpack) -> Option<&'a Path> {
    let name = name.strip_prefix(".").unwrap_or(name).strip_prefix(&choice.folder).ok()?;
    let hidden = name.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
    let chosen = choice.keep.is_empty() || choice.keep.iter().any(|path| name.starts_with(path));
    (chosen && !hidden).then_some(name)
}

/// Takes a name, whether it is a plain file, and its contents.
type Visit<'a> = dyn FnMut(&Path, bool, &mut dyn Read) -> Result<()> + 'a;

/// Visits everything in the archive but its folders.
fn each_file(archive: &Path, visit: &mut Visit) -> Result<()> {
    let reader = BufReader::new(File::open(archive)?);
    match archive.extension().and_then(|extension| extension.to_str()) {
        Some("zip") => {
            let mut zip = zip::ZipArchive::new(reader)?;
            for index in 0..zip.len() {
                let mut file = zip.by_index(index)?;
                if !file.is_dir() {
                    let name = file.name()?.into_owned();
                    visit(Path::new(&name), file.is_file(), &mut file)?;
                }
            }
        }
        Some("tar") => {
            for file in tar::Archive::new(reader).entries()? {
                let mut file = file?;
                let name = file.path()?.into_owned();
                let kind = file.header().entry_type();
                if !kind.is_dir() {
                    visit(&name, kind.is_file(), &mut file)?;
                }
            }
        }
        _ => bail!("only .zip and .tar files can be unpacked"),
    }
    Ok(())
}
