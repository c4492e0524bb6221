//! `gridsight bench`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use gridsight::data::synthetic::{self, Settings};
use gridsight::image::{Input, MAX_BYTES, probe};
use gridsight::model::Model;
use gridsight::{Detector, ImageSize, files};
use ndarray::ArrayView4;
use serde::Serialize;

use crate::model_args::{ModelArgs, RuntimeArgs};
use crate::output;

/// Without `--runs`, each step is timed for this long, and at least this often.
const BUDGET: Duration = Duration::from_secs(1);
const MIN_RUNS: usize = 10;
/// Untimed runs, in which buffers are allocated and kernels chosen.
const WARM_UP_RUNS: usize = 3;

/// Time a model on this machine, one picture at a time
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The picture to time [default: a generated 768x576 JPEG]
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    /// Timed runs of each step [default: as many as fit in a second, and at least 10]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// Time seeded random weights, so that a cfg needs no weights file
    #[arg(long, conflicts_with = "weights")]
    untrained: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: RuntimeArgs,
}

/// Times are medians.
#[derive(Serialize)]
struct Report {
    backend: String,
    threads: usize,
    input: ImageSize,
    picture: ImageSize,
    detections: usize,
    /// From the file's bytes to the network's input.
    prepare_ms: f64,
    forward_ms: f64,
    /// From the file's bytes to boxes.
    total_ms: f64,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let encoded = match &args.image {
        Some(path) => {
            // Errors from the bytes alone would not name the file.
            probe(path)?;
            files::read(path, MAX_BYTES)?
        }
        None => {
            synthetic::scene(&Settings::sized(ImageSize::new(768, 576)), 0)?.picture.to_jpeg()?
        }
    };
    let detector = if args.untrained {
        let spec = gridsight::load_spec(args.model.path()?, &args.model.options())?;
        args.runtime.runtime().detector(&Model::seeded(spec, 0)?)?
    } else {
        args.model.detector(&args.runtime)?
    };
    let report = measure(&detector, &encoded, args.runs)?;

    let mut out = output::stdout();
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&report)?)?);
    }
    let Report { backend, threads, input, picture, prepare_ms, forward_ms, total_ms, .. } = report;
    writeln!(out, "{picture} into {input}; {backend}; threads: {threads}")?;
    writeln!(out, "decode and resize  {prepare_ms:8.2} ms")?;
    writeln!(out, "network            {forward_ms:8.2} ms")?;
    Ok(writeln!(out, "file to boxes      {total_ms:8.2} ms  ({:.1} a second)", 1000.0 / total_ms)?)
}

fn measure(detector: &Detector, encoded: &[u8], runs: Option<u32>) -> anyhow::Result<Report> {
    let input = detector.input();
    let backend = detector.backend();
    let found = detector.detect(encoded)?;
    let mut pixels = vec![0; input.pixels() * 3];
    let prepare_ms = median_ms(runs, || {
        Ok(Input::from(encoded).fit(input, detector.spec().resize, &mut pixels)?)
    })?;
    let images =
        ArrayView4::from_shape((1, input.height as usize, input.width as usize, 3), &pixels)?;
    Ok(Report {
        backend: backend.describe(),
        threads: rayon::current_num_threads(),
        input,
        picture: found.size,
        detections: found.len(),
        prepare_ms,
        forward_ms: median_ms(runs, || {
            backend.run(images, &mut |_| {}).map_err(|error| anyhow!(error))
        })?,
        total_ms: median_ms(runs, || Ok(detector.detect(encoded)?))?,
    })
}

fn median_ms<T>(
    runs: Option<u32>,
    mut step: impl FnMut() -> anyhow::Result<T>,
) -> anyhow::Result<f64> {
    for _ in 0..WARM_UP_RUNS {
        step()?;
    }
    let mut times = Vec::new();
    let started = Instant::now();
    let enough = |done| match runs {
        Some(runs) => done >= runs as usize,
        None => done >= MIN_RUNS && started.elapsed() >= BUDGET,
    };
    while !enough(times.len()) {
        let start = Instant::now();
        std::hint::black_box(step()?);
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64() * 1000.0)
}
