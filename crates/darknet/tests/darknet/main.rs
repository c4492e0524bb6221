//! Darknet's files in and out. What the networks compute is tested through the command line.

mod cfgs;
mod exports;
mod official;
mod weights;

use gridsight_darknet::{Coverage, Error, parse_cfg};
use gridsight_model::Model;

const NET: &str = "[net] width=8 height=4 channels=3";
const HEAD: &str = "[convolutional] filters=6 activation=linear [yolo] classes=1 anchors=3,5";

/// A cfg with each word of `words` on its own line.
fn lines(words: &str) -> String {
    words.replace(' ', "\n") + "\n"
}

/// `layers`, starting on line 5, between a `[net]` and a head.
fn cfg(layers: &str) -> String {
    lines(&format!("{NET} {layers} {HEAD}"))
}

/// A weights file of these header words, and `count` values that count up from 1.
fn counting(header: &[i32], count: usize) -> Vec<u8> {
    let values = (1..=count).flat_map(|value| (value as f32).to_le_bytes());
    header.iter().flat_map(|word| word.to_le_bytes()).chain(values).collect()
}

fn load(cfg: &str, weights: &[u8]) -> Result<Model, Error> {
    parse_cfg(cfg)?.read_weights(weights, Coverage::Whole)
}

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, expected: &str) {
    let Err(error) = result else { panic!("expected an error with {expected:?}") };
    assert!(error.to_string().contains(expected), "{:?} lacks {expected:?}", error.to_string());
}
