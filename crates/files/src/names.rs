//! What a file's name says.

use std::path::Path;

/// Whether `path` ends in one of `extensions`, in any letter case. They have no dot.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}
