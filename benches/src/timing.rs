//! Timing one job. Its peers run before and after it, so that a machine's drift cancels out.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use criterion::{Criterion, SamplingMode};
use serde_json::Value;

use crate::job::{Job, Work};
use crate::peers::Peers;
use crate::results::Measured;

/// Seconds for which gridsight's side is timed. Each peer gets half before and half after.
const BUDGET: f64 = 0.6;
/// Lets the threads of the last runtime stop spinning before the next one starts.
const SETTLE: Duration = Duration::from_millis(60);

pub(crate) fn measure(name: &str, job: Job, peers: Option<&mut Peers>) -> Result<Measured> {
    let Some((peers, comparison)) = peers.zip(job.comparison) else {
        return ours(name, job.work);
    };
    let counted = peers.prepare(&comparison)?;
    let mut times = BTreeMap::new();
    let mut turn = |peer: &String| -> Result<()> {
        sleep(SETTLE);
        *times.entry(peer.clone()).or_default() += peers.time(peer, BUDGET / 2.0)? / 2.0;
        Ok(())
    };
    counted.iter().try_for_each(&mut turn)?;
    sleep(SETTLE);
    let measured = ours(name, job.work)?;
    counted.iter().rev().try_for_each(&mut turn)?;
    Ok(measured.beside(times))
}

fn ours(name: &str, work: Work) -> Result<Measured> {
    let (seconds, peak_bytes) = match work {
        Work::Function(mut call) => (function(name, &mut call)?, None),
        Work::Command(template) => command(&template)?,
        Work::Rate(run) => (1.0 / run()?, None),
    };
    Ok(Measured { name: name.into(), seconds: Some(seconds), peak_bytes, ..Measured::default() })
}

/// criterion's estimate of the median.
fn function(name: &str, call: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
    call()?;
    let folder = tempfile::tempdir()?;
    let mut criterion = Criterion::default()
        .output_directory(folder.path())
        .without_plots()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_secs_f64(BUDGET / 4.0))
        .measurement_time(Duration::from_secs_f64(BUDGET));
    // The group's name is also its folder's, so it is kept to safe characters.
    let group_name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let mut group = criterion.benchmark_group(&group_name);
    let mut outcome = Ok(());
    group.sampling_mode(SamplingMode::Flat).bench_function("ours", |bencher| {
        bencher.iter(|| call().unwrap_or_else(|error| outcome = Err(error)));
    });
    group.finish();
    outcome?;
    let path = folder.path().join(group_name).join("ours/new/estimates.json");
    let estimates: Value = serde_json::from_slice(&gridsight::files::read(&path, 1 << 20)?)?;
    Ok(estimates["median"]["point_estimate"].as_f64().context("criterion gave no median")? / 1e9)
}

/// The median seconds from start to exit, and the most memory in use, which Linux alone tells.
fn command(template: &Command) -> Result<(f64, Option<u64>)> {
    let mut times = Vec::new();
    let mut peak = None;
    while times.iter().sum::<f64>() < 2.0 * BUDGET && times.len() < 20 {
        let folder = tempfile::tempdir()?;
        let log = folder.path().join("log");
        let out = folder.path().join("out");
        let out = out.to_string_lossy();
        let words = template.get_args().map(|word| word.to_string_lossy().replace("{out}", &out));
        let mut command = Command::new(template.get_program());
        command.args(words).stdout(Stdio::null()).stderr(fs::File::create(&log)?);

        let start = Instant::now();
        let mut child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
        let status = loop {
            peak = peak.max(peak_bytes(child.id()));
            match child.try_wait()? {
                Some(status) => break status,
                // The wait grows with the run, so that it costs little and adds under 1%.
                None => sleep((start.elapsed() / 100).max(Duration::from_micros(100))),
            }
        };
        times.push(start.elapsed().as_secs_f64());
        ensure!(status.success(), "{}", fs::read_to_string(&log)?.trim());
    }
    times.sort_by(f64::total_cmp);
    Ok((times[(times.len() - 1) / 2], peak))
}

fn peak_bytes(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(1024 * line.split_whitespace().next()?.parse::<u64>().ok()?)
}
