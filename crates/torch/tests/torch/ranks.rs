//! Process groups on loopback, with a thread for each rank.

use std::net::TcpListener;
use std::time::Duration;

use gridsight_backend::Precision;
use gridsight_model::Role;
use gridsight_torch::tch::{Device, Kind, Tensor};
use gridsight_torch::{Algorithm, Error, Freezing, Group, Launch};
use ndarray::s;

use crate::device;
use crate::learning::{batch, learner, model};

fn launch(rank: usize, ranks: usize, port: u16) -> Launch {
    let (address, attempt) = ("127.0.0.1".into(), "test".into());
    Launch { rank, ranks, local_rank: 0, address, port, hosts_store: rank == 0, attempt }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// What `work` gives on each of two ranks.
fn on_two_ranks<T: Send>(timeout: u64, work: impl Fn(&Group) -> T + Sync) -> [T; 2] {
    let port = free_port();
    let run = |rank| {
        work(
            &Group::join(&launch(rank, 2, port), Device::Cpu, Duration::from_secs(timeout))
                .unwrap(),
        )
    };
    std::thread::scope(|scope| {
        [0, 1].map(|rank| scope.spawn(move || run(rank))).map(|rank| rank.join().unwrap())
    })
}

#[test]
fn ranks_with_different_pictures_hold_the_same_bits_after_every_update() {
    let [first, second] = on_two_ranks(600, |group| {
        let mut learner =
            learner(&model(), Algorithm::AdamW, Precision::Auto, Freezing::default(), Device::Cpu);
        let ((images, truths), own) = (batch(), 2 * group.rank()..2 * group.rank() + 2);
        for _ in 0..3 {
            learner
                .forward_backward(
                    images.slice(s![own.clone(), .., .., ..]),
                    &truths[own.clone()],
                    &[],
                    0,
                )
                .unwrap();
            learner.update(group, 0.01, 0.5).unwrap();
        }
        learner.state().unwrap()
    });
    assert_eq!(first, second);
}

#[test]
fn running_statistics_are_the_mean_of_the_ranks() {
    let mean_after_a_step = |group: &Group, part: usize| {
        let mut learner =
            learner(&model(), Algorithm::Sgd, Precision::F32, Freezing::default(), Device::Cpu);
        let (images, truths) = batch();
        let own = 2 * part..2 * part + 2;
        let images = images.slice(s![own.clone(), .., .., ..]);
        learner.forward_backward(images, &truths[own], &[], 0).unwrap();
        learner.update(group, 0.01, 0.0).unwrap();
        learner.model().unwrap().weights().get("stem", Role::Mean).unwrap().clone()
    };
    let [first, second] = [0, 1].map(|part| mean_after_a_step(&Group::alone(), part));
    let [shared, _] = on_two_ranks(600, |group| mean_after_a_step(group, group.rank()));
    assert_ne!(first, second);
    assert!((shared - (first + second) / 2.0).iter().all(|gap| gap.abs() < 1e-7));
}

#[test]
fn a_sum_covers_every_bucket() {
    let sums = on_two_ranks(600, |group| {
        let values = Tensor::full([7_000_000], 1 + group.rank() as i64, (Kind::Float, Device::Cpu));
        group.sum(&values).unwrap();
        [values.min(), values.max()].map(|value| value.double_value(&[]))
    });
    assert_eq!(sums, [[3.0; 2]; 2]);
}

#[test]
fn a_rank_that_never_comes_is_an_error_after_the_timeout() {
    let joined = Group::join(&launch(0, 2, free_port()), Device::Cpu, Duration::from_secs(1));
    assert!(matches!(joined, Err(Error::Join { .. })));
}

#[test]
fn a_group_of_one_sums_on_the_device() {
    let group =
        Group::join(&launch(0, 1, free_port()), device(), Duration::from_secs(600)).unwrap();
    let values = Tensor::from_slice(&[2.0_f32, 3.0]).to(device());
    group.sum(&values).unwrap();
    assert_eq!(Vec::<f32>::try_from(values).unwrap(), [2.0, 3.0]);
}
