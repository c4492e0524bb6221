//! Training as one of several processes, on libtorch's c10d.

use std::str::FromStr;
use std::time::Duration;

use tch::{Device, Tensor};

use crate::bridge::Connection;
use crate::error::{Error, Result};

/// Values in one all-reduce: 25 MB of f32, so that several are in flight at once.
const BUCKET: i64 = 25 << 18;

/// This process's place in a job, as torchrun and Slurm scripts describe it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    /// `RANK`: which process this is, from 0.
    pub rank: usize,
    /// `WORLD_SIZE`: how many processes there are.
    pub ranks: usize,
    /// `LOCAL_RANK`: which of its machine's processes this is, and so which GPU is its own.
    pub local_rank: usize,
    /// `MASTER_ADDR`: the machine that hosts the store where ranks meet.
    pub address: String,
    /// `MASTER_PORT`: that store's port.
    pub port: u16,
    /// Whether this process hosts the store. Rank 0 does, unless torchrun's agent does.
    pub hosts_store: bool,
    /// Keeps the keys of a restarted job apart from those of the attempt before.
    pub attempt: String,
}

impl Launch {
    /// Reads the launcher's variables; `None` if `WORLD_SIZE` is not set.
    pub fn from_environment() -> Result<Option<Self>> {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    fn from_variables(get: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        let Some(ranks) = get("WORLD_SIZE") else { return Ok(None) };
        let ranks = parse("WORLD_SIZE", Some(ranks))?;
        let rank = parse("RANK", get("RANK"))?;
        if rank >= ranks {
            let problem = format!("{rank}, which is not below WORLD_SIZE ({ranks})");
            return Err(Error::Launcher { variable: "RANK", problem });
        }
        let agent_hosts_store = get("TORCHELASTIC_USE_AGENT_STORE").is_some_and(|on| on == "True");
        Ok(Some(Self {
            rank,
            ranks,
            local_rank: parse("LOCAL_RANK", get("LOCAL_RANK").or(Some("0".into())))?,
            address: parse("MASTER_ADDR", get("MASTER_ADDR"))?,
            port: parse("MASTER_PORT", get("MASTER_PORT"))?,
            hosts_store: rank == 0 && !agent_hosts_store,
            attempt: format!("gridsight/{}", get("TORCHELASTIC_RESTART_COUNT").unwrap_or_default()),
        }))
    }
}

fn parse<T: FromStr>(variable: &'static str, text: Option<String>) -> Result<T> {
    let failed = |problem| Error::Launcher { variable, problem };
    let text = text.ok_or_else(|| failed("not set, though WORLD_SIZE is".into()))?;
    text.trim().parse().map_err(|_| failed(format!("`{text}`, which is not a valid number")))
}

/// The processes that train one model together: Gloo joins their CPUs, and NCCL their GPUs.
///
/// c10d has no authentication, so it belongs on a private network.
pub struct Group {
    rank: usize,
    ranks: usize,
    connection: Option<Connection>,
}

impl Group {
    /// A group of this process only, whose sums change nothing.
    pub fn alone() -> Self {
        Self { rank: 0, ranks: 1, connection: None }
    }

    /// Waits for every rank of `launch`. `timeout` bounds that wait, and each later one.
    pub fn join(launch: &Launch, device: Device, timeout: Duration) -> Result<Self> {
        let milliseconds = timeout.as_millis().try_into().unwrap_or(i64::MAX);
        let connection =
            Connection::open(launch, milliseconds, device.is_cuda()).map_err(|cause| {
                let address = format!("{}:{}", launch.address, launch.port);
                Error::Join { address, cause: cause.to_string() }
            })?;
        Ok(Self { rank: launch.rank, ranks: launch.ranks, connection: Some(connection) })
    }

    /// Which process this is, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many processes there are.
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// Replaces the contiguous tensor `values` with its sum over all ranks, the same bits on each.
    /// Every rank must make the same calls in the same order.
    pub fn sum(&self, values: &Tensor) -> Result<()> {
        let Some(connection) = &self.connection else { return Ok(()) };
        let buckets = values.f_view(-1)?.f_split(BUCKET, 0)?;
        (connection.sum(&buckets))
            .map_err(|cause| Error::LostRank { rank: self.rank, cause: cause.to_string() })
    }

    /// [`Self::sum`] for plain numbers. It never waits for a GPU.
    pub fn sum_numbers(&self, numbers: &mut [f64]) -> Result<()> {
        if self.connection.is_some() && !numbers.is_empty() {
            let tensor = Tensor::f_from_slice(numbers)?;
            self.sum(&tensor)?;
            tensor.f_copy_data(numbers, tensor.numel())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(variables: &[(&str, &str)]) -> Result<Option<Launch>> {
        Launch::from_variables(|name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
        })
    }

    const FIRST: [(&str, &str); 4] = [
        ("WORLD_SIZE", "2"),
        ("RANK", "0"),
        ("MASTER_ADDR", "localhost"),
        ("MASTER_PORT", "29500"),
    ];

    #[test]
    fn rank_0_hosts_the_store_unless_torchrun_does() {
        assert_eq!(launch(&[]).unwrap(), None);
        assert!(launch(&FIRST).unwrap().unwrap().hosts_store);
        let torchrun = [&FIRST[..], &[("TORCHELASTIC_USE_AGENT_STORE", "True")]].concat();
        assert!(!launch(&torchrun).unwrap().unwrap().hosts_store);
    }

    #[test]
    fn a_missing_or_wrong_variable_is_named() {
        assert!(launch(&FIRST[..3]).unwrap_err().to_string().contains("MASTER_PORT is not set"));
        let beyond = [&[("RANK", "2")], &FIRST[..]].concat();
        assert!(launch(&beyond).unwrap_err().to_string().contains("not below WORLD_SIZE"));
    }
}
