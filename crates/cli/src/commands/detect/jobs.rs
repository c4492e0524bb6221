//! The inputs as one stream of pictures and frames, and the part of their work that runs in parallel.

use std::iter;
use std::path::PathBuf;
use std::sync::Arc;

use gridsight::geometry::ResizeMode;
use gridsight::image::{Input, Picture};
use gridsight::video::{VideoFrame, VideoReader, is_video_name};
use gridsight::{Detections, Detector, ImageSize, detect};

use super::inputs::Inputs;
use super::names::suffixed;
use super::saving::{Output, Saving};
use super::source::{Entry, Failure, Source};

type Jobs = Box<dyn Iterator<Item = Job> + Send>;

pub(super) enum Job {
    Picture(Source),
    Frame(Arc<Source>, VideoFrame),
    /// Keeps its place among the pictures, so that it is reported in order.
    Marker(Marker),
}

pub(super) enum Marker {
    Failed(Failure),
    Blank,
    /// A video failed, or one of its frames did. More frames may follow.
    VideoFailed(Failure),
    VideoEnd,
}

/// A job after detection.
pub(super) enum Done {
    Picture(Source, Finding),
    Frame(Arc<Source>, VideoFrame, Finding),
    Marker(Marker),
}

/// What was found in a picture or a frame, with the files to write for it.
pub(super) struct Finding {
    /// Unique among the findings, where the format needs that.
    pub(super) name: PathBuf,
    pub(super) found: Detections,
    pub(super) outputs: Vec<Output>,
}

/// The jobs of `inputs`, in order. A video is opened only when its turn comes.
pub(super) fn jobs(inputs: Inputs, detector: &Detector, saving: &Saving) -> Jobs {
    let needs_whole_frames = saving.writes_files() || detector.settings().tiling.is_some();
    let shrink_for = (!needs_whole_frames).then(|| (detector.input(), detector.spec().resize));
    let has_videos = inputs.paths().any(is_video_name);
    let count = inputs.count();
    let jobs = inputs.into_entries().flat_map(move |entry| match entry {
        Entry::File(source) if is_video_name(&source.path) => video_jobs(source, shrink_for),
        Entry::File(source) => Box::new(iter::once(Job::Picture(source))),
        Entry::Failed(failure) => Box::new(iter::once(Job::Marker(Marker::Failed(failure)))),
        Entry::Blank => Box::new(iter::once(Job::Marker(Marker::Blank))),
    });
    match count {
        // Knowing how few there are lets a lone picture have every core.
        Some(count) if !has_videos => Box::new(jobs.take(count)),
        _ => Box::new(jobs),
    }
}

fn video_jobs(source: Source, shrink_for: Option<(ImageSize, ResizeMode)>) -> Jobs {
    let reader = match shrink_for {
        Some((input, mode)) => VideoReader::open_shrunk(&source.path, input, mode),
        None => VideoReader::open(&source.path),
    };
    let frames: Box<dyn Iterator<Item = _> + Send> = match reader {
        Ok(reader) => Box::new(reader),
        Err(error) => Box::new(iter::once(Err(error))),
    };
    let source = Arc::new(source);
    let jobs = frames.map(move |frame| match frame {
        Ok(frame) => Job::Frame(Arc::clone(&source), frame),
        Err(error) => Job::Marker(Marker::VideoFailed(Failure::new(&source.path, error))),
    });
    Box::new(jobs.chain([Job::Marker(Marker::VideoEnd)]))
}

impl Job {
    pub(super) fn picture(&self) -> Input<'_> {
        match self {
            Self::Picture(source) => (&source.path).into(),
            Self::Frame(_, frame) => (&frame.picture).into(),
            // No bytes fail at once, and the network never sees them.
            Self::Marker(_) => Vec::new().into(),
        }
    }

    /// Draws and encodes what was `found`.
    pub(super) fn finish(
        self,
        found: Result<Detections, detect::Error>,
        classes: &[String],
        saving: &Saving,
    ) -> Done {
        match self {
            Self::Picture(source) => match picture_finding(&source, found, classes, saving) {
                Ok(finding) => Done::Picture(source, finding),
                Err(error) => Done::Marker(Marker::Failed(Failure::new(source.path, error))),
            },
            Self::Frame(source, mut frame) => {
                match frame_finding(&source, &mut frame, found, classes, saving) {
                    Ok(finding) => Done::Frame(source, frame, finding),
                    Err(error) => {
                        Done::Marker(Marker::VideoFailed(Failure::new(&source.path, error)))
                    }
                }
            }
            Self::Marker(marker) => Done::Marker(marker),
        }
    }
}

fn picture_finding(
    source: &Source,
    found: Result<Detections, detect::Error>,
    classes: &[String],
    saving: &Saving,
) -> anyhow::Result<Finding> {
    let found = name_the_input(found, source)?;
    let mut outputs = Vec::from_iter(saving.label_file(&source.name, &found));
    if saving.drawings.is_some() {
        let mut picture = Picture::open(&source.path)?;
        found.draw(&mut picture, classes);
        outputs.extend(saving.drawing(&source.name, &source.path, &picture)?);
    }
    Ok(Finding { name: source.name.clone(), found, outputs })
}

fn frame_finding(
    source: &Source,
    frame: &mut VideoFrame,
    found: Result<Detections, detect::Error>,
    classes: &[String],
    saving: &Saving,
) -> anyhow::Result<Finding> {
    let found = name_the_input(found, source)?;
    let name = suffixed(&source.name, &format!("-frame-{:06}", frame.number));
    let mut outputs = Vec::from_iter(saving.frame_to_label(&name, &frame.picture)?);
    outputs.extend(saving.label_file(&name, &found));
    if saving.drawings.is_some() {
        found.draw(&mut frame.picture, classes);
    }
    Ok(Finding { name, found: found.resized(frame.size), outputs })
}

/// A picture's errors name its file already, but the network's do not.
fn name_the_input(
    found: Result<Detections, detect::Error>,
    source: &Source,
) -> anyhow::Result<Detections> {
    found.map_err(|error| match error {
        detect::Error::Picture(error) => error.into(),
        other => anyhow::Error::new(other).context(source.path.display().to_string()),
    })
}
