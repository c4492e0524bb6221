//! A run's progress and result, on the terminal.

use std::io::{self, Write};
use std::path::Path;

use gridsight::train::{Ending, Epoch, Event, Recipe, Summary};
use indicatif::{ProgressBar, ProgressStyle};

use crate::output::stdout;
use crate::progress::{bar, note};

/// The length of the progress bar, which counts shares of the schedule.
const TICKS: u64 = 1000;

pub(super) fn progress_bar() -> anyhow::Result<ProgressBar> {
    let bar = bar("training", Some(TICKS));
    let style: ProgressStyle =
        bar.style().template("{prefix} {bar:30.cyan/dim} {percent}%, {eta} left {wide_msg}")?;
    Ok(bar.with_style(style))
}

pub(super) fn show(event: Event<'_>, bar: &ProgressBar) {
    match event {
        Event::Note(text) => bar.suspend(|| note(text)),
        Event::Warning(text) => bar.suspend(|| note(format_args!("warning: {text}"))),
        Event::Download { received, total } => {
            bar.set_prefix("downloading");
            bar.set_position(received * TICKS / total.unwrap_or(u64::MAX).max(1));
        }
        Event::Step { epoch, done } => {
            if bar.message().is_empty() {
                bar.set_prefix("training");
                bar.set_position((done * TICKS as f64) as u64);
                bar.reset_eta();
            }
            bar.set_position((done * TICKS as f64) as u64);
            bar.set_message(format!("epoch {epoch}"));
        }
        Event::Validating { scored, total } if bar.position() > 0 => {
            bar.set_message(format!("validating {scored}/{total}"));
        }
        Event::Epoch(epoch) => {
            if let Some(line) = validated_line(epoch) {
                bar.suspend(|| note(line));
            }
        }
        _ => {}
    }
}

/// `None` for an epoch that was not validated.
fn validated_line(epoch: &Epoch) -> Option<String> {
    let Epoch { number, seconds, images_per_second, .. } = epoch;
    let loss: f64 = epoch.losses.iter().sum();
    let speed = format!("{seconds:5.0} s  {images_per_second:4.0} pictures/s");
    let scores = format!("AP {:.3}  AP50 {:.3}", epoch.ap?, epoch.ap50?);
    Some(format!("epoch {number:4}  {speed}  loss {loss:8.3}  {scores}"))
}

/// Prints what a run came to. `pictures` is the size of its validation set.
pub(super) fn conclude(summary: &Summary, pictures: usize, out: &Path) -> io::Result<()> {
    if summary.unreadable > 0 {
        note(format_args!("warning: pictures that could not be read: {}", summary.unreadable));
    }
    let mut stdout = stdout();
    if summary.is_fallback {
        let wanted = Recipe::PRETRAINED;
        writeln!(stdout, "start   an ImageNet backbone, since {wanted} could not be downloaded")?;
    }
    if summary.ending == Ending::NoImprovement {
        writeln!(stdout, "ended early, since validation stopped improving")?;
    }
    if let Some((epoch, scores)) = &summary.best {
        let [ap, ap50, ..] = scores.figures();
        let which = match summary.validated {
            all if all == pictures => "the".into(),
            some => format!("{some} of the {pictures}"),
        };
        let when = match epoch {
            0 => "before training, which did not improve on the first model".into(),
            epoch => format!("in epoch {epoch}"),
        };
        writeln!(stdout, "best    AP {ap}, AP50 {ap50} on {which} validation pictures, {when}")?;
    }
    writeln!(stdout, "model   {}", summary.model.display())?;
    writeln!(stdout, "report  {}", out.join("report.html").display())
}
