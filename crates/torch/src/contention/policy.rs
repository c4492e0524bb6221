//! Where the threads should run, given how the machine has been used.

use super::usage::Usage;

/// Another process has claimed a CPU once it takes this share of one. A busy process that shares
/// a CPU with one of our threads gets a half, and less when the loader wants it too.
const CLAIM: f64 = 0.4;
/// How much idler a CPU must be than one that is in use, to be worth moving to.
const WORTH_MOVING: f64 = 0.5;

/// The CPUs to keep a team of `threads` on, or `None` if there are enough free ones for it.
///
/// `in_use` is where it has been. Of equally idle CPUs, the lowest are taken.
pub(super) fn choose_cpus(usage: &Usage, threads: usize, in_use: &[usize]) -> Option<Vec<usize>> {
    let claimed = (usage.others + 1.0 - CLAIM).max(0.0) as usize;
    let free = usage.idle.len().saturating_sub(claimed);
    if claimed == 0 || free >= threads {
        return None;
    }
    // The kernel moves other processes to the CPUs that we leave, unless they are pinned too. Then
    // a CPU that we left stays idle, and we move there.
    let appeal = |&(cpu, idle): &(usize, f64)| {
        if in_use.contains(&cpu) { idle + WORTH_MOVING } else { idle }
    };
    let mut cpus = usage.idle.clone();
    cpus.sort_by(|a, b| appeal(b).total_cmp(&appeal(a)));
    Some(cpus.into_iter().take(free.max(1)).map(|(cpu, _)| cpu).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage(idle: &[f64], others: f64) -> Usage {
        Usage { idle: idle.iter().copied().enumerate().collect(), others }
    }

    #[test]
    fn a_quiet_machine_is_left_to_the_kernel() {
        for others in [-0.8, 0.0, 0.3] {
            assert_eq!(choose_cpus(&usage(&[0.0; 2], others), 2, &[0]), None);
        }
        // More threads than CPUs is the user's own choice.
        assert_eq!(choose_cpus(&usage(&[0.0; 2], 0.0), 8, &[0]), None);
    }

    #[test]
    fn a_busy_process_gets_a_cpu_to_itself_until_it_ends() {
        let mut cpus = vec![1];
        for others in [0.5, 1.0, 1.2] {
            cpus = choose_cpus(&usage(&[0.0; 2], others), 2, &cpus).unwrap();
            assert_eq!(cpus, [1]);
        }
        assert_eq!(choose_cpus(&usage(&[0.9, 0.0], 0.1), 2, &cpus), None);
    }

    #[test]
    fn spare_cpus_absorb_other_processes() {
        assert_eq!(choose_cpus(&usage(&[0.3; 16], 8.0), 8, &[0]), None);
        assert_eq!(choose_cpus(&usage(&[0.0; 16], 10.0), 8, &[0]).unwrap().len(), 6);
    }

    #[test]
    fn a_full_machine_still_leaves_one_cpu() {
        assert_eq!(choose_cpus(&usage(&[0.0; 4], 3.9), 4, &[2]), Some(vec![2]));
    }

    #[test]
    fn the_team_leaves_a_cpu_that_another_process_is_pinned_to() {
        assert_eq!(choose_cpus(&usage(&[0.0, 0.9], 0.5), 2, &[0]), Some(vec![1]));
        let stalled = usage(&[0.6, 0.0, 0.6, 1.0], 0.7);
        assert_eq!(choose_cpus(&stalled, 4, &[0, 1, 2]), Some(vec![0, 2, 3]));
    }
}
