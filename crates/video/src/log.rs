//! What ffmpeg's log says while it decodes. Raw frames have no header, so their sizes and times
//! come from the `showinfo` filter.

use gridsight_geometry::ImageSize;

use crate::ffmpeg::LogLine;
use crate::formats::CONTAINERS;

/// ffmpeg's own guess, for a video that states no rate.
const DEFAULT_RATE: f64 = 25.0;
/// How ffmpeg's versions say that a frame was patched up, or could not be decoded at all.
const DAMAGE_MESSAGES: [&str; 4] = [
    "corrupt decoded frame",
    "Error while decoding stream",
    "Decoding error",
    "Error submitting packet to decoder",
];

/// How `showinfo` names the two transfer curves of HDR video, PQ and HLG.
const HDR_CURVES: [&str; 2] = ["smpte2084", "arib-std-b67"];

/// `filter` between the two `showinfo` filters that [`Log`] follows.
pub(crate) fn logged(filter: &str) -> String {
    format!("showinfo=checksum=0,{filter},showinfo=checksum=0")
}

pub(crate) enum Event {
    /// A frame is about to be sent.
    Frame(FrameInfo),
    Warning(String),
    /// Some of the video is lost, though ffmpeg will report success.
    Damage(String),
}

pub(crate) struct FrameInfo {
    pub(crate) time: f64,
    pub(crate) rate: f64,
    pub(crate) stored_size: ImageSize,
    pub(crate) sent_size: ImageSize,
    pub(crate) is_hdr: bool,
}

#[derive(Default)]
pub(crate) struct Log {
    /// Seconds in a tick, as a numerator and a denominator.
    time_base: Option<(f64, f64)>,
    rate: Option<f64>,
    /// The time and the stored size of the last frame that was decoded.
    last_frame: Option<(f64, ImageSize)>,
    is_hdr: bool,
}

impl Log {
    pub(crate) fn read(&mut self, line: &LogLine) -> Option<Event> {
        match line.speaker {
            "Parsed_showinfo_0" => {
                self.read_decoded(line.message);
                None
            }
            speaker if speaker.starts_with("Parsed_showinfo_") => {
                let sent_size = field(line.message, " s:")?.parse().ok()?;
                let (time, stored_size) = self.last_frame?;
                let rate = self.rate();
                Some(Event::Frame(FrameInfo {
                    time,
                    rate,
                    stored_size,
                    sent_size,
                    is_hdr: self.is_hdr,
                }))
            }
            _ if self.is_damage(line) => Some(Event::Damage(line.message.to_owned())),
            "" => None,
            _ => line.is_error.then(|| Event::Warning(line.message.to_owned())),
        }
    }

    fn read_decoded(&mut self, message: &str) {
        if message.starts_with("config in") {
            self.time_base = fraction(message, "time_base:");
            self.rate = fraction(message, "frame_rate:").map(|(frames, seconds)| frames / seconds);
        } else if let Some(curve) = field(message, "color_trc:") {
            self.is_hdr = HDR_CURVES.contains(&curve);
        } else if let Some(size) = field(message, " s:").and_then(|size| size.parse().ok()) {
            // `pts_time` is logged too, but to six digits, which a long video outgrows.
            let ticks = field(message, " pts:").and_then(|ticks| ticks.parse::<f64>().ok());
            let time = match (ticks, self.time_base) {
                (Some(ticks), Some((numerator, denominator))) => ticks * numerator / denominator,
                _ => self.last_frame.map_or(0.0, |(time, _)| time + 1.0 / self.rate()),
            };
            self.last_frame = Some((time, size));
        }
    }

    fn rate(&self) -> f64 {
        self.rate.unwrap_or(DEFAULT_RATE)
    }

    fn is_damage(&self, line: &LogLine) -> bool {
        // A container speaks as `mov,mp4,m4a` or, in later versions, as `in#0/mov,mp4,m4a`.
        let format = line.speaker.trim_start_matches("in#0/").split(',').next();
        if CONTAINERS.split(',').any(|container| Some(container) == format) {
            return line.is_error;
        }
        // A capture that starts between key frames has nothing to decode until the next one.
        self.last_frame.is_some() && DAMAGE_MESSAGES.iter().any(|it| line.message.contains(it))
    }
}

/// The word after `name`.
fn field<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    message.split_once(name)?.1.split([' ', ',']).find(|word| !word.is_empty())
}

/// The numerator and the denominator after `name`, unless either is 0.
fn fraction(message: &str, name: &str) -> Option<(f64, f64)> {
    let (numerator, denominator) = field(message, name)?.split_once('/')?;
    let parts = (numerator.parse().ok()?, denominator.parse().ok()?);
    (parts.0 > 0.0 && parts.1 > 0.0).then_some(parts)
}
