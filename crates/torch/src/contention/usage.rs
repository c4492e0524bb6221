//! How busy the machine is, from Linux's counters.

use std::collections::BTreeMap;

use crate::bridge::process_cpu_seconds;

/// `/proc/stat` counts in hundredths of a second.
const TICK: f64 = 0.01;

/// Seconds that one CPU has spent since the machine started.
#[derive(Debug, Clone, Copy, PartialEq)]
struct CpuTimes {
    busy: f64,
    idle: f64,
}

/// The counters at one moment.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Counters {
    cpus: BTreeMap<usize, CpuTimes>,
    own_seconds: f64,
}

/// How some CPUs were used between two moments.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Usage {
    /// Each CPU, and the share of the time that it was idle.
    pub(super) idle: Vec<(usize, f64)>,
    /// How many CPUs' worth of time other processes took.
    pub(super) others: f64,
}

impl Counters {
    pub(super) fn read() -> Self {
        let stat = std::fs::read_to_string("/proc/stat").unwrap_or_default();
        Self::parse(&stat, process_cpu_seconds())
    }

    fn parse(stat: &str, own_seconds: f64) -> Self {
        Self { cpus: stat.lines().filter_map(parse_cpu).collect(), own_seconds }
    }

    /// The use of `cpus` in the `seconds` since `earlier`. `None` if the counters do not cover
    /// them or stand still, as in some sandboxes.
    pub(super) fn since(&self, earlier: &Self, seconds: f64, cpus: &[usize]) -> Option<Usage> {
        let mut idle = Vec::new();
        let mut busy_seconds = 0.0;
        let mut counted_seconds = 0.0;
        for &cpu in cpus {
            let now = self.cpus.get(&cpu)?;
            let then = earlier.cpus.get(&cpu)?;
            idle.push((cpu, (now.idle - then.idle) / seconds));
            busy_seconds += now.busy - then.busy;
            counted_seconds += now.busy - then.busy + now.idle - then.idle;
        }
        let others = (busy_seconds - (self.own_seconds - earlier.own_seconds)) / seconds;
        (counted_seconds > 0.0).then_some(Usage { idle, others })
    }
}

/// Reads a line such as `cpu3 4705 150 1120 16250 520 0 35 12 0 0`.
fn parse_cpu(line: &str) -> Option<(usize, CpuTimes)> {
    let mut words = line.split_whitespace();
    let cpu = words.next()?.strip_prefix("cpu")?.parse().ok()?;
    let ticks: Vec<f64> = words.map_while(|word| word.parse().ok()).collect();
    // Time that a hypervisor stole comes next. It is left out, since no move would escape it.
    let &[user, nice, system, idle, disk_wait, interrupts, soft_interrupts] =
        ticks.first_chunk()?;
    let busy = user + nice + system + interrupts + soft_interrupts;
    Some((cpu, CpuTimes { busy: busy * TICK, idle: (idle + disk_wait) * TICK }))
}

#[cfg(test)]
mod tests {
    use super::*;

    const EARLIER: &str = "cpu  30 0 0 30 0 0 0 0 0 0\ncpu0 10 0 0 10 0 0 0 0 0 0\n\
        cpu1 10 0 0 10 0 0 0 0 0 0\ncpu2 10 0 0 10 0 0 0 0 0 0\nintr 5 0 0 0 0 0 0 0 0\n";
    const LATER: &str = "cpu  260 0 0 80 0 0 0 0 0 0\ncpu0 90 10 10 10 0 0 0 0 0 0\n\
        cpu1 40 0 0 50 10 0 0 20 0 0\ncpu2 110 0 0 10 0 0 0 0 0 0\n";

    #[test]
    fn others_took_the_busy_time_of_our_cpus_that_was_not_ours() {
        let earlier = Counters::parse(EARLIER, 5.0);
        let usage = Counters::parse(LATER, 5.4).since(&earlier, 1.0, &[0, 1]).unwrap();
        assert!((usage.others - 0.9).abs() < 1e-9, "{usage:?}");
        assert!(usage.idle[0] == (0, 0.0) && (usage.idle[1].1 - 0.5).abs() < 1e-9, "{usage:?}");
    }

    #[test]
    fn missing_or_frozen_counters_say_nothing() {
        let earlier = Counters::parse(EARLIER, 5.0);
        assert_eq!(Counters::parse(LATER, 6.0).since(&earlier, 1.0, &[0, 7]), None);
        assert_eq!(Counters::parse(EARLIER, 6.0).since(&earlier, 1.0, &[0, 1]), None);
    }
}
