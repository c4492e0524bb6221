//! One run over all the inputs, in order. An input that fails is reported, and the rest go on.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::Instant;

use anyhow::{anyhow, bail};
use gridsight::geometry::{Placement, ResizeMode};
use gridsight::image::{Input, Picture};
use gridsight::{Detections, Detector, ImageSize, detect};
use indicatif::ProgressBar;

use super::ffmpeg::{NotInstalled, is_video_name};
use super::inputs::{Found, Inputs, Source};
use super::names::suffixed;
use super::printer::{Printer, Record, counted};
use super::saving::{Output, Saving};
use super::video_reader::{VideoFrame, VideoReader};
use super::video_writer::VideoWriter;
use crate::progress::{self, note};

pub(super) struct Session<'a> {
    detector: &'a Detector,
    saving: &'a Saving,
    printer: Printer,
    bar: ProgressBar,
    pictures: usize,
    frames: usize,
    objects: usize,
    inputs: usize,
    failures: usize,
    /// Whether there is one input. Its failure is then `held`, to be the run's one message.
    alone: bool,
    held: Option<anyhow::Error>,
    /// Whether the lack of ffmpeg has been reported, which is done once.
    lacks_ffmpeg: bool,
}

impl<'a> Session<'a> {
    pub(super) fn run(
        detector: &'a Detector,
        inputs: Inputs,
        saving: &'a Saving,
        printer: Printer,
    ) -> anyhow::Result<()> {
        let started = Instant::now();
        let mut files = inputs.into_files().peekable();
        let total = files.size_hint().1;
        let bar = if printer.shows_progress() && io::stdout().is_terminal() {
            ProgressBar::hidden()
        } else {
            progress::bar("detecting", total.map(|total| total as u64))
        };
        let mut session = Self {
            detector,
            saving,
            printer,
            bar,
            pictures: 0,
            frames: 0,
            objects: 0,
            inputs: 0,
            failures: 0,
            alone: total == Some(1),
            held: None,
            lacks_ffmpeg: false,
        };

        let is_video =
            |found: &Found| found.as_ref().is_ok_and(|source| is_video_name(&source.path));
        while files.peek().is_some() {
            if let Some(Ok(source)) = files.next_if(is_video) {
                let outcome = session.video(&source)?;
                session.count(outcome);
            } else {
                // The bound lets a lone picture have every core.
                let most = files.size_hint().1.unwrap_or(usize::MAX);
                let pictures = std::iter::from_fn(|| files.next_if(|found| !is_video(found)));
                session.pictures(pictures.take(most))?;
            }
        }
        session.finish(started)
    }

    fn pictures(&mut self, files: impl Iterator<Item = Found> + Send) -> anyhow::Result<()> {
        let (detector, saving) = (self.detector, self.saving);
        let render = |file: Found, found: Result<Detections, detect::Error>| {
            let (source, found) = (file?, found?);
            let mut outputs = Vec::from_iter(saving.label_file(&source.name, &found));
            if saving.drawings.is_some() {
                let mut picture = Picture::open(&source.path)?;
                found.draw(&mut picture, detector.classes());
                outputs.extend(saving.drawing(&source.name, &source.path, &picture)?);
            }
            anyhow::Ok((source, found, outputs))
        };
        detector.stream_with(files, picture_of, render, |rendered| {
            let outcome = match rendered {
                Ok((Source { path, name }, found, outputs)) => {
                    self.pictures += 1;
                    self.emit(
                        &Record { path: &path, name: &name, moment: None, found: &found },
                        outputs,
                    )?
                }
                Err(error) if matches!(error.downcast_ref(), Some(detect::Error::Backend(_))) => {
                    return Err(error);
                }
                Err(error) => Err(error),
            };
            self.count(outcome);
            Ok(())
        })
    }

    /// The outer error ends the run. The inner one concerns only this video.
    fn video(&mut self, source: &Source) -> anyhow::Result<anyhow::Result<()>> {
        let (detector, saving) = (self.detector, self.saving);
        let drawing = saving.drawing_path(&source.name, "mp4");
        drawing.as_deref().map_or(Ok(()), |path| saving.check_free(path))?;
        let whole =
            drawing.is_some() || saving.labels.is_some() || detector.settings().tiling.is_some();
        let shrink_for = (!whole).then(|| (detector.input(), detector.spec().resize));
        let unreadable =
            |error: anyhow::Error| error.context(format!("cannot read {}", source.path.display()));
        let mut reader = match VideoReader::open(&source.path, shrink_for) {
            Ok(reader) => reader,
            Err(error) => return Ok(Err(unreadable(error))),
        };

        let render = |mut frame: VideoFrame, found: Result<Detections, detect::Error>| {
            let (found, name) =
                (found?, suffixed(&source.name, &format!("-frame-{:06}", frame.moment.frame)));
            let mut outputs = Vec::from_iter(saving.frame_to_label(&name, &frame.picture)?);
            outputs.extend(saving.label_file(&name, &found));
            if drawing.is_some() {
                found.draw(&mut frame.picture, detector.classes());
            }
            anyhow::Ok((enlarged(found, frame.size), frame, name, outputs))
        };
        let (mut writer, mut outcome) = (None, Ok(()));
        detector.stream_with(
            &mut reader,
            |frame| (&frame.picture).into(),
            render,
            |rendered| {
                let (found, frame, name, outputs) = rendered?;
                self.frames += 1;
                self.bar.set_message(format!("frame {}", frame.moment.frame));
                let record = Record {
                    path: &source.path,
                    name: &name,
                    moment: Some(frame.moment),
                    found: &found,
                };
                outcome = self.emit(&record, outputs)?;
                if let (Some(path), None) = (&drawing, &writer) {
                    writer = Some(VideoWriter::create(path, frame.picture.size(), frame.rate)?);
                }
                match writer.take_if(|writer| !writer.add(&frame.picture)) {
                    Some(failed) => {
                        failed.finish().and(Err(anyhow!("ffmpeg stopped taking frames")))
                    }
                    None => Ok(()),
                }
            },
        )?;
        writer.map_or(Ok(()), VideoWriter::finish)?;
        Ok(outcome.and(reader.finish().map_err(unreadable)))
    }

    /// Writes and prints a record's results. Its errors are nested as those of [`Self::video`].
    fn emit(
        &mut self,
        record: &Record,
        outputs: Vec<Output>,
    ) -> anyhow::Result<anyhow::Result<()>> {
        let is_first = self.pictures + self.frames == 1;
        let class_list =
            is_first.then(|| self.saving.class_list(self.detector.classes())).flatten();
        class_list.into_iter().chain(outputs).try_for_each(|output| self.saving.write(output))?;
        self.objects += record.found.len();
        Ok(self.printer.print(record, self.detector.classes())?)
    }

    /// Counts an input as done, and reports its failure unless it is `alone`.
    fn count(&mut self, outcome: anyhow::Result<()>) {
        self.inputs += 1;
        self.bar.inc(1);
        let Err(error) = outcome else { return };
        self.failures += 1;
        if self.alone {
            self.held = Some(error);
        } else if !error.is::<NotInstalled>() || !std::mem::replace(&mut self.lacks_ffmpeg, true) {
            self.bar.suspend(|| note(format_args!("warning: {error:#}")));
        }
    }

    fn finish(self, started: Instant) -> anyhow::Result<()> {
        self.bar.finish_and_clear();
        self.printer.finish()?;
        if let Some(error) = self.held {
            return Err(error);
        }
        let looked_at = match (self.pictures, self.frames) {
            (pictures, 0) => counted(pictures, "picture"),
            (0, frames) => counted(frames, "frame"),
            (pictures, frames) => {
                format!("{} and {}", counted(pictures, "picture"), counted(frames, "frame"))
            }
        };
        let (objects, seconds) = (counted(self.objects, "object"), started.elapsed().as_secs_f32());
        note(format_args!(
            "{objects} in {looked_at}, {seconds:.2} s ({})",
            self.detector.backend().describe()
        ));
        for (what, folder) in [("drawings", &self.saving.drawings), ("labels", &self.saving.labels)]
        {
            if let Some(folder) = folder.as_ref().filter(|_| self.pictures + self.frames > 0) {
                note(format_args!("{what} are in {}", folder.display()));
            }
        }
        match (self.failures, self.inputs) {
            (_, 0) => bail!("standard input listed no files"),
            (0, _) => Ok(()),
            (failures, inputs) => bail!("{failures} of {} failed", counted(inputs, "input")),
        }
    }
}

/// An argument that gave no file keeps its place in the stream, as a path that cannot be read.
fn picture_of(file: &Found) -> Input<'_> {
    file.as_ref().map_or(Path::new(""), |source| &source.path).into()
}

/// What was `found` in a shrunk frame, in the pixels of the frame at its full `size`.
fn enlarged(mut found: Detections, size: ImageSize) -> Detections {
    let shrinking = Placement::new(size, found.size, ResizeMode::Stretch);
    found.detections.iter_mut().for_each(|it| it.rect = shrinking.to_source(it.rect).clip(size));
    Detections { size, ..found }
}
