//! Lists every box of a dataset: `cargo run -p gridsight-data --example list_boxes -- DATA`.

use anyhow::Context;
use gridsight_data::{Dataset, OpenOptions, check};

fn main() -> anyhow::Result<()> {
    let path = std::env::args_os().nth(1).context("give a dataset's folder or file")?;
    let dataset = Dataset::open(path, &OpenOptions::default())?;
    eprintln!("{}", check(&dataset));
    for sample in dataset.samples() {
        for truth in sample.truths() {
            let (class, corners) = (&dataset.classes[truth.class_id], <[f32; 4]>::from(truth.rect));
            println!("{} {class} {corners:.2?}", sample.id);
        }
    }
    Ok(())
}
