//! The benchmark suite. `cargo xtask bench` builds and runs it.
//!
//! `rows` says what is timed, on what `inputs` generates. `timing` times it, in turn with the
//! `peers`, and `results` makes the table and the JSON file.

mod inputs;
mod job;
mod peers;
mod results;
mod rows;
mod timing;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use clap::Parser;

use crate::inputs::Inputs;
use crate::peers::Peers;
use crate::results::{Measured, Results, Table};

/// Times gridsight; `cargo xtask bench --help` explains the flags
#[derive(Parser)]
struct Args {
    filters: Vec<String>,
    /// The checkout
    #[arg(long, default_value = ".")]
    root: PathBuf,
    /// A Python with the peers, which are then timed too
    #[arg(long)]
    python: Option<PathBuf>,
    #[arg(long)]
    gpu: bool,
    #[arg(long)]
    baseline: Option<PathBuf>,
    #[arg(long)]
    out: Option<PathBuf>,
    #[arg(long)]
    list: bool,
}

fn main() -> ExitCode {
    match run(Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: Args) -> Result<()> {
    let mut rows = if args.gpu { rows::on_gpu() } else { rows::on_cpu(&args.root) };
    rows.retain(|row| {
        args.filters.is_empty() || args.filters.iter().any(|it| row.name.contains(it))
    });
    ensure!(!rows.is_empty(), "no row's name contains that; --list shows them");
    if args.list {
        for row in &rows {
            println!("{}", row.name);
        }
        return Ok(());
    }

    let baseline = args.baseline.as_deref().map(Results::open).transpose()?;
    let seconds = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let out = args.out.unwrap_or_else(|| args.root.join(format!("runs/bench-{seconds}.json")));
    ensure!(!out.exists(), "{} exists; choose another --out", out.display());
    let inputs = Inputs::new(&args.root)?;
    let mut peers = args.python.map(|python| Peers::new(python, args.root.join("benches/peers")));

    let start = Instant::now();
    let mut results = Results::on_this_machine();
    for (index, row) in rows.iter().enumerate() {
        eprintln!("[{}/{}, {} s] {}", index + 1, rows.len(), start.elapsed().as_secs(), row.name);
        // One row's failure does not cost the others their figures.
        let outcome =
            (row.prepare)(&inputs).and_then(|job| timing::measure(&row.name, job, peers.as_mut()));
        results.rows.push(outcome.unwrap_or_else(|error| Measured::failed(&row.name, &error)));
    }

    println!("\n{}", Table { results: &results, baseline: baseline.as_ref() });
    results.save(&out)?;
    println!("Took {} s. The figures are in {}", start.elapsed().as_secs(), out.display());
    let failed = results.rows.iter().filter(|row| row.error.is_some()).count();
    ensure!(failed == 0, "{failed} of {} rows failed", rows.len());
    Ok(())
}
