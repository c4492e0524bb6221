//! Pictures that go missing during a run.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use gridsight_train::{Ending, Error, Event, Summary, Trainer};

use crate::trial::{Trial, Triangles};

/// A trainer that reads every picture anew in every epoch.
fn uncached(trial: &Trial, out: &str) -> Trainer {
    let mut trainer = trial.trainer(out, "epochs = 6\nschedule.validate_every = 1");
    trainer.cache_bytes = 0;
    trainer
}

/// Runs `trainer`, with the first `count` of `pictures` missing from its second epoch's end.
fn run_losing(
    trial: &Trial,
    trainer: &Trainer,
    pictures: &Triangles,
    count: usize,
) -> Result<Summary, Error> {
    trial.run_until(trainer, |event| {
        if matches!(event, Event::Epoch(epoch) if epoch.number == 2) {
            pictures.missing.store(count, Relaxed);
        }
        false
    })
}

#[test]
fn a_run_that_loses_many_pictures_stops_and_resumes_once_they_are_back() {
    let trial = Trial::new();
    for (name, pictures) in [("training", &trial.train), ("validation", &trial.validation)] {
        let error = run_losing(&trial, &uncached(&trial, name), pictures, 30).unwrap_err();
        assert!(matches!(error, Error::TooManyUnreadable { set, .. } if set == name), "{error}");
        assert!(error.to_string().contains("the disk is away"));
        pictures.missing.store(0, Relaxed);
        assert_eq!(trial.run(&trial.resumer(name)).unwrap().ending, Ending::Finished);
    }
}

#[test]
fn a_run_goes_on_without_a_few_and_counts_them() {
    let trial = Trial::new();
    let summary = run_losing(&trial, &uncached(&trial, "run"), &trial.validation, 3).unwrap();
    assert_eq!((summary.ending, summary.unreadable), (Ending::Finished, 3));
}

#[test]
fn a_short_outage_changes_nothing() {
    let trial = Trial::new();
    trial.run(&uncached(&trial, "calm")).unwrap();

    trial.train.missing.store(48, Relaxed);
    let summary = thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(500));
            trial.train.missing.store(0, Relaxed);
        });
        trial.run(&uncached(&trial, "troubled")).unwrap()
    });
    assert_eq!(summary.unreadable, 0);
    assert!(trial.read("calm/last.safetensors") == trial.read("troubled/last.safetensors"));
}
