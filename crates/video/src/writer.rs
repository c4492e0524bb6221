//! Frames into an MP4 file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command};

use gridsight_files::Draft;
use gridsight_geometry::{Alignment, ImageSize, ResizeMode};
use gridsight_image::fit;

use crate::error::Error;
use crate::ffmpeg::{Ffmpeg, file_argument};
use crate::frame::VideoFrame;
use crate::ivf::{self, TICKS_PER_SECOND};

/// Players take only 4:2:0 colour, which needs even sides.
const EVEN_SIDES: &str = "pad=ceil(iw/2)*2:ceil(ih/2)*2";
const BLACK_BARS: ResizeMode = ResizeMode::Padded { value: 0, alignment: Alignment::Center };
/// The longest side that libx264 takes.
const MAX_SIDE: u32 = 16_384;

/// Writes an MP4 in which each frame appears at its own time. The file takes its name, and replaces
/// any other of that name, only in [`Self::finish`].
#[derive(Debug)]
pub struct VideoWriter {
    path: PathBuf,
    /// Started by the first frame, which gives the video its size.
    encoder: Option<Encoder>,
    has_failed: bool,
}

impl VideoWriter {
    /// A writer to `path`. Nothing is made until the first frame.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().into(), encoder: None, has_failed: false }
    }

    /// Appends `frame`. One of another size than the first is fitted between black bars. One that
    /// is not later than the last, as where two recordings were joined, follows it at its `rate`.
    pub fn write(&mut self, frame: &VideoFrame) -> Result<(), Error> {
        if self.has_failed {
            return Err(unwritable(&self.path, "an earlier frame failed"));
        }
        self.has_failed = true;
        let mut encoder = match self.encoder.take() {
            Some(encoder) => encoder,
            None => Encoder::start(&self.path, frame)?,
        };
        if encoder.send(frame).is_err() {
            encoder.wait(&self.path)?;
            return Err(unwritable(&self.path, "ffmpeg stopped taking frames"));
        }
        self.encoder = Some(encoder);
        self.has_failed = false;
        Ok(())
    }

    /// Completes the file. It fails if there were no frames, or if writing one failed.
    pub fn finish(self) -> Result<(), Error> {
        let encoder = self.encoder.ok_or_else(|| unwritable(&self.path, "it has no frames"))?;
        Ok(encoder.wait(&self.path)?.finish()?)
    }
}

#[derive(Debug)]
struct Encoder {
    ffmpeg: Ffmpeg,
    pipe: ChildStdin,
    draft: Draft,
    size: ImageSize,
    /// The last frame's own time, and its time in this video, in seconds.
    last_times: Option<(f64, f64)>,
    /// The earliest tick that the next frame can have.
    next_tick: u64,
}

impl Encoder {
    fn start(path: &Path, first: &VideoFrame) -> Result<Self, Error> {
        let size = first.picture.size();
        if size.pixels() == 0 || size.width.max(size.height) > MAX_SIDE {
            let reason = format!("a frame of {size} is not from 1 to {MAX_SIDE} pixels a side");
            return Err(unwritable(path, reason));
        }
        let mut command = Ffmpeg::command();
        command.args(["-f", "ivf", "-c:v", "rawvideo", "-i", "pipe:0"]);
        command.args(["-pix_fmt", "yuv420p", "-fps_mode", "passthrough"]);
        command.args(["-enc_time_base", &format!("1/{TICKS_PER_SECOND}")]);
        // MP4 takes each frame's duration from the next one's time, so this is for the last frame.
        command.args(["-bsf:v", &format!("setts=duration={}/TB", 1.0 / first.rate)]);
        choose_codec(&mut command, first.rate)?;
        let draft = Draft::file(path)?;
        command.args(["-f", "mp4", "-y"]).arg(file_argument(draft.path()));
        let (ffmpeg, pipe, _) = Ffmpeg::start(command, |_| {})?;
        Ok(Self { ffmpeg, pipe, draft, size, last_times: None, next_tick: 0 })
    }

    fn send(&mut self, frame: &VideoFrame) -> io::Result<()> {
        let time = match self.last_times {
            Some((own, ours)) if frame.time > own => ours + (frame.time - own),
            Some((_, ours)) => ours + 1.0 / frame.rate,
            None => {
                let header = ivf::stream_header(self.size.width as u16, self.size.height as u16);
                self.pipe.write_all(&header)?;
                0.0
            }
        };
        let tick = ((time * f64::from(TICKS_PER_SECOND)).round() as u64).max(self.next_tick);
        self.last_times = Some((frame.time, time));
        self.next_tick = tick.saturating_add(1);

        let length = self.size.pixels() * 3;
        self.pipe.write_all(&ivf::frame_header(length as u32, tick))?;
        if frame.picture.size() == self.size {
            return self.pipe.write_all(frame.picture.bytes());
        }
        let mut fitted = vec![0; length];
        fit(&frame.picture, self.size, BLACK_BARS, &mut fitted);
        self.pipe.write_all(&fitted)
    }

    /// Lets ffmpeg end, and gives the draft that it filled.
    fn wait(self, path: &Path) -> Result<Draft, Error> {
        drop(self.pipe);
        self.ffmpeg.finish().map_err(|reason| unwritable(path, reason))?;
        Ok(self.draft)
    }
}

/// H.264, or MPEG-4 Part 2, which every ffmpeg can write.
fn choose_codec(command: &mut Command, rate: f64) -> Result<(), Error> {
    if Ffmpeg::has("-encoders", "libx264")? {
        // Left to guess the rate, x264 may ask for a level that players lack. And B-frames would
        // make the length of a variable-rate MP4 wrong.
        let rate = format!("fps={}", rate.clamp(1.0, 60.0).ceil());
        command.args(["-c:v", "libx264", "-preset", "veryfast", "-crf", "23"]);
        command.args(["-x264-params", &rate, "-bf", "0"]);
        // With the colour matrix stated, every player shows the same colours.
        let filters = format!("{EVEN_SIDES},scale=out_color_matrix=bt709");
        command.args(["-vf", &filters, "-colorspace", "bt709"]);
    } else {
        command.args(["-c:v", "mpeg4", "-q:v", "3", "-vf", EVEN_SIDES]);
    }
    Ok(())
}

fn unwritable(path: &Path, reason: impl Into<String>) -> Error {
    Error::Unwritable { path: path.into(), reason: reason.into() }
}
