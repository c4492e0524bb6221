//! One run over all the inputs, in order. An input that fails is reported, and the rest go on.

use std::io::{self, IsTerminal};
use std::mem;
use std::path::Path;
use std::time::Instant;

use anyhow::bail;
use gridsight::video::{self, VideoFrame, VideoWriter};
use gridsight::{Detector, detect};
use indicatif::ProgressBar;

use super::inputs::Inputs;
use super::jobs::{Done, Finding, Job, Marker, jobs};
use super::printer::{PrintError, Printer, Shown};
use super::saving::Saving;
use super::source::{Failure, Source};
use crate::output;
use crate::progress::{self, counted, note};

pub(super) struct Session<'a> {
    detector: &'a Detector,
    saving: &'a Saving,
    printer: Printer,
    bar: ProgressBar,
    counts: Counts,
    /// The video whose frames are coming.
    video: Video,
    /// Whether there is one input. Its failure is then the run's one message.
    is_alone: bool,
    lone_error: Option<anyhow::Error>,
    /// The lack of ffmpeg is warned of only once.
    has_warned_of_ffmpeg: bool,
}

#[derive(Default)]
struct Counts {
    inputs: usize,
    failures: usize,
    pictures: usize,
    frames: usize,
    objects: usize,
}

#[derive(Default)]
struct Video {
    drawing: Option<VideoWriter>,
    has_warned: bool,
    /// The first, which is reported after the last frame.
    failure: Option<Failure>,
}

/// Ends a run that has nothing to do but print, once nobody reads.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
struct ReaderLeft;

impl<'a> Session<'a> {
    pub(super) fn run(
        detector: &'a Detector,
        inputs: Inputs,
        saving: &'a Saving,
        printer: Printer,
    ) -> anyhow::Result<()> {
        let started = Instant::now();
        let bar = if printer.shows_progress() && io::stdout().is_terminal() {
            ProgressBar::hidden()
        } else {
            progress::bar("detecting", inputs.count().map(|count| count as u64))
        };
        let mut session = Self {
            detector,
            saving,
            printer,
            bar,
            counts: Counts::default(),
            video: Video::default(),
            is_alone: inputs.count() == Some(1),
            lone_error: None,
            has_warned_of_ffmpeg: false,
        };
        let streamed = detector.stream_live(
            jobs(inputs, detector, saving),
            Job::picture,
            |job, found| job.finish(found, detector.classes(), saving),
            |done| session.accept(done),
        );
        session.bar.finish_and_clear();
        match streamed {
            Ok(()) => session.finish(started),
            Err(error) if error.is::<ReaderLeft>() => session.counts.verdict(session.lone_error),
            Err(error) => Err(error),
        }
    }

    /// Writes and prints one result. An error ends the run.
    fn accept(&mut self, done: Done) -> anyhow::Result<()> {
        match done {
            Done::Picture(source, finding) => {
                self.counts.pictures += 1;
                let failure = self.emit(&source, None, finding)?;
                self.end_input(failure)?;
            }
            Done::Frame(source, frame, finding) => self.accept_frame(&source, &frame, finding)?,
            Done::Marker(Marker::Blank) => {
                self.printer.print_failure(Path::new(""), "the path is empty")?;
            }
            Done::Marker(Marker::Failed(failure)) => {
                let failure = self.unless_fatal(failure)?;
                self.end_input(Some(failure))?;
            }
            Done::Marker(Marker::VideoFailed(failure)) => {
                let failure = self.unless_fatal(failure)?;
                self.video.failure.get_or_insert(failure);
            }
            Done::Marker(Marker::VideoEnd) => {
                let video = mem::take(&mut self.video);
                if let Some(drawing) = video.drawing {
                    drawing.finish()?;
                }
                self.end_input(video.failure)?;
            }
        }
        if output::reader_has_left() && !self.saving.writes_files() {
            bail!(ReaderLeft);
        }
        Ok(())
    }

    fn accept_frame(
        &mut self,
        source: &Source,
        frame: &VideoFrame,
        finding: Finding,
    ) -> anyhow::Result<()> {
        if self.video.drawing.is_none() {
            self.video.drawing = self.saving.video_drawing(&source.name)?;
        }
        if let Some(warning) = &frame.warning
            && !self.video.has_warned
        {
            self.video.has_warned = true;
            self.warn(format_args!("{}: ffmpeg says: {warning}", source.path.display()));
        }
        self.counts.frames += 1;
        self.bar.set_message(format!("frame {}", frame.number));
        if let Some(failure) = self.emit(source, Some(frame), finding)? {
            self.video.failure.get_or_insert(failure);
        }
        if let Some(drawing) = &mut self.video.drawing {
            drawing.write(frame)?;
        }
        Ok(())
    }

    /// Ends the run if the backend failed, as it would for every later input.
    fn unless_fatal(&self, failure: Failure) -> anyhow::Result<Failure> {
        if matches!(failure.error.downcast_ref(), Some(detect::Error::Backend(_))) {
            self.printer.print_failure(&failure.path, &format!("{:#}", failure.error))?;
            return Err(failure.error);
        }
        Ok(failure)
    }

    /// Writes and prints a finding. It gives the failure, if that concerns only this input.
    fn emit(
        &mut self,
        source: &Source,
        frame: Option<&VideoFrame>,
        Finding { name, found, outputs }: Finding,
    ) -> anyhow::Result<Option<Failure>> {
        let classes = self.detector.classes();
        let is_first = self.counts.pictures + self.counts.frames == 1;
        if is_first && let Some(class_list) = self.saving.class_list(classes) {
            self.saving.write(class_list)?;
        }
        for output in outputs {
            self.saving.write(output)?;
        }
        self.counts.objects += found.len();
        let shown = Shown { path: &source.path, name: &name, frame, found: &found, classes };
        match self.printer.print(&shown) {
            Ok(()) => Ok(None),
            Err(PrintError::NoId(error)) => Ok(Some(Failure::new(&source.path, error))),
            Err(PrintError::Output(error)) => Err(error.into()),
        }
    }

    /// Counts an input as done, and reports its failure if it had one.
    fn end_input(&mut self, failure: Option<Failure>) -> io::Result<()> {
        self.counts.inputs += 1;
        self.bar.inc(1);
        let Some(Failure { path, error }) = failure else { return Ok(()) };
        self.counts.failures += 1;
        let message = format!("{error:#}");
        let lacks_ffmpeg = matches!(error.downcast_ref(), Some(video::Error::NotInstalled));
        if self.is_alone {
            self.lone_error = Some(error);
        } else if !(lacks_ffmpeg && self.has_warned_of_ffmpeg) {
            self.has_warned_of_ffmpeg |= lacks_ffmpeg;
            self.warn(&message);
        }
        self.printer.print_failure(&path, &message)
    }

    fn warn(&self, message: impl std::fmt::Display) {
        self.bar.suspend(|| note(format_args!("warning: {message}")));
    }

    fn finish(self, started: Instant) -> anyhow::Result<()> {
        self.printer.finish()?;
        if self.lone_error.is_none() {
            let seconds = started.elapsed().as_secs_f32();
            let backend = self.detector.backend().describe();
            note(format_args!("{}, {seconds:.2} s ({backend})", self.counts.summary()));
        }
        if self.counts.pictures + self.counts.frames > 0 {
            self.saving.name_folders();
        }
        if self.counts.inputs == 0 {
            bail!("standard input listed no files");
        }
        self.counts.verdict(self.lone_error)
    }
}

impl Counts {
    /// `3 objects in 2 pictures`.
    fn summary(&self) -> String {
        let looked_at = match (self.pictures, self.frames) {
            (pictures, 0) => counted(pictures, "picture"),
            (0, frames) => counted(frames, "frame"),
            (pictures, frames) => {
                format!("{} and {}", counted(pictures, "picture"), counted(frames, "frame"))
            }
        };
        format!("{} in {looked_at}", counted(self.objects, "object"))
    }

    fn verdict(&self, lone_error: Option<anyhow::Error>) -> anyhow::Result<()> {
        match lone_error {
            Some(error) => Err(error),
            None if self.failures == 0 => Ok(()),
            None => bail!("{} of {} failed", self.failures, counted(self.inputs, "input")),
        }
    }
}
