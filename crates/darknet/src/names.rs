//! Class names, one to a line.

use std::path::{Path, PathBuf};

use gridsight_model::limits;

use crate::{Error, cfg};

/// The names in `path`, which must be `count`.
pub(crate) fn read(path: &Path, count: usize) -> Result<Vec<String>, Error> {
    let text = gridsight_files::read_text(path, limits::TEXT_BYTES)?;
    let names: Vec<&str> = cfg::lines(&text).map(str::trim).filter(|n| !n.is_empty()).collect();
    if names.len() != count {
        let error = gridsight_model::Error::ClassCount { expected: count, found: names.len() };
        return Err(Error::from(error).in_file(path));
    }
    Ok(names.into_iter().map(String::from).collect())
}

/// The file that names the `count` classes of `cfg` by default: the `.names` of the cfg's own name,
/// whatever it holds, or else the one beside it that has `count`. Files that disagree are no answer.
pub fn find_names(cfg: &Path, count: usize) -> Option<PathBuf> {
    let own = cfg.with_extension("names");
    if own.exists() {
        return Some(own);
    }
    let folder = cfg.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let is_names = |path: &PathBuf| {
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("names")) && path.is_file()
    };
    let paths = folder.read_dir().ok()?.flatten().map(|entry| entry.path()).filter(is_names);
    let mut fitting = paths.filter_map(|path| Some((read(&path, count).ok()?, path)));
    let (names, path) = fitting.next()?;
    fitting.all(|(other, _)| other == names).then_some(path)
}

/// The text of a `.names` file. A name stays on one line, and a blank one becomes its number.
pub(crate) fn text(classes: &[String]) -> String {
    let line = |(id, name): (usize, &String)| match name.trim() {
        "" => format!("{id}\n"),
        name => name.replace(['\r', '\n'], " ") + "\n",
    };
    classes.iter().enumerate().map(line).collect()
}
