//! The Python process that runs the peers, and the check that they compute what gridsight does.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::job::Comparison;

/// The least tolerance when either side computes in 16 bits.
const REDUCED_TOLERANCE: f64 = 0.1;

pub(crate) struct Peers {
    python: PathBuf,
    scripts: PathBuf,
    /// Started when first needed, and again after a failure.
    server: Option<Child>,
}

#[derive(Deserialize)]
struct Peer {
    name: String,
    reduced: bool,
    answer: Vec<f64>,
}

impl Peers {
    pub(crate) fn new(python: PathBuf, scripts: PathBuf) -> Self {
        Self { python, scripts, server: None }
    }

    /// Sets the peers up, checks their answers, and returns the names of those that count.
    pub(crate) fn prepare(&mut self, comparison: &Comparison) -> Result<Vec<String>> {
        let request = json!({ "task": comparison.task, "arguments": comparison.arguments });
        let mut counted: Vec<Peer> = self.ask(&request)?;
        counted.retain(|peer| comparison.reduced || !peer.reduced);
        let tolerance =
            comparison.tolerance.max(if comparison.reduced { REDUCED_TOLERANCE } else { 0.0 });
        for peer in &counted {
            agree(&comparison.answer, &peer.answer, tolerance)
                .with_context(|| format!("{} gives another answer", peer.name))?;
        }
        Ok(counted.into_iter().map(|peer| peer.name).collect())
    }

    /// A peer's median seconds over the runs that start within `budget` seconds, and at least two.
    pub(crate) fn time(&mut self, name: &str, budget: f64) -> Result<f64> {
        self.ask(&json!({ "time": name, "budget": budget }))
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Value) -> Result<T> {
        let mut server = match self.server.take() {
            Some(server) => server,
            None => self.start()?,
        };
        let mut reply = String::new();
        if let Some((input, output)) = server.stdin.as_mut().zip(server.stdout.as_mut()) {
            writeln!(input, "{request}")?;
            BufReader::new(output).read_line(&mut reply)?;
        }
        ensure!(!reply.is_empty(), "the peers' Python stopped ({})", server.wait()?);
        self.server = Some(server);
        serde_json::from_str(&reply).context("a peer's reply holds more than finite numbers")
    }

    /// The server ends by itself when its input closes.
    fn start(&self) -> Result<Child> {
        let mut command = Command::new(&self.python);
        command.arg(self.scripts.join("serve.py")).stdin(Stdio::piped()).stdout(Stdio::piped());
        // Python's own libtorch must not be shadowed, nor NumPy held to an older processor.
        for name in ["LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"] {
            command.env_remove(name);
        }
        command.spawn().with_context(|| format!("cannot run {}", self.python.display()))
    }
}

fn agree(ours: &[f64], theirs: &[f64], tolerance: f64) -> Result<()> {
    ensure!(ours.len() == theirs.len(), "{} values against our {}", theirs.len(), ours.len());
    let largest = ours.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    ensure!(largest > 0.0, "our answer is blank, which proves nothing");
    for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
        let close = (ours - theirs).abs() <= tolerance * largest;
        ensure!(close, "value {index} is {theirs} against our {ours}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_agree_only_within_the_tolerance() {
        assert!(agree(&[100.0, 1.0], &[100.0, 1.9], 0.01).is_ok());
        assert!(agree(&[100.0, 1.0], &[100.0, 2.1], 0.01).is_err());
        assert!(agree(&[100.0, 1.0], &[100.0], 0.01).is_err());
        assert!(agree(&[100.0, f64::NAN], &[100.0, 1.0], 0.01).is_err());
        assert!(agree(&[], &[], 0.01).is_err());
    }
}
