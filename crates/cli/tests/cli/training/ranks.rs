//! Two ranks on loopback.

use std::net::TcpListener;
use std::process::{Child, Command};

use gridsight::model::Model;
use gridsight_testing::{output_of, peer};

use super::workshop::{Workshop, message_of, signal};

const TRAIN: &str = "train data --model nano --device cpu";

fn free_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string()
}

fn on_loopback(command: &mut Command) -> &mut Command {
    command.env("GLOO_SOCKET_IFNAME", "lo")
}

pub(super) fn start_pair(workshop: &Workshop, line: &str) -> [Child; 2] {
    let port = free_port();
    ["0", "1"].map(|rank| {
        let variables = [
            ("RANK", rank),
            ("WORLD_SIZE", "2"),
            ("MASTER_ADDR", "127.0.0.1"),
            ("MASTER_PORT", &port),
        ];
        on_loopback(workshop.command(line).envs(variables)).spawn().unwrap()
    })
}

pub(super) fn run_pair(workshop: &Workshop, line: &str) {
    for child in start_pair(workshop, line) {
        message_of(&child.wait_with_output().unwrap(), 0);
    }
}

#[test]
fn with_batch_norm_frozen_a_step_equals_one_process_s() {
    let workshop = Workshop::tiny();
    let sgd = "--set optimizer.algorithm=sgd --set freeze_statistics=true --precision f32";
    let one_step = format!("{TRAIN} --epochs 1 --batch 22 {sgd}");
    workshop.succeed(&format!("{one_step} --out alone"));
    workshop.succeed(&format!("{one_step} --out still --set schedule.learning_rate=0"));
    run_pair(&workshop, &format!("{one_step} --out pair"));

    let open = |run: &str| Model::open(workshop.path(run).join("last.safetensors")).unwrap();
    let gap = |a: &Model, b: &Model| {
        let pairs = a.weights().iter().zip(b.weights().iter());
        pairs
            .flat_map(|((.., a), (.., b))| a - b)
            .fold(0.0, |widest: f32, gap| widest.max(gap.abs()))
    };
    let step = gap(&open("alone"), &open("still"));
    let error = gap(&open("alone"), &open("pair"));
    assert!(step > 1e-3 && error < 1e-4 * step, "{error} in a step of {step}");
}

#[test]
fn a_lost_rank_ends_the_other_and_the_run_resumes_to_the_same_bits() {
    // Neither 21 training pictures nor 5 validation ones divide evenly.
    let workshop = Workshop::tiny();
    let train = format!("{TRAIN} --epochs 30 --timeout 2m");
    run_pair(&workshop, &format!("{train} --out whole"));

    let [mut first, mut second] = start_pair(&workshop, &format!("{train} --out broken"));
    workshop.wait_for("broken/last.safetensors", &mut first);
    signal(&second, "KILL");
    second.wait().unwrap();
    assert!(
        message_of(&first.wait_with_output().unwrap(), 1)
            .contains("lost contact with another rank")
    );

    run_pair(&workshop, &format!("{train} --out broken --resume"));
    assert!(workshop.read("whole/last.safetensors") == workshop.read("broken/last.safetensors"));
}

#[test]
fn a_signal_to_one_rank_stops_both_in_mid_epoch_and_they_resume_to_the_same_bits() {
    let workshop = Workshop::new("--train 200 --val 5 --test 0 --size 32 --classes 2");
    let train = format!("{TRAIN} --epochs 2 --batch 4");
    run_pair(&workshop, &format!("{train} --out whole"));

    let mut pair = start_pair(&workshop, &format!("{train} --out broken"));
    workshop.wait_for("broken/last.safetensors", &mut pair[0]);
    signal(&pair[1], "TERM");
    for child in pair {
        let message = message_of(&child.wait_with_output().unwrap(), 1);
        assert!(message.contains("stopped before the end, and saved"), "{message}");
    }
    run_pair(&workshop, &format!("{train} --out broken --resume"));
    assert!(workshop.read("whole/last.safetensors") == workshop.read("broken/last.safetensors"));
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn torchrun_starts_it_unchanged() {
    let workshop = Workshop::tiny();
    let train = format!("{TRAIN} --epochs 2");
    let mut torchrun = workshop.prepare(peer("torchrun"));
    torchrun.args([
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        &free_port(),
    ]);
    torchrun.args(["--no-python", env!("CARGO_BIN_EXE_gridsight")]).args(train.split(' '));
    output_of(on_loopback(torchrun.args(["--out", "launched"])));
    run_pair(&workshop, &format!("{train} --out plain"));
    assert!(workshop.read("launched/last.safetensors") == workshop.read("plain/last.safetensors"));
}
