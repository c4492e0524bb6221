//! What a format has to say about itself in order to be found and read.

use std::path::{Path, PathBuf};

use gridsight_files::has_extension;

use super::labels::Parse;
use super::log::Log;
use super::part::Part;
use super::request::Request;
use super::{listing, per_picture};
use crate::{Error, limits};

pub(crate) struct Reader {
    /// As messages spell it.
    pub(crate) name: &'static str,
    pub(crate) extensions: &'static [&'static str],
    /// Whether a file is in this format, given its path and its first few thousand characters.
    pub(crate) sniff: fn(&Path, &str) -> bool,
    pub(crate) method: Method,
}

pub(crate) enum Method {
    /// A file of at most `limit` bytes for each picture, which it is named after.
    PerPicture { parse: Parse, limit: u64 },
    /// Files that name the pictures that they label.
    Listing { parse: Parse },
    /// The format does its own reading.
    Custom {
        read: Read,
        /// As [`Reader::names_pictures`].
        names_pictures: bool,
        /// As [`Reader::labelled_pictures`].
        labelled_pictures: fn(&Path) -> Vec<String>,
    },
}

/// Reads the label files that are laid out in a root folder.
type Read = fn(&Path, &[PathBuf], &Request, &mut Log) -> Result<Vec<Part>, Error>;

impl Reader {
    /// Whether `file`, which begins with `start`, is in this format.
    pub(crate) fn recognises(&self, file: &Path, start: &str) -> bool {
        has_extension(file, self.extensions) && (self.sniff)(file, start)
    }

    /// Whether a file names the pictures that it labels, and is not named after its one picture.
    pub(crate) fn names_pictures(&self) -> bool {
        match self.method {
            Method::PerPicture { .. } => false,
            Method::Listing { .. } => true,
            Method::Custom { names_pictures, .. } => names_pictures,
        }
    }

    /// Reads `files`, which are laid out in `root`.
    pub(crate) fn read(
        &self,
        root: &Path,
        files: &[PathBuf],
        request: &Request,
        log: &mut Log,
    ) -> Result<Vec<Part>, Error> {
        match self.method {
            Method::PerPicture { parse, limit } => {
                Ok(vec![per_picture::read(parse, limit, root, files, request, log)?])
            }
            Method::Listing { parse } => listing::read(parse, root, files, request, log),
            Method::Custom { read, .. } => read(root, files, request, log),
        }
    }

    /// The names that `file` has for the pictures in which it marks something; none if it cannot
    /// be read.
    pub(crate) fn labelled_pictures(&self, file: &Path) -> Vec<String> {
        let parse = match self.method {
            Method::PerPicture { parse, .. } | Method::Listing { parse } => parse,
            Method::Custom { labelled_pictures, .. } => return labelled_pictures(file),
        };
        let bytes = gridsight_files::read(file, limits::LISTING_BYTES).unwrap_or_default();
        let pictures = parse(&bytes).unwrap_or_default().pictures.into_iter();
        let labelled = pictures.filter(|it| !it.objects.is_empty() || !it.boxless.is_empty());
        labelled.map(|picture| picture.name).collect()
    }
}
