//! Keeping up the pace on a CPU that other processes use too.
//!
//! libtorch's threads wait for each other hundreds of times in a step, and spin while they wait.
//! If one shares its CPU with a busy process, each wait lasts a whole time slice, and the step
//! takes ten times as long. Fewer threads would cure that, but libtorch's sums depend on their
//! number, so a run's results would depend on the machine's load.
//!
//! So the team keeps its size. While other processes claim CPUs that it needs, it is confined to
//! the rest, and its threads sleep rather than spin, so that several can take turns on one CPU.

mod policy;
mod usage;

use std::hash::{BuildHasher, RandomState};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::Instant;

use tch::Device;

use self::policy::choose_cpus;
use self::usage::Counters;
use crate::bridge::{OpenMp, allow_cpus, allowed_cpus, current_cpu};

/// The usual time between readings, times the root of the number of CPUs. Each CPU's counters are
/// rounded to 0.01 s, and their sum's error must stay well below one CPU.
const WINDOW_SECONDS: f64 = 0.1;

/// Fits work on libtorch's threads around the machine's other processes.
pub(crate) struct Contention(Option<(OpenMp, Arc<Mutex<Monitor>>)>);

impl Contention {
    /// It does nothing for a GPU, or if the user has placed OpenMP's threads.
    pub(crate) fn new(device: Device) -> Self {
        let open_mp = OpenMp::find().filter(|it| device == Device::Cpu && !it.binds_threads());
        Self(open_mp.map(|open_mp| (open_mp, Monitor::shared())))
    }

    /// Confines the calling thread's team, if the machine is crowded, until the guard is dropped.
    pub(crate) fn confine(&self) -> Option<Confinement> {
        let (open_mp, monitor) = self.0.as_ref()?;
        let team = Team { open_mp: *open_mp, threads: tch::get_num_threads() as usize };
        let allowed = allowed_cpus();
        if team.threads < 2 || allowed.len() < 2 {
            return None;
        }
        let cpus = monitor.lock().unwrap_or_else(PoisonError::into_inner).update(team, &allowed)?;
        Some(Confinement::new(team, &cpus, allowed))
    }
}

/// The OpenMP threads that work for the calling thread, which is one of them.
#[derive(Clone, Copy)]
struct Team {
    open_mp: OpenMp,
    threads: usize,
}

/// Holds a team on some CPUs, and lets it go when dropped.
pub(crate) struct Confinement {
    team: Team,
    allowed: Vec<usize>,
}

impl Confinement {
    fn new(team: Team, cpus: &[usize], allowed: Vec<usize>) -> Self {
        team.open_mp.on_each_thread(team.threads, &|| allow_cpus(cpus));
        Self { team, allowed }
    }
}

impl Drop for Confinement {
    fn drop(&mut self) {
        let Self { team, allowed } = self;
        team.open_mp.on_each_thread(team.threads, &|| allow_cpus(allowed));
    }
}

/// What is known of the machine's load.
struct Monitor {
    counters: Counters,
    read_at: Instant,
    /// The next window's length as a multiple of the usual. It is random, or two runs that are in
    /// step would keep moving to the same idle CPU together.
    stretch: f64,
    crowding: Crowding,
    no_spinning: Option<NoSpinning>,
}

enum Crowding {
    /// There has been no reading yet.
    Unknown,
    None,
    /// The team should keep to these CPUs.
    KeepTo(Vec<usize>),
}

impl Monitor {
    /// One for the process, so that a new backend for validation knows what training has found.
    fn shared() -> Arc<Mutex<Self>> {
        static SHARED: Mutex<Weak<Mutex<Monitor>>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        shared.upgrade().unwrap_or_else(|| {
            let monitor = Arc::new(Mutex::new(Self {
                counters: Counters::read(),
                read_at: Instant::now(),
                stretch: 0.5,
                crowding: Crowding::Unknown,
                no_spinning: None,
            }));
            *shared = Arc::downgrade(&monitor);
            monitor
        })
    }

    /// Takes a reading if one is due. Returns the CPUs to confine `team` to, if any.
    fn update(&mut self, team: Team, allowed: &[usize]) -> Option<Vec<usize>> {
        let window = WINDOW_SECONDS * (allowed.len() as f64).sqrt() * self.stretch;
        if self.read_at.elapsed().as_secs_f64() >= window {
            self.take_reading(team.threads, allowed);
        }
        // Spinning gains little on a free machine and loses much on a crowded one, so it waits
        // for the first reading.
        if matches!(self.crowding, Crowding::None) {
            self.no_spinning = None;
        } else if self.no_spinning.is_none() {
            self.no_spinning = NoSpinning::start(team, allowed.len());
        }
        match (&self.crowding, &self.no_spinning) {
            (Crowding::KeepTo(cpus), Some(_)) => Some(cpus.clone()),
            _ => None,
        }
    }

    fn take_reading(&mut self, threads: usize, allowed: &[usize]) {
        let counters = Counters::read();
        let usage = counters.since(&self.counters, self.read_at.elapsed().as_secs_f64(), allowed);
        self.counters = counters;
        self.read_at = Instant::now();
        self.stretch = 1.0 + RandomState::new().hash_one(()) as f64 / u64::MAX as f64;

        let in_use = match &self.crowding {
            Crowding::KeepTo(cpus) => cpus.clone(),
            Crowding::Unknown | Crowding::None => vec![current_cpu()],
        };
        let cpus = usage.and_then(|usage| choose_cpus(&usage, threads, &in_use));
        self.crowding = cpus.map_or(Crowding::None, Crowding::KeepTo);
    }
}

/// While this lives, OpenMP's threads sleep when they wait.
///
/// libgomp reads `GOMP_SPINCOUNT` only as it loads. But its manual says that it all but stops
/// spinning while it has more threads than there are CPUs, so this holds a second, idle team.
struct NoSpinning {
    /// Dropping it ends the thread that leads the idle team, and with it the team.
    _leader: Sender<()>,
}

impl NoSpinning {
    fn start(team: Team, cpus: usize) -> Option<Self> {
        // libgomp does not count the second team's leader.
        let idle_threads = cpus.saturating_sub(team.threads) + 2;
        let (leader, dropped) = channel();
        let (started, has_started) = channel();
        let lead = move || {
            team.open_mp.on_each_thread(idle_threads, &|| {});
            let _ = started.send(());
            let _ = dropped.recv();
        };
        thread::Builder::new().name("gridsight-idle".into()).spawn(lead).ok()?;
        has_started.recv().ok()?;
        Some(Self { _leader: leader })
    }
}

#[cfg(test)]
mod tests {
    use gridsight_model::Conv;
    use tch::{Kind, Tensor};

    use super::*;
    use crate::convolution::convolve;

    fn team() -> Team {
        Team { open_mp: OpenMp::find().unwrap(), threads: 3 }
    }

    fn cpus_of_each_thread() -> Vec<Vec<usize>> {
        let all = Mutex::new(Vec::new());
        team().open_mp.on_each_thread(3, &|| all.lock().unwrap().push(allowed_cpus()));
        all.into_inner().unwrap()
    }

    #[test]
    fn a_confinement_holds_every_thread_and_then_lets_it_go() {
        let allowed = allowed_cpus();
        let confinement = Confinement::new(team(), &allowed[..1], allowed.clone());
        assert_eq!(cpus_of_each_thread(), [&allowed[..1]; 3]);
        drop(confinement);
        assert_eq!(cpus_of_each_thread(), [&allowed[..]; 3]);
    }

    #[test]
    fn gradients_have_the_same_bits_when_confined() {
        let wave = |shape: [i64; 4]| {
            let count = shape.iter().product::<i64>();
            Tensor::arange(count, (Kind::Float, Device::Cpu)).sin().view(shape).requires_grad_(true)
        };
        let inputs = [wave([6, 64, 20, 20]), wave([64, 64, 3, 3])];
        let gradients = || {
            team().open_mp.with_threads(3, || {
                let y = convolve(&inputs[0], &inputs[1], None, Conv::new(64, 3, 1)).unwrap();
                Tensor::run_backward(&[y.square().sum(None)], &inputs, false, false)
            })
        };
        let free = gradients();
        let allowed = allowed_cpus();
        let _no_spinning = NoSpinning::start(team(), allowed.len()).unwrap();
        let _confinement = Confinement::new(team(), &allowed[..1], allowed.clone());
        assert_eq!(gradients(), free);
    }
}
