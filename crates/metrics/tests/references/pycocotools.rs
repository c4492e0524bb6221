//! Seeded cases that `tests/fixtures/remake.py` makes, and has pycocotools score.

use std::path::Path;

use gridsight_testing::{output_of, peer};
use serde::Deserialize;

use crate::case::{Dataset, Record, assert_close, read, score};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

#[derive(Deserialize)]
struct Case {
    truth: Dataset,
    results: Vec<Record>,
    expected: Expected,
}

#[derive(Deserialize)]
struct Expected {
    figures: [f64; 12],
    per_class: [f64; 4],
}

fn check_cases(folder: &Path, count: usize) {
    for seed in 0..count {
        let case: Case = read(&folder.join(format!("case-{seed}.json")));
        let scores = score(&case.truth, &case.results);
        for (figure, expected) in scores.figures().iter().zip(case.expected.figures) {
            assert_close(&format!("seed {seed}, {}", figure.name), figure.value, expected, 1e-9);
        }
        for (id, expected) in case.expected.per_class.into_iter().enumerate() {
            assert_close(
                &format!("seed {seed}, class {id}"),
                scores.per_class[id].ap,
                expected,
                1e-9,
            );
        }
    }
}

#[test]
fn the_kept_cases_score_as_in_pycocotools() {
    check_cases(Path::new(FIXTURES), 6);
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn many_fresh_cases_score_as_in_pycocotools() {
    let folder = tempfile::tempdir().unwrap();
    let script = Path::new(FIXTURES).join("remake.py");
    output_of(peer("python").arg(script).arg(folder.path()).arg("100"));
    check_cases(folder.path(), 100);
}
