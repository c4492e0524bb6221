//! Finding a picture by a name that somebody else wrote for it.

use std::iter;
use std::path::Path;

use foldhash::HashMap;

use super::words::loose_name;

/// Paths by their [`loose_name`], and those that share one by their last folders too.
pub(crate) struct Namesakes {
    by_ending: HashMap<String, Vec<usize>>,
}

impl Namesakes {
    pub(crate) fn new<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        let paths: Vec<_> = paths.into_iter().map(Path::to_string_lossy).collect();
        let mut by_ending = HashMap::default();
        let mut in_doubt = Vec::from_iter(0..paths.len());
        let mut folders = 0;
        while !in_doubt.is_empty() {
            let mut groups: HashMap<_, Vec<_>> = HashMap::default();
            for index in in_doubt {
                if let Some(ending) = endings(&paths[index]).nth(folders) {
                    groups.entry(ending).or_default().push(index);
                }
            }
            in_doubt = groups.values().filter(|it| it.len() > 1).flatten().copied().collect();
            by_ending.extend(groups);
            folders += 1;
        }
        Self { by_ending }
    }

    /// The ascending indices of the paths with the name in `written` whose folders end most like
    /// its own. Empty if none has that name.
    pub(crate) fn closest(&self, written: &str) -> &[usize] {
        let matches = endings(written).map_while(|ending| self.by_ending.get(&ending));
        matches.last().map_or(&[], Vec::as_slice)
    }
}

/// For `a/b/C.jpg`: `c`, `b/c` and `a/b/c`.
fn endings(path: &str) -> impl Iterator<Item = String> {
    let mut folders = path.rsplit(['/', '\\']).skip(1);
    iter::successors(Some(loose_name(path)), move |rest| {
        Some(format!("{}/{rest}", folders.next()?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_count_only_as_far_as_they_tell_namesakes_apart() {
        let paths = ["/x/train/a/1.jpg", "/x/val/a/1.png", "/x/val/b/1.jpg", "/x/val/b/2.jpg"];
        let namesakes = Namesakes::new(paths.map(Path::new));
        assert_eq!(namesakes.closest("1"), [0, 1, 2]);
        assert_eq!(namesakes.closest("other/a/1.JPG"), [0, 1]);
        assert_eq!(namesakes.closest(r"C:\val\a\1.jpg"), [1]);
        assert_eq!(namesakes.closest("train/a/2.jpg"), [3]);
        assert!(namesakes.closest("3.jpg").is_empty());
    }
}
