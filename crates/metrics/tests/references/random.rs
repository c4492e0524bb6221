//! Seeded cases that crowd the corners of the rules, scored here and by pycocotools.

use std::path::Path;

use gridsight_testing::{output_of, peer};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::case::{assert_close, score};

const CASES: u64 = 40;
const CLASSES: u32 = 4;

/// A coarse `grid` makes overlaps tie, and land exactly on thresholds and range boundaries.
fn random_box(random: &mut ChaCha8Rng, grid: f64) -> [f64; 4] {
    let reach = *[40.0, 70.0, 150.0].choose(random).unwrap();
    [100.0, 100.0, reach, reach].map(|most| (random.random_range(0.0..most) / grid).round() * grid)
}

fn write_case(seed: u64, folder: &Path) {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let grid = [8.0, 16.0, 1.0, 0.01][seed as usize % 4];
    let distinct_scores = [3, 20, 100_000][seed as usize % 3];
    let mut images: Vec<u32> = (1..=random.random_range(1..12)).map(|id| id * 7).collect();
    images.shuffle(random);

    let (mut annotations, mut results) = (Vec::<Value>::new(), Vec::<Value>::new());
    for (place, &image) in images.iter().enumerate() {
        // The last class has predictions and no truth.
        let truths: Vec<_> = (0..*[0, 3, 12, 30].choose(random).unwrap())
            .map(|_| (random.random_range(1..CLASSES), random_box(random, grid)))
            .collect();
        for (class, bbox) in &truths {
            annotations.push(json!({
                "id": annotations.len() + 1, "image_id": image, "category_id": class, "bbox": bbox,
                "area": bbox[2] * bbox[3] * [1.0, 1.0, 0.5].choose(random).unwrap(),
                "iscrowd": u8::from(random.random_bool(0.15)),
            }));
        }
        for _ in 0..if place == 0 { 500 } else { *[0, 5, 40].choose(random).unwrap() } {
            let (class, bbox) = match truths.choose(random).filter(|_| random.random_bool(0.6)) {
                Some(&(class, bbox)) => {
                    let mut shift = || (random.random_range(-9.0..9.0) / grid).round() * grid;
                    (class, bbox.map(|value| (value + shift()).max(0.0)))
                }
                None => (random.random_range(1..=CLASSES), random_box(random, grid)),
            };
            let score = f64::from(random.random_range(0..distinct_scores)) / 100_000.0;
            results.push(
                json!({"image_id": image, "category_id": class, "bbox": bbox, "score": score}),
            );
        }
    }
    results.shuffle(random);
    let truth = json!({
        "info": {},
        "images": images.iter().map(|id| json!({"id": id})).collect::<Value>(),
        "categories": (1..=CLASSES).map(|id| json!({"id": id})).collect::<Value>(),
        "annotations": annotations,
    });
    std::fs::create_dir(folder).unwrap();
    std::fs::write(folder.join("truth.json"), truth.to_string()).unwrap();
    std::fs::write(folder.join("results.json"), json!(results).to_string()).unwrap();
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn random_cases_score_as_in_pycocotools() {
    let root = tempfile::tempdir().unwrap();
    let folders: Vec<_> = (0..CASES).map(|seed| root.path().join(seed.to_string())).collect();
    (0..).zip(&folders).for_each(|(seed, folder)| write_case(seed, folder));

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/references/coco_figures.py");
    let answers = output_of(peer("python").arg(script).args(&folders));
    assert_eq!(answers.lines().count(), folders.len());
    for (seed, (folder, answer)) in folders.iter().zip(answers.lines()).enumerate() {
        let [figures, per_class]: [Vec<f64>; 2] = serde_json::from_str(answer).unwrap();
        let scores = score(&folder.join("truth.json"), &folder.join("results.json"));
        for (figure, expected) in scores.figures().iter().zip(figures) {
            assert_close(&format!("seed {seed}, {}", figure.name), figure.value, expected, 1e-9);
        }
        for (class, expected) in scores.per_class.iter().zip(per_class) {
            assert_close(&format!("seed {seed}, a class's AP"), class.ap, expected, 1e-9);
        }
    }
}
