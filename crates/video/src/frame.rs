//! One picture of a video.

use gridsight_geometry::ImageSize;
use gridsight_image::Picture;

/// One picture of a video, with its place in it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct VideoFrame {
    /// Counted from 0.
    pub number: u64,
    /// Seconds from the video's start, by the frame's own timestamp.
    pub time: f64,
    /// Upright and with square pixels, as a player shows it.
    pub picture: Picture,
    /// The upright size as stored. It is not the picture's if the video is anamorphic, or if the
    /// reader shrank the frame.
    pub size: ImageSize,
    /// The video's nominal frames per second. Only `time` is exact.
    pub rate: f64,
    /// The first complaint that the decoder made since the last frame. Sound videos cause them too,
    /// such as one that was cut between key frames.
    pub warning: Option<String>,
}

impl VideoFrame {
    /// Frame `number` of a video of `rate` frames per second.
    pub fn new(picture: Picture, number: u64, rate: f64) -> Self {
        let time = number as f64 / rate;
        Self { number, time, size: picture.size(), picture, rate, warning: None }
    }
}
