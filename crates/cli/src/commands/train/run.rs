//! `gridsight train`: from flags to a run.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::bail;
use gridsight::data::{Dataset, TrainingSplits, check};
use gridsight::loader::{Samples, Source};
use gridsight::torch::{Group, Launch, select_device};
use gridsight::train::{Ending, Event, Recipe, Trainer};
use indicatif::ProgressBar;
use signal_hook::consts::SIGINT;

use super::data::DataFlags;
use super::folder::{self, NewFolder};
use super::{Args, printing, recipe};
use crate::Usage;
use crate::data_args::announce;
use crate::progress::note;

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let started = Instant::now();
    let launch = Launch::from_environment()?;
    let leads = launch.as_ref().is_none_or(|launch| launch.rank == 0);
    let device = select_device(args.hardware.device, launch.as_ref().map_or(0, Launch::own_gpu))?;

    let mut flags = DataFlags::given(&args)?;
    if args.resume
        && let Some(saved) = args.out.clone().or_else(folder::latest_here)
    {
        flags = flags.or_saved_in(&saved)?;
    }
    let mut datasets = flags.open(&args)?;
    let runs = folder::runs_folder(&datasets)?;
    let mut new_folder = None;
    let out = match &args.out {
        Some(out) => out.clone(),
        // Only rank 0 writes, so the others need the folder only to resume.
        None if args.resume || !leads => folder::latest(&runs),
        None => new_folder.insert(NewFolder::make(&runs)?).path.clone(),
    };
    let mut saved_recipe = None;
    if args.resume {
        saved_recipe = Trainer::saved_recipe(&out)?;
        // From inside a dataset, the run is only found once that is open.
        if args.out.is_none() && folder::latest_here().is_none() {
            flags = flags.or_saved_in(&out)?;
            datasets = flags.open(&args)?;
        }
    }
    let recipe = recipe::from_flags(&args, saved_recipe.unwrap_or_default())
        .map_err(|error| Usage(error.to_string()))?;
    let (train, validation) = sources(datasets, &recipe, leads)?;

    let mut trainer = Trainer::new(recipe, &out);
    trainer.resume = args.resume;
    trainer.device = device;
    trainer.precision = args.hardware.precision;
    trainer.cache_bytes = (args.cache as usize) << 20;
    trainer.loader_threads = args.loader_threads.map_or(0, usize::from);
    trainer.started = started;
    if let Some(launch) = &launch {
        trainer.group = Group::join(launch, device, args.timeout)?;
    }

    let asked_to_stop = stop_flag()?;
    let bar = if leads { printing::progress_bar()? } else { ProgressBar::hidden() };
    let mut unsaved_flags = leads.then_some(flags);
    let summary = trainer.run(train, validation.clone(), |event| {
        if leads || matches!(event, Event::Warning(_)) {
            printing::show(event, &bar);
        }
        // By the first step the folder is surely this run's.
        if let Event::Step { .. } = event
            && let Some(Err(error)) = unsaved_flags.take().map(|flags| flags.save_in(&out))
        {
            note(format_args!("warning: {error:#}"));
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
    if leads {
        printing::conclude(&summary, validation.len(), &out)?;
    }
    Ok(())
}

/// The training and the validation pictures of `datasets`. The rank that `leads` describes them.
fn sources(
    datasets: Vec<Dataset>,
    recipe: &Recipe,
    leads: bool,
) -> anyhow::Result<(Arc<Samples>, Arc<Samples>)> {
    let dataset = Dataset::join(datasets, recipe.seed.into())?;
    if leads {
        announce(&dataset);
    }
    let TrainingSplits { train, validation, notes } =
        dataset.training_splits(recipe.seed.into())?;
    if leads {
        check(&dataset).to_string().lines().for_each(note);
        for text in notes {
            note(format_args!("note: {text}"));
        }
    }
    let source = |split| Arc::new(Samples::of_split(dataset.classes.clone(), split));
    Ok((source(train), source(validation)))
}

/// Set by Ctrl-C, SIGTERM or SIGHUP. A second Ctrl-C ends the process at once.
fn stop_flag() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in crate::interrupt::stop_signals() {
        if signal == SIGINT {
            signal_hook::flag::register_conditional_default(SIGINT, flag.clone())?;
        }
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag)
}
