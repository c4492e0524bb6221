//! `gridsight train`: from flags to a run, and its progress on the terminal.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::bail;
use gridsight::data::{Dataset, TrainingSplits, check};
use gridsight::loader::Samples;
use gridsight::torch::{Group, Launch, select_device};
use gridsight::train::{Ending, Epoch, Event, Recipe, Summary, Trainer};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::Args;
use crate::Usage;
use crate::progress::{bar, note};

/// The length of the progress bar, which counts shares of the schedule.
const TICKS: u64 = 1000;

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let started = Instant::now();
    let launch = Launch::from_environment()?;
    let leads = launch.as_ref().is_none_or(|launch| launch.rank == 0);
    let device =
        select_device(args.hardware.device, launch.as_ref().map_or(0, |launch| launch.local_rank))?;
    let dataset = match leads {
        true => args.data.open()?,
        false => Dataset::open(&args.data.data, &args.data.options())?,
    };
    let out = match &args.out {
        Some(out) => out.clone(),
        None => default_folder(&dataset.root, args.resume)?,
    };
    let saved = if args.resume { Trainer::saved_recipe(&out)? } else { None };
    let recipe =
        recipe(&args, saved.unwrap_or_default()).map_err(|error| Usage(error.to_string()))?;

    let TrainingSplits { train, validation, notes } =
        dataset.training_splits(recipe.seed.into())?;
    if leads {
        note(check(&dataset).to_string().trim_end());
        notes.iter().for_each(|text| note(format_args!("note: {text}")));
    }
    let [train, validation] = [train, validation]
        .map(|split| Arc::new(Samples::new(dataset.classes.clone(), split.samples)));
    drop(dataset);

    let trainer = Trainer {
        resume: args.resume,
        device,
        precision: args.hardware.precision,
        group: launch
            .map_or(Ok(Group::alone()), |launch| Group::join(&launch, device, args.timeout))?,
        cache_bytes: (args.cache as usize) << 20,
        loader_threads: args.loader_threads.map_or(0, usize::from),
        started,
        ..Trainer::new(recipe, &out)
    };
    let (asked_to_stop, bar) =
        (stop_flag()?, if leads { progress_bar()? } else { ProgressBar::hidden() });
    let summary = trainer.run(train, validation, |event| {
        if leads || matches!(event, Event::Warning(_)) {
            show(event, &bar);
        }
        match (asked_to_stop.load(Ordering::Relaxed), event) {
            (false, _) => ControlFlow::Continue(()),
            // There is nothing to save yet, and a download may take minutes more.
            (true, Event::Download { .. }) => std::process::exit(1),
            (true, _) => ControlFlow::Break(()),
        }
    });
    bar.finish_and_clear();
    let summary = summary?;
    if summary.ending == Ending::Stopped {
        bail!(
            "stopped before the end, and saved; --resume carries on the run in {}",
            out.display()
        );
    }
    if leads { conclude(&summary, &out) } else { Ok(()) }
}

/// `base`, then the recipe file, then the flags.
fn recipe(args: &Args, base: Recipe) -> anyhow::Result<Recipe> {
    let mut recipe = match &args.recipe {
        None => base,
        Some(path) => match path.to_str().and_then(Recipe::preset) {
            Some(preset) if !path.is_file() => preset,
            _ => base.with_file(path)?,
        },
    };
    for assignment in &args.set {
        let Some((key, value)) = assignment.split_once('=') else { bail!("--set takes KEY=VALUE") };
        // A shell removes quotes, so whatever is no TOML value is text.
        let value = value.trim().parse().unwrap_or_else(|_| toml::Value::from(value.trim()));
        recipe = recipe.with_toml(&format!("{key} = {value}"), "--set")?;
    }
    recipe.model = args.model.clone().unwrap_or(recipe.model);
    // Either flag replaces the recipe's whole limit, or a recipe's epochs could cut --time short.
    if args.epochs.is_some() || args.time.is_some() {
        (recipe.epochs, recipe.seconds) = (args.epochs, args.time.map(|time| time.as_secs_f64()));
    }
    recipe.weights = args.weights.clone().or(recipe.weights);
    recipe.pretrained &= !args.from_scratch;
    recipe.size = args.size.or(recipe.size);
    recipe.batch = args.batch.or(recipe.batch);
    recipe.seed = args.seed.unwrap_or(recipe.seed);
    recipe.validate()?;
    Ok(recipe)
}

/// The first free `runs/train-N`, or to resume the one before it. From inside the dataset, that is
/// beside the dataset.
fn default_folder(dataset: &Path, resume: bool) -> anyhow::Result<PathBuf> {
    let (dataset, here) = (dataset.canonicalize()?, Path::new(".").canonicalize()?);
    let runs =
        if here.starts_with(&dataset) { dataset.with_file_name("runs") } else { "runs".into() };
    let numbers = runs.read_dir().into_iter().flatten().flatten();
    let numbers = numbers
        .filter_map(|entry| entry.file_name().to_str()?.strip_prefix("train-")?.parse().ok());
    let latest: u64 = numbers.max().unwrap_or(0);
    Ok(runs
        .join(format!("train-{}", if resume { latest.max(1) } else { latest.saturating_add(1) })))
}

/// Set by Ctrl-C or SIGTERM. A second Ctrl-C ends the process at once.
fn stop_flag() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, flag.clone())?;
    signal_hook::flag::register(SIGINT, flag.clone())?;
    signal_hook::flag::register(SIGTERM, flag.clone())?;
    Ok(flag)
}

fn progress_bar() -> anyhow::Result<ProgressBar> {
    let bar = bar("training", Some(TICKS));
    let style: ProgressStyle =
        bar.style().template("{prefix} {bar:30.cyan/dim} {percent}%, {eta} left {wide_msg}")?;
    Ok(bar.with_style(style))
}

fn show(event: Event<'_>, bar: &ProgressBar) {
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
        Event::Epoch(&Epoch { number, seconds, losses, images_per_second, ap, ap50, .. }) => {
            if let (Some(ap), Some(ap50)) = (ap, ap50) {
                let loss: f64 = losses.iter().sum();
                let speed = format!("{seconds:5.0} s  {images_per_second:4.0} pictures/s");
                bar.suspend(|| {
                    note(format_args!(
                        "epoch {number:4}  {speed}  loss {loss:8.3}  AP {ap:.3}  AP50 {ap50:.3}"
                    ))
                });
            }
        }
    }
}

fn conclude(summary: &Summary, out: &Path) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    if summary.ending == Ending::NoImprovement {
        writeln!(stdout, "ended early, since validation stopped improving")?;
    }
    if let Some((epoch, scores)) = &summary.best {
        let [ap, ap50, ..] = scores.figures();
        writeln!(
            stdout,
            "best    AP {ap}, AP50 {ap50} on the validation pictures, in epoch {epoch}"
        )?;
    }
    writeln!(stdout, "model   {}", summary.model.display())?;
    Ok(writeln!(stdout, "report  {}", out.join("report.html").display())?)
}
