//! Frames into an MP4 file.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ChildStdin;

use anyhow::Context;
use gridsight::ImageSize;
use gridsight::image::Picture;
use tempfile::TempPath;

use super::ffmpeg::{Ffmpeg, file_argument};

/// Even sides and tagged 4:2:0 colour, which every player shows alike.
const FOR_PLAYERS: &str =
    "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709,format=yuv420p";

/// Writes to a draft, which takes the video's name only when it is whole.
pub(super) struct VideoWriter {
    ffmpeg: Ffmpeg,
    pixels: ChildStdin,
    draft: TempPath,
    path: PathBuf,
}

impl VideoWriter {
    /// A video of frames of `size`, at `rate` frames per second as a fraction.
    pub(super) fn create(path: &Path, size: ImageSize, rate: [u32; 2]) -> anyhow::Result<Self> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let draft = fs::create_dir_all(folder)
            .and_then(|()| {
                tempfile::Builder::new().prefix(".draft").make_in(folder, |at| File::create_new(at))
            })
            .with_context(|| format!("cannot write {}", path.display()))?
            .into_temp_path();
        let mut ffmpeg = Ffmpeg::start(
            |command| {
                command.args([
                    "-f",
                    "rawvideo",
                    "-pixel_format",
                    "rgb24",
                    "-video_size",
                    &size.to_string(),
                ]);
                command.args(["-framerate", &format!("{}/{}", rate[0], rate[1]), "-i", "pipe:0"]);
                command.args(["-vf", FOR_PLAYERS, "-colorspace", "bt709", "-preset", "veryfast"]);
                command.args(["-f", "mp4", "-y"]).arg(file_argument(&draft))
            },
            |_| {},
        )?;
        Ok(Self { pixels: ffmpeg.pipes().0, ffmpeg, draft, path: path.into() })
    }

    /// Whether ffmpeg took the frame. If not, [`Self::finish`] says why.
    pub(super) fn add(&mut self, frame: &Picture) -> bool {
        self.pixels.write_all(frame.bytes()).is_ok()
    }

    pub(super) fn finish(self) -> anyhow::Result<()> {
        let failed = || format!("cannot write {}", self.path.display());
        drop(self.pixels);
        self.ffmpeg.finish().with_context(failed)?;
        self.draft.persist(&self.path).map_err(|error| error.error).with_context(failed)
    }
}
