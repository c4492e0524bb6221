//! A video's frames, with their times.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ChildStdout;
use std::sync::mpsc::{self, Receiver};

use gridsight_geometry::{ImageSize, ResizeMode};
use gridsight_image::{MAX_PIXELS, Picture};

use crate::error::Error;
use crate::ffmpeg::{Ffmpeg, file_argument};
use crate::formats::{BARE_STREAMS, CONTAINERS};
use crate::frame::VideoFrame;
use crate::log::{Event, FrameInfo, Log, logged};

/// A frame's width once its pixels are square, as an expression of ffmpeg's `scale` filter.
const SHOWN_WIDTH: &str = "max(1,round(iw*clip(sar,1/4,4)))";

/// From HDR to ordinary colours. 203 nits is HDR's white; what is brighter is compressed.
const TONE_MAPPING: &str = "format=yuv444p16le,zscale=t=linear:npl=203,format=gbrpf32le,\
                            zscale=p=bt709,tonemap=mobius:param=0.7:desat=0,zscale=t=bt709,\
                            format=gbrp";

/// Yields a video's frames in order. If it is unreadable or damaged, the last item is an error.
#[derive(Debug)]
pub struct VideoReader {
    path: PathBuf,
    /// What ffmpeg does to each frame.
    filter: String,
    /// `None` once the video has ended.
    ffmpeg: Option<Ffmpeg>,
    pixels: ChildStdout,
    events: Receiver<Event>,
    frames: u64,
    damage: Option<String>,
    /// Whether the last frame was stored in HDR.
    is_hdr: bool,
}

impl VideoReader {
    /// Starts to decode the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::start(path.as_ref(), &format!("scale=w='{SHOWN_WIDTH}':h=ih"))
    }

    /// As [`Self::open`], but a frame of over four times the pixels of a network's `input` comes
    /// already resized for it, without padding. That is much faster than converting every pixel
    /// to RGB and sending it down a pipe.
    pub fn open_shrunk(
        path: impl AsRef<Path>,
        input: ImageSize,
        mode: ResizeMode,
    ) -> Result<Self, Error> {
        Self::start(path.as_ref(), &shrinking_filter(input, mode))
    }

    fn start(path: &Path, filter: &str) -> Result<Self, Error> {
        // This refuses a named pipe, on which ffmpeg would wait for ever.
        gridsight_files::open(path)
            .map_err(|cause| gridsight_files::Error::Read { path: path.into(), cause })?;
        let mut command = Ffmpeg::command();
        command.args(["-protocol_whitelist", "file"]);
        command.args(["-format_whitelist", &format!("{CONTAINERS},{BARE_STREAMS}")]);
        command.args(["-max_pixels", &MAX_PIXELS.to_string(), "-i"]).arg(file_argument(path));
        command.args(["-map", "0:V:0", "-vf", &logged(filter), "-filter_threads", "1"]);
        // Each frame is sent once and at its own size. The muxer would mind repeated timestamps.
        command.args(["-fps_mode", "passthrough", "-noautoscale", "-bsf:v", "setts=ts=N"]);
        command.args(["-threads", "1", "-pix_fmt", "rgb24", "-f", "rawvideo", "pipe:1"]);

        let (sender, events) = mpsc::channel();
        let mut log = Log::default();
        let (ffmpeg, _, pixels) = Ffmpeg::start(command, move |line| {
            if let Some(event) = log.read(line) {
                sender.send(event).ok();
            }
        })?;
        Ok(Self {
            path: path.into(),
            filter: filter.into(),
            ffmpeg: Some(ffmpeg),
            pixels,
            events,
            frames: 0,
            damage: None,
            is_hdr: false,
        })
    }

    /// Starts again with tone mapping, since only a decoded frame tells that it is needed.
    fn restart_for_hdr(&mut self) -> Result<(), Error> {
        if !Ffmpeg::has("-filters", "zscale")? {
            return Err(self.unreadable("it is HDR, which needs an ffmpeg with the zscale filter"));
        }
        *self = Self::start(&self.path, &format!("{},{TONE_MAPPING}", self.filter))?;
        Ok(())
    }

    /// The next frame, or `None` once ffmpeg has no more.
    fn read_frame(&mut self) -> Result<Option<VideoFrame>, Error> {
        let mut warning = None;
        while let Ok(event) = self.events.recv() {
            match event {
                Event::Warning(message) => warning = warning.or(Some(message)),
                Event::Damage(message) => self.damage = self.damage.take().or(Some(message)),
                Event::Frame(FrameInfo { time, rate, stored_size: size, sent_size, is_hdr }) => {
                    self.is_hdr = is_hdr;
                    let Some(picture) = self.read_picture(sent_size)? else { break };
                    let number = self.frames;
                    self.frames += 1;
                    return Ok(Some(VideoFrame { number, time, picture, size, rate, warning }));
                }
            }
        }
        Ok(None)
    }

    /// `None` if ffmpeg ended before it had sent the whole picture.
    fn read_picture(&mut self, size: ImageSize) -> Result<Option<Picture>, Error> {
        let length = size.pixels().saturating_mul(3);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length).map_err(|error| self.unreadable(error))?;
        let read = self.pixels.by_ref().take(length as u64).read_to_end(&mut bytes);
        read.map_err(|error| self.unreadable(error))?;
        Ok(Picture::from_raw(size, bytes).ok())
    }

    /// Whether the video was whole, once `ffmpeg` has sent all that it will.
    fn verdict(&mut self, ffmpeg: Ffmpeg) -> Result<(), Error> {
        ffmpeg.finish().map_err(|reason| self.unreadable(reason))?;
        match self.damage.take() {
            Some(message) => {
                let reason = format!("ffmpeg says: {message}");
                Err(Error::Damaged { path: self.path.clone(), reason })
            }
            None if self.frames == 0 => Err(self.unreadable("it has no frames")),
            None => Ok(()),
        }
    }

    fn unreadable(&self, reason: impl ToString) -> Error {
        Error::Unreadable { path: self.path.clone(), reason: reason.to_string() }
    }
}

impl Iterator for VideoReader {
    type Item = Result<VideoFrame, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let ffmpeg = self.ffmpeg.take()?;
        match self.read_frame() {
            Ok(Some(frame))
                if frame.number == 0 && self.is_hdr && !self.filter.ends_with(TONE_MAPPING) =>
            {
                drop(ffmpeg);
                match self.restart_for_hdr() {
                    Ok(()) => self.next(),
                    Err(error) => Some(Err(error)),
                }
            }
            Ok(Some(frame)) => {
                self.ffmpeg = Some(ffmpeg);
                Some(Ok(frame))
            }
            Ok(None) => self.verdict(ffmpeg).err().map(Err),
            Err(error) => Some(Err(error)),
        }
    }
}

/// Resizes a large frame to the part of `input` that it covers, as `Placement` reckons it.
fn shrinking_filter(input: ImageSize, mode: ResizeMode) -> String {
    let ImageSize { width, height } = input;
    let [across, down] = match mode {
        ResizeMode::Stretch => [width.to_string(), height.to_string()],
        _ => [
            format!("clip(trunc({SHOWN_WIDTH}*{height}/ih),1,{width})"),
            format!("clip(trunc(ih*{width}/{SHOWN_WIDTH}),1,{height})"),
        ],
    };
    let large = format!("gt(iw*ih,{})", 4 * input.pixels());
    format!("scale=w='if({large},{across},{SHOWN_WIDTH})':h='if({large},{down},ih)':flags=area")
}
