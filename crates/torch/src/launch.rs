//! What a launcher of several processes says to each of them.

use std::str::FromStr;

use tch::Cuda;

use crate::error::{Error, Result};

/// The variables that a launcher gives the number of processes and the rank in: torchrun's, and
/// then those of Slurm's `srun`. `SLURM_NTASKS` will not do, as a batch script has it too.
const TORCHRUN: [&str; 2] = ["WORLD_SIZE", "RANK"];
const SRUN: [&str; 2] = ["SLURM_STEP_NUM_TASKS", "SLURM_PROCID"];

/// This process's place in a job, as torchrun or `srun` describes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    /// `RANK` or `SLURM_PROCID`: which process this is, from 0.
    pub rank: usize,
    /// `WORLD_SIZE` or `SLURM_STEP_NUM_TASKS`: how many processes there are.
    pub ranks: usize,
    /// `LOCAL_RANK`, `SLURM_LOCALID` or else the rank: which of its machine's processes this is.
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
    /// Reads the launcher's variables. `None` if neither `WORLD_SIZE` is set nor `srun` has started
    /// several tasks, or if there is just one process and no address to meet at.
    pub fn from_environment() -> Result<Option<Self>> {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    /// The index of this process's GPU. A launcher may show each process only its own, so the
    /// local rank is counted round those that can be seen.
    pub fn own_gpu(&self) -> usize {
        self.local_rank % Cuda::device_count().max(1) as usize
    }

    fn from_variables(get: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        let is_in_use = |[ranks, _]: &[&str; 2]| get(ranks).is_some();
        let Some([ranks_name, rank_name]) = [TORCHRUN, SRUN].into_iter().find(is_in_use) else {
            return Ok(None);
        };
        let ranks: usize = parse(ranks_name, &get(ranks_name).unwrap_or_default())?;
        let is_srun = ranks_name == SRUN[0];
        if ranks == 1 && (is_srun || get("MASTER_ADDR").is_none()) {
            return Ok(None);
        }
        let required = |variable: &'static str| {
            get(variable).ok_or_else(|| Error::Launcher {
                variable,
                problem: format!(
                    "not set, though {ranks_name} is {ranks}; set it, or set WORLD_SIZE=1 to train \
                     each process by itself"
                ),
            })
        };
        let rank = parse(rank_name, &required(rank_name)?)?;
        if rank >= ranks {
            let problem = format!("{rank}, which is not below {ranks_name} ({ranks})");
            return Err(Error::Launcher { variable: rank_name, problem });
        }
        let local_rank = match (get("LOCAL_RANK"), get("SLURM_LOCALID")) {
            (Some(text), _) => parse("LOCAL_RANK", &text)?,
            // One task may start several ranks of its own, which then all have its number.
            (None, Some(text)) if get(SRUN[1]) == get(rank_name) => parse("SLURM_LOCALID", &text)?,
            (None, _) => rank,
        };
        let agent_hosts_store = get("TORCHELASTIC_USE_AGENT_STORE").is_some_and(|on| on == "True");
        Ok(Some(Self {
            rank,
            ranks,
            local_rank,
            address: required("MASTER_ADDR")?.trim().into(),
            port: parse("MASTER_PORT", &required("MASTER_PORT")?)?,
            hosts_store: rank == 0 && !agent_hosts_store,
            attempt: format!("gridsight/{}", get("TORCHELASTIC_RESTART_COUNT").unwrap_or_default()),
        }))
    }
}

fn parse<T: FromStr>(variable: &'static str, text: &str) -> Result<T> {
    let problem = format!("`{text}`, which is not a valid number");
    text.trim().parse().map_err(|_| Error::Launcher { variable, problem })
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

    #[test]
    fn sruns_tasks_are_ranks_of_one_job() {
        let task = [("SLURM_STEP_NUM_TASKS", "4"), ("SLURM_PROCID", "3"), ("SLURM_LOCALID", "1")];
        let joined = launch(&[&task[..], &FIRST[2..]].concat()).unwrap().unwrap();
        assert_eq!((joined.rank, joined.ranks, joined.local_rank), (3, 4, 1));
        assert!(launch(&task).unwrap_err().to_string().contains("MASTER_ADDR is not set"));
        assert_eq!(launch(&[&task[..], &[("WORLD_SIZE", "1")]].concat()).unwrap(), None);
        assert_eq!(launch(&[("SLURM_NTASKS", "4"), ("SLURM_PROCID", "0")]).unwrap(), None);
    }

    #[test]
    fn ranks_without_a_local_rank_do_not_share_one() {
        let second = [&[("RANK", "1")], &FIRST[..]].concat();
        assert_eq!(launch(&second).unwrap().unwrap().local_rank, 1);
        let inside_a_task =
            [&second[..], &[("SLURM_PROCID", "0"), ("SLURM_LOCALID", "0")]].concat();
        assert_eq!(launch(&inside_a_task).unwrap().unwrap().local_rank, 1);
    }
}
