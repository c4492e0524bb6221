//! A video's frames, with their times.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::ChildStdout;
use std::sync::mpsc::{self, Receiver};

use anyhow::{Context, ensure};
use gridsight::ImageSize;
use gridsight::geometry::ResizeMode;
use gridsight::image::{MAX_PIXELS, Picture};

use super::ffmpeg::{Ffmpeg, file_argument};
use super::printer::Moment;

/// Formats that hold their own frames. A playlist would make ffmpeg open other files.
const CONTAINERS: &str =
    "asf,avi,flv,gif,h264,hevc,m4v,matroska,mov,mpeg,mpegts,mpegvideo,ogg,yuv4mpegpipe";

pub(super) struct VideoFrame {
    pub(super) moment: Moment,
    /// Upright, and perhaps shrunk.
    pub(super) picture: Picture,
    /// The upright size in the video.
    pub(super) size: ImageSize,
    /// The video's frames per second, as a fraction.
    pub(super) rate: [u32; 2],
}

/// Yields frames until the video ends or fails; [`Self::finish`] says which.
pub(super) struct VideoReader {
    ffmpeg: Ffmpeg,
    pixels: BufReader<ChildStdout>,
    facts: Receiver<Facts>,
    count: u64,
}

impl VideoReader {
    /// With `shrink_for`, large frames come already resized for such an input. That spares turning
    /// every pixel into RGB and sending it down a pipe, which takes longer than decoding does.
    pub(super) fn open(
        path: &Path,
        shrink_for: Option<(ImageSize, ResizeMode)>,
    ) -> anyhow::Result<Self> {
        std::fs::File::open(path)?;
        // Times are taken from the log. The new ones only keep ffmpeg from minding uneven ones.
        let mut filters = "showinfo=checksum=0,setpts=N/TB".to_owned();
        filters.extend(shrink_for.map(|(input, mode)| shrinking_filter(input, mode)));
        let (sender, facts) = mpsc::channel();
        let mut log = Log::default();
        let mut ffmpeg = Ffmpeg::start(
            |command| {
                command.args(["-protocol_whitelist", "file", "-format_whitelist", CONTAINERS]);
                command
                    .args(["-max_pixels", &MAX_PIXELS.to_string(), "-i"])
                    .arg(file_argument(path));
                command.args(["-map", "0:V:0", "-fps_mode", "passthrough", "-vf", &filters]);
                command.args(["-filter_threads", "1", "-threads", "1"]);
                command.args(["-pix_fmt", "rgb24", "-c:v", "ppm", "-f", "image2pipe", "pipe:1"])
            },
            move |line| _ = log.read(line).map(|facts| sender.send(facts)),
        )?;
        let pixels = BufReader::new(ffmpeg.pipes().1);
        Ok(Self { ffmpeg, pixels, facts, count: 0 })
    }

    pub(super) fn finish(self) -> anyhow::Result<()> {
        drop(self.pixels);
        self.ffmpeg.finish()?;
        ensure!(self.count > 0, "it has no frames");
        Ok(())
    }

    fn read(&mut self) -> anyhow::Result<VideoFrame> {
        let mut header = String::new();
        for _ in 0..3 {
            self.pixels.read_line(&mut header)?;
        }
        let sent: ImageSize =
            header.lines().nth(1).context("no more frames")?.replace(' ', "x").parse()?;
        let mut bytes = Vec::with_capacity(sent.pixels() * 3);
        self.pixels.by_ref().take(sent.pixels() as u64 * 3).read_to_end(&mut bytes)?;
        let picture = Picture::from_raw(sent, bytes)?;
        // A frame is logged before it is sent, so this waits only if the log was not understood.
        let Facts { time, size, rate } =
            self.facts.recv_timeout(std::time::Duration::from_secs(30))?;
        self.count += 1;
        Ok(VideoFrame { moment: Moment { frame: self.count - 1, time }, picture, size, rate })
    }
}

impl Iterator for VideoReader {
    type Item = VideoFrame;

    fn next(&mut self) -> Option<VideoFrame> {
        self.read().ok()
    }
}

/// Resizes a frame of over four times the input's pixels to the part of the input that it covers.
fn shrinking_filter(input: ImageSize, mode: ResizeMode) -> String {
    let ImageSize { width, height } = input;
    let [across, down] = match mode {
        ResizeMode::Stretch => [width.to_string(), height.to_string()],
        ResizeMode::Letterbox | ResizeMode::Padded { .. } => [
            format!("clip(trunc(iw*{height}/ih),1,{width})"),
            format!("clip(trunc(ih*{width}/iw),1,{height})"),
        ],
    };
    let large = format!("gt(iw*ih,{})", 4 * input.pixels());
    format!(",scale=w='if({large},{across},iw)':h='if({large},{down},ih)':flags=area")
}

#[derive(Debug, PartialEq)]
struct Facts {
    time: f64,
    size: ImageSize,
    rate: [u32; 2],
}

/// Follows what ffmpeg's `showinfo` filter logs.
#[derive(Default)]
struct Log {
    time_base: Option<[u32; 2]>,
    rate: Option<[u32; 2]>,
    last_time: f64,
}

impl Log {
    fn read(&mut self, line: &str) -> Option<Facts> {
        let line = line.strip_prefix("[Parsed_showinfo_")?;
        let field = |name| line.split_once(name)?.1.split([' ', ',']).find(|word| !word.is_empty());
        let fraction = |name| {
            let (above, below) = field(name)?.split_once('/')?;
            Some([above.parse().ok()?, below.parse().ok()?]).filter(|parts| !parts.contains(&0))
        };
        if line.contains("config in") {
            (self.time_base, self.rate) = (fraction("time_base:"), fraction("frame_rate:"));
            return None;
        }
        let size = field(" s:")?.parse().ok()?;
        // `pts_time` is logged too, but to six digits, which a long video outgrows.
        if let (Ok(ticks), Some([above, below])) = (field(" pts:")?.parse::<f64>(), self.time_base)
        {
            self.last_time = ticks * f64::from(above) / f64::from(below);
        }
        Some(Facts { time: self.last_time, size, rate: self.rate.unwrap_or([25, 1]) })
    }
}
