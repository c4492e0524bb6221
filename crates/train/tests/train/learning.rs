//! What a run learns, and when it ends.

use std::sync::Arc;
use std::time::Duration;

use gridsight_model::Model;
use gridsight_recipe::LossSettings;
use gridsight_train::{Ending, Error, Event};

use crate::trial::{Trial, Triangles};

#[test]
fn the_default_recipe_tells_up_from_down_all_through_a_run() {
    let trial = Trial::new();
    let summary = trial.run(&trial.trainer("run", "epochs = 100")).unwrap();
    assert_eq!((summary.ending, summary.epochs.len()), (Ending::Finished, 100));
    let later_scores: Vec<_> = summary.epochs[60..].iter().filter_map(|it| it.ap50).collect();
    assert!(later_scores.iter().all(|&ap50| ap50 > 0.9), "{later_scores:?}");

    let model = Model::open(summary.model).unwrap();
    assert_eq!(LossSettings::recorded_in(&model), Some(LossSettings::DEFAULT));
}

#[test]
fn mosaic_takes_effect_in_the_shortest_run() {
    let trial = Trial::new();
    let loss_with = |mosaic: &str| {
        let toml = format!("epochs = 1\nbatch = 48\naugmentation.mosaic = {mosaic}");
        trial.run(&trial.trainer(mosaic, &toml)).unwrap().epochs.remove(0).losses
    };
    assert_ne!(loss_with("0"), loss_with("1"));
}

#[test]
fn a_time_limit_ends_a_run_whose_whole_validation_would_not_fit() {
    let mut trial = Trial::new();
    let mut validation = Triangles::new(100_000, 0);
    validation.delay = Duration::from_millis(5);
    trial.validation = Arc::new(validation);

    let mut warnings = Vec::new();
    let summary = trial.run_until(&trial.trainer("run", "seconds = 4"), |event| {
        if let Event::Warning(text) = event {
            warnings.push(text.to_owned());
        }
        false
    });
    let summary = summary.unwrap();
    assert_eq!(summary.ending, Ending::Finished);
    assert!(summary.best.is_some() && summary.validated < 50_000, "{}", summary.validated);
    assert!(warnings[0].contains("validated on one in"), "{warnings:?}");
}

#[test]
fn the_time_before_a_run_counts_toward_its_limit() {
    let trial = Trial::new();
    let mut trainer = trial.trainer("run", "seconds = 60");
    trainer.started -= Duration::from_secs(60);
    let mut steps = 0;
    let summary = trial.run_until(&trainer, |event| {
        steps += usize::from(matches!(event, Event::Step { .. }));
        false
    });
    assert_eq!((summary.unwrap().ending, steps), (Ending::Finished, 1));
}

#[test]
fn a_run_that_diverges_says_so_and_leaves_its_folder_free() {
    let trial = Trial::new();
    for (out, length) in [("one", "epochs = 1\nbatch = 48"), ("many", "epochs = 9")] {
        let toml = format!("{length}\nschedule.learning_rate = 1e38");
        let error = trial.run(&trial.trainer(out, &toml)).unwrap_err();
        assert!(matches!(error, Error::Diverged | Error::NotFinite { .. }), "{error}");
        trial.run(&trial.trainer(out, "epochs = 1")).unwrap();
    }
}
