//! Which kind of picture a file holds, or claims by its name to hold.

use std::path::Path;

use gridsight_files::has_extension;
use image::ImageFormat;

use crate::error::Fault;

const EXTENSIONS: [&str; 15] = [
    "bmp", "dib", "jfif", "jpe", "jpeg", "jpg", "mpo", "pbm", "pgm", "png", "pnm", "ppm", "tif",
    "tiff", "webp",
];

const UNSUPPORTED_EXTENSIONS: [&str; 22] = [
    "arw", "avif", "cr2", "cr3", "dcm", "dng", "exr", "gif", "hdr", "heic", "heif", "j2k", "jp2",
    "jxl", "nef", "orf", "pcx", "psd", "qoi", "raf", "rw2", "tga",
];

/// Whether `path` ends as the names of pictures that can be decoded do, in any letter case. The
/// file is not read.
pub fn is_picture_name(path: &Path) -> bool {
    has_extension(path, &EXTENSIONS)
}

/// Whether `path` ends as the names of pictures that cannot be decoded do, such as HEIC, AVIF and
/// cameras' raw files. A search of a folder should report these rather than pass over them.
pub fn is_unsupported_picture_name(path: &Path) -> bool {
    has_extension(path, &UNSUPPORTED_EXTENSIONS)
}

/// The format of a file that starts with these bytes.
pub(crate) fn format_of(start: &[u8]) -> Result<ImageFormat, Fault> {
    use ImageFormat::{Bmp, Jpeg, Png, Pnm, Tiff, WebP};
    // The `image` crate does not know BigTIFF's signatures.
    if start.starts_with(b"II+\0") || start.starts_with(b"MM\0+") {
        return Ok(Tiff);
    }
    match image::guess_format(start) {
        Ok(format @ (Bmp | Jpeg | Png | Pnm | Tiff | WebP)) => Ok(format),
        _ => Err(Fault::UnknownFormat),
    }
}
