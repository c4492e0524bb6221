//! Imports and exports, against what ONNX Runtime finds with the files in `tests/fixtures`.
//!
//! `cargo xtask fixtures` makes those again.

mod answers;
mod exports;
mod imports;
mod refusals;

use std::path::{Path, PathBuf};

use gridsight_backend::Precision;
use gridsight_cpu::CpuBackend;
use gridsight_model::Model;
use gridsight_onnx::{Import, Options};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn detector(name: &str) -> Import {
    gridsight_onnx::open(fixture(&format!("detectors/{name}.onnx")), &Options::default()).unwrap()
}

fn native(model: &Model) -> CpuBackend {
    let options = gridsight_cpu::Options { precision: Precision::F32, ..Default::default() };
    CpuBackend::new(model, &options).unwrap()
}
