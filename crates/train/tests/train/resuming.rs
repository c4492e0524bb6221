//! Stopping, crashing and carrying on.

use std::fs;

use gridsight_detect::Precision;
use gridsight_train::{Ending, Error, Event};

use crate::trial::Trial;

fn step_of(epoch: usize) -> impl Fn(Event<'_>) -> bool {
    move |event| matches!(event, Event::Step { epoch: now, .. } if now == epoch)
}

#[test]
fn a_run_that_is_stopped_while_validating_resumes_to_the_same_bits() {
    let trial = Trial::new();
    let toml = "epochs = 4\nschedule.validate_every = 2";
    let whole = trial.run(&trial.trainer("whole", toml)).unwrap();

    let validating = |event: Event<'_>| matches!(event, Event::Validating { .. });
    let stopped = trial.run_until(&trial.trainer("broken", toml), validating).unwrap();
    assert_eq!((stopped.ending, stopped.epochs.len()), (Ending::Stopped, 1));
    let resumed = trial.run(&trial.resumer("broken")).unwrap();
    assert_eq!((resumed.best, resumed.epochs.len()), (whole.best, 4));
    assert!(trial.read("whole/last.safetensors") == trial.read("broken/last.safetensors"));
}

#[test]
fn a_resumed_run_keeps_its_precision_and_refuses_another() {
    let trial = Trial::new();
    // Whichever of the two this machine would choose by itself, the other is tried too.
    for (out, precision) in [("f32", Precision::F32), ("bf16", Precision::Bf16)] {
        let mut trainer = trial.trainer(out, "epochs = 2");
        trainer.precision = precision;
        trial.run_until(&trainer, step_of(2)).unwrap();
        assert_eq!(trial.run(&trial.resumer(out)).unwrap().ending, Ending::Finished);
    }
    let mut other = trial.resumer("f32");
    other.precision = Precision::Bf16;
    assert!(trial.run(&other).unwrap_err().to_string().contains("was f32 and is now bf16"));
}

#[test]
fn a_best_model_that_is_newer_than_the_checkpoint_is_not_replaced_by_a_worse_one() {
    let trial = Trial::new();
    let trainer = trial.trainer("run", "epochs = 30\nschedule.validate_every = 1");
    trial.run_until(&trainer, step_of(2)).unwrap();
    let early_checkpoint = trial.read("run/checkpoint.safetensors");
    let later = trial.run_until(&trial.resumer("run"), step_of(25)).unwrap();
    let best_file = trial.read("run/best.safetensors");

    // As after a crash that came before any later checkpoint.
    fs::write(trial.path("run/checkpoint.safetensors"), early_checkpoint).unwrap();
    let again = trial.run_until(&trial.resumer("run"), step_of(8)).unwrap();
    assert_eq!((again.epochs.len(), again.best), (7, later.best));
    assert!(trial.read("run/best.safetensors") == best_file);
}

#[test]
fn a_folder_is_locked_before_the_first_weights_are_fetched() {
    let trial = Trial::new();
    let mut rival = None;
    let first = trial.run_until(&trial.trainer("run", "epochs = 1"), |_| {
        rival.get_or_insert_with(|| trial.run(&trial.trainer("run", "epochs = 2")));
        false
    });
    assert!(matches!(rival, Some(Err(Error::FolderInUse(_)))));
    assert_eq!(first.unwrap().epochs.len(), 1);
}
