//! Settings from environment variables. An empty variable counts as unset.

use std::env;
use std::path::PathBuf;

use crate::Error;

/// Where downloads are kept: `GRIDSIGHT_CACHE`, or `gridsight` in the user's cache folder.
pub fn cache_folder() -> Result<PathBuf, Error> {
    let ours = path("GRIDSIGHT_CACHE").or_else(|| Some(user_cache()?.join("gridsight")));
    ours.ok_or(Error::NoCache)
}

pub(crate) fn user_cache() -> Option<PathBuf> {
    path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")))
}

pub(crate) fn text(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub(crate) fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub(crate) fn is_on(name: &str) -> bool {
    text(name).is_some_and(|value| ["1", "on", "true", "yes"].contains(&&*value.to_lowercase()))
}
