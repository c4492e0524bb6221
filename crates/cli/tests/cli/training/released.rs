//! The files in `released/`, which the program of commit 351b37b wrote. `remake.sh` says how.

use super::workshop::Workshop;

#[test]
fn a_released_model_scores_as_it_did() {
    let workshop = Workshop::released();
    let then: serde_json::Value = serde_json::from_slice(&workshop.read("scores.json")).unwrap();
    let now = workshop.score("model.safetensors data --precision f32", "AP");
    assert!((now - then["AP"].as_f64().unwrap()).abs() < 1e-6, "{now}");
}

#[test]
fn a_released_run_that_was_stopped_finishes_with_its_whole_history() {
    let workshop = Workshop::released();
    let before = workshop.score("stopped/best.safetensors data --precision f32", "AP");
    let message = workshop.fail("train data --device cpu --out stopped --resume", 0);
    assert!(message.contains("resuming in epoch 51") && message.contains("cpu, f32"), "{message}");
    assert!(message.contains("upside_down"), "{message}");

    let metrics = String::from_utf8(workshop.read("stopped/metrics.csv")).unwrap();
    assert_eq!(metrics.lines().count(), 101);
    assert!(workshop.score("stopped/best.safetensors data --precision f32", "AP") >= before);
    assert!(workshop.score("stopped/last.safetensors data", "AP50") > 0.9);
}

#[test]
fn a_released_recipe_still_trains() {
    let workshop = Workshop::released();
    let message = workshop.fail("train data --recipe stopped/recipe.toml --epochs 1 --out run", 0);
    assert!(message.contains("`schedule.upside_down` no longer exists"), "{message}");
}
