//! A name of its own for each input, which the files made from it take.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::source::Source;
use crate::progress::note;

/// Makes the names differ even where letter case is ignored. For `labels`, a number added to a
/// name is worth a warning.
pub(super) fn make_unique(mut sources: Vec<&mut Source>, labels: bool) {
    if names_clash_between_folders(&sources) {
        name_by_folder(&mut sources);
    }
    if !labels {
        number_repeats(sources, None);
        return;
    }
    for source in number_repeats(sources, Some("classes".to_owned())) {
        note(format_args!(
            "warning: the name of {} is taken, so its labels are {}.txt; rename the picture to match",
            source.path.display(),
            source.name.display()
        ));
    }
}

fn key(name: &Path) -> String {
    name.to_string_lossy().to_lowercase()
}

fn names_clash_between_folders(sources: &[&mut Source]) -> bool {
    let mut folders = HashMap::new();
    sources.iter().any(|source| {
        let folder = source.path.parent();
        *folders.entry(key(&source.name)).or_insert(folder) != folder
    })
}

/// Names each file by its path from the deepest folder that holds them all.
fn name_by_folder(sources: &mut [&mut Source]) {
    let parts_of = |source: &&mut Source| -> Vec<PathBuf> {
        let path = std::path::absolute(&source.path).unwrap_or_else(|_| source.path.clone());
        let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
        parts.map(|part| part.as_os_str().into()).collect()
    };
    let paths: Vec<_> = sources.iter().map(parts_of).collect();
    let is_shared = |&depth: &usize| {
        paths.iter().all(|path| depth + 1 < path.len() && Some(&path[depth]) == paths[0].get(depth))
    };
    let shared = (0..).take_while(is_shared).count();
    for (source, path) in sources.iter_mut().zip(&paths) {
        source.name = path[shared..].iter().collect::<PathBuf>().with_extension("");
    }
}

/// Adds `-2`, `-3` and so on to names that repeat, and returns those files.
fn number_repeats(mut sources: Vec<&mut Source>, reserved: Option<String>) -> Vec<&mut Source> {
    let mut taken: HashSet<String> = reserved.into_iter().collect();
    // Every first use is claimed before any number is, so that a real `x-2` keeps its name.
    sources.retain(|source| !taken.insert(key(&source.name)));
    let mut last_number = HashMap::new();
    for source in &mut sources {
        let number = last_number.entry(key(&source.name)).or_insert(1);
        source.name = loop {
            *number += 1;
            let name = suffixed(&source.name, &format!("-{number}"));
            if taken.insert(key(&name)) {
                break name;
            }
        };
    }
    sources
}

/// `path` with `suffix` added to its last part, which may already hold dots.
pub(super) fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut text = path.as_os_str().to_owned();
    text.push(suffix);
    text.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(arguments: &[&str]) -> Vec<PathBuf> {
        let source =
            |path: &Path| Source { path: path.into(), name: path.file_stem().unwrap().into() };
        let mut sources: Vec<_> = arguments.iter().map(Path::new).map(source).collect();
        make_unique(sources.iter_mut().collect(), true);
        sources.into_iter().map(|source| source.name).collect()
    }

    #[test]
    fn names_stay_short_until_they_clash() {
        assert_eq!(names(&["a/x.1.jpg", "b/y.jpg"]), ["x.1", "y"].map(Path::new));
        assert_eq!(names(&["p/a/x.jpg", "p/b/X.jpg"]), ["a/x", "b/X"].map(Path::new));
        let repeats = names(&["x.jpg", "x.png", "x-2.jpg", "classes.jpg"]);
        assert_eq!(repeats, ["x", "x-3", "x-2", "classes-2"].map(Path::new));
    }

    #[test]
    fn names_never_lead_out_of_the_folder() {
        for name in names(&["../../a/x.jpg", "/b/x.jpg", "x.jpg"]) {
            assert!(name.components().all(|part| matches!(part, Component::Normal(_))), "{name:?}");
        }
    }
}
