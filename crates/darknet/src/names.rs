//! Class names, one to a line.

use std::path::{Path, PathBuf};

use gridsight_model::read_class_names;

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
    let mut fitting = paths.filter_map(|path| Some((read_class_names(&path, count).ok()?, path)));
    let (names, path) = fitting.next()?;
    fitting.all(|(other, _)| other == names).then_some(path)
}

/// What to tell a user whose `cfg` gets its class names from a file of another name, which may be
/// another model's.
pub fn note_on_names(cfg: &Path, count: usize) -> Option<String> {
    let file = find_names(cfg, count).filter(|file| *file != cfg.with_extension("names"))?;
    Some(format!("the class names are those in {}", file.display()))
}

/// The text of a `.names` file. A name stays on one line, and a blank one becomes its number.
pub(crate) fn text(classes: &[String]) -> String {
    let line = |(id, name): (usize, &String)| match name.trim() {
        "" => format!("{id}\n"),
        name => name.replace(['\r', '\n'], " ") + "\n",
    };
    classes.iter().enumerate().map(line).collect()
}
