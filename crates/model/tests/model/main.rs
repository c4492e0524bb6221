//! Graphs, weights, model files and architectures, through the public interface.

mod architectures;
mod files;
mod graphs;
mod reheading;
mod weights;

use gridsight_model::{Architecture, Spec};

fn names(count: usize) -> Vec<String> {
    (0..count).map(|id| format!("class {id}")).collect()
}

/// A built-in architecture at its own size.
fn named(name: &str, classes: usize) -> Spec {
    let architecture = Architecture::named(name).unwrap();
    architecture.spec(names(classes), architecture.input(), None).unwrap()
}

/// A network of a few hundred weights.
fn small(classes: usize) -> Spec {
    let text = r#"
        size = "16x8"
        layers = [
            { kind = "conv", filters = 2, stride = 2, name = "stem" },
            { kind = "dropout", probability = 0.25 },
            { kind = "anchored_head", anchors_per_cell = 2, name = "head" },
        ]"#;
    let architecture = Architecture::parse(text).unwrap();
    architecture.spec(names(classes), architecture.input(), None).unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, impl ToString>, expected: &str) {
    let Err(error) = result else { panic!("expected an error with {expected:?}") };
    let message = error.to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
