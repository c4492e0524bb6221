//! The figures of one run, as a JSON file and as a table.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct Results {
    machine: String,
    pub(crate) rows: Vec<Measured>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Measured {
    pub(crate) name: String,
    /// gridsight's median.
    pub(crate) seconds: Option<f64>,
    pub(crate) peak_bytes: Option<u64>,
    /// Each peer's seconds.
    pub(crate) peers: BTreeMap<String, f64>,
    /// The best peer's time over gridsight's; below 1 is a loss.
    pub(crate) ratio: Option<f64>,
    pub(crate) error: Option<String>,
}

impl Measured {
    pub(crate) fn failed(name: &str, error: &anyhow::Error) -> Self {
        eprintln!("error: {error:#}");
        Self { name: name.into(), error: Some(format!("{error:#}")), ..Self::default() }
    }

    pub(crate) fn beside(self, peers: BTreeMap<String, f64>) -> Self {
        let best = peers.values().copied().reduce(f64::min);
        Self { ratio: best.zip(self.seconds).map(|(best, ours)| best / ours), peers, ..self }
    }
}

impl Results {
    pub(crate) fn on_this_machine() -> Self {
        let about = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let name = about.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let name = name.map_or(std::env::consts::ARCH, |(_, name)| name);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { machine: format!("{name}, {cores} cores"), rows: Vec::new() }
    }

    pub(crate) fn open(path: &Path) -> Result<Self> {
        serde_json::from_str(&gridsight::files::read_text(path, 1 << 24)?)
            .with_context(|| format!("{} is not the JSON file of a benchmark run", path.display()))
    }

    pub(crate) fn save(&self, path: &Path) -> Result<()> {
        Ok(gridsight::files::write(path, serde_json::to_string_pretty(self)?)?)
    }
}

/// The table that ends a run. Columns with nothing in them are left out.
pub(crate) struct Table<'a> {
    pub(crate) results: &'a Results,
    pub(crate) baseline: Option<&'a Results>,
}

/// Each column's heading, and whether it holds numbers.
const COLUMNS: [(&str, bool); 8] = [
    ("Row", false),
    ("gridsight", true),
    ("Memory", true),
    ("Baseline", true),
    ("Ratio", true),
    ("Best peer", false),
    ("Its time", true),
    ("Notes", false),
];

impl Table<'_> {
    fn cells(&self, row: &Measured) -> [String; 8] {
        let ours = row.seconds.unwrap_or(f64::NAN);
        let before = self.baseline.and_then(|it| it.rows.iter().find(|old| old.name == row.name));
        let mut peers: Vec<_> = row.peers.iter().collect();
        peers.sort_by(|a, b| a.1.total_cmp(b.1));
        let behind = row.ratio.is_some_and(|ratio| ratio < 1.0).then(|| "BEHIND".into());
        let others =
            peers.iter().skip(1).map(|&(name, time)| format!("{name} {:.1}×", time / ours));
        let failure = row.error.iter().filter_map(|error| error.lines().last().map(String::from));
        [
            Some(row.name.clone()),
            Some(row.seconds.map_or("FAILED".into(), duration)),
            row.peak_bytes.map(|bytes| format!("{:.0} MB", bytes as f64 / 1e6)),
            before.and_then(|old| Some(format!("{:.2}×", old.seconds? / row.seconds?))),
            row.ratio.map(|ratio| format!("{ratio:.2}×")),
            peers.first().map(|&(name, _)| name.clone()),
            peers.first().map(|&(_, &time)| duration(time)),
            Some(failure.chain(behind).chain(others).collect::<Vec<_>>().join(", ")),
        ]
        .map(Option::unwrap_or_default)
    }
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows: Vec<_> = self.results.rows.iter().map(|row| self.cells(row)).collect();
        let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..COLUMNS.len()).map(|at| widest(at).unwrap_or(0)).collect();
        for cells in std::iter::once(&COLUMNS.map(|(heading, _)| heading.into())).chain(&rows) {
            let mut line = String::new();
            for ((cell, &width), (heading, is_number)) in cells.iter().zip(&widths).zip(COLUMNS) {
                if width == 0 {
                    continue;
                }
                let width = width.max(heading.len());
                line += &if is_number {
                    format!("{cell:>width$}  ")
                } else {
                    format!("{cell:width$}  ")
                };
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        write!(f, "\nMedians on {}. Above 1×, gridsight is the faster.", self.results.machine)?;
        match self.baseline.filter(|baseline| baseline.machine != self.results.machine) {
            Some(baseline) => write!(f, "\nThe baseline is from {}.", baseline.machine),
            None => Ok(()),
        }
    }
}

/// Three significant digits.
fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        1.0.. => (seconds, "s"),
        1e-3.. => (seconds * 1e3, "ms"),
        _ => (seconds * 1e6, "µs"),
    };
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_shows_losses_failures_and_the_baseline() {
        let timed = |seconds| Measured {
            name: "nms".into(),
            seconds: Some(seconds),
            ..Measured::default()
        };
        let peers = BTreeMap::from([("slow".into(), 0.06), ("quick".into(), 0.01)]);
        let rows =
            vec![timed(0.02).beside(peers), Measured::failed("iou", &anyhow::anyhow!("why"))];
        let results = Results { machine: "here".into(), rows };
        let baseline = Results { machine: "there".into(), rows: vec![timed(0.03)] };
        let table = Table { results: &results, baseline: Some(&baseline) }.to_string();
        let expected = "\
Row  gridsight  Baseline  Ratio  Best peer  Its time  Notes
nms    20.0 ms     1.50×  0.50×  quick       10.0 ms  BEHIND, slow 3.0×
iou     FAILED                                        why
";
        assert!(table.starts_with(expected) && table.ends_with("from there."), "{table}");
    }
}
