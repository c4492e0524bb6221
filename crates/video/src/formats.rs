//! Which files are videos.

use std::io::Read;
use std::path::Path;

use gridsight_files::has_extension;

const EXTENSIONS: [&str; 33] = [
    "264", "265", "3g2", "3gp", "asf", "avi", "dav", "dv", "f4v", "flv", "gif", "h264", "h265",
    "hevc", "ivf", "m2ts", "m2v", "m4v", "mjpeg", "mjpg", "mkv", "mov", "mp4", "mpeg", "mpg",
    "mts", "mxf", "ogv", "ts", "vob", "webm", "wmv", "y4m",
];

/// ffmpeg's names for the containers that are read. Each holds its own frames, whereas a playlist
/// would make ffmpeg open other files.
pub(crate) const CONTAINERS: &str =
    "asf,avi,dhav,flv,ivf,matroska,mov,mpeg,mpegts,mxf,ogg,yuv4mpegpipe";
/// ffmpeg's names for the codecs that are also read without a container.
pub(crate) const BARE_STREAMS: &str = "dv,gif,h264,hevc,jpeg_pipe,m4v,mjpeg,mpegvideo";

/// Whether `path` ends as the names of videos do, in any letter case. The file is not read.
pub fn is_video_name(path: &Path) -> bool {
    has_extension(path, &EXTENSIONS)
}

/// As [`is_video_name`], for a search of a folder: it reads the start of a `.ts` or `.mts` file,
/// which may be TypeScript.
pub fn is_video_file(path: &Path) -> bool {
    if !has_extension(path, &["ts", "mts"]) {
        return is_video_name(path);
    }
    // Source code holds no zero bytes. A file that cannot be read is left for the reader to report.
    let mut start = Vec::new();
    let read = gridsight_files::open(path).and_then(|file| file.take(4096).read_to_end(&mut start));
    read.is_err() || start.contains(&0)
}
