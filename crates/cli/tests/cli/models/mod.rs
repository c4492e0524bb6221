//! Networks in and out: `info`, `export`, and agreement with Darknet, OpenCV, ONNX Runtime and timm.

mod commands;
mod darknet;
mod found;
mod onnx;
mod quirks;
mod round_trips;
mod specimens;
mod timm;

use std::path::{Path, PathBuf};
use std::process::Command;

use gridsight::detect::Backend;
use gridsight::model::Model;
use gridsight::{Precision, cpu};
use gridsight_testing::peer;
use ndarray::{Array3, ArrayView3, Axis};

/// The values of `--backend` that this build has.
const BACKENDS: &[&str] = if cfg!(feature = "torch") { &["native", "torch"] } else { &["native"] };

fn gridsight(subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gridsight"));
    command.arg(subcommand);
    command
}

/// A small ONNX file that the `gridsight-onnx` crate keeps for its tests.
pub(crate) fn onnx_fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../onnx/tests/fixtures").join(name)
}

/// One of the Python programs that give a peer's answer.
fn script(name: &str) -> Command {
    let mut python = peer("python");
    python.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/references").join(name));
    python
}

/// The first head's raw output for one picture, from each backend in f32.
fn raw_outputs(model: &Model, picture: ArrayView3<'_, u8>) -> Vec<Array3<f32>> {
    let run = |backend: &dyn Backend| {
        let mut first = None;
        backend
            .run(picture.insert_axis(Axis(0)), &mut |raw| first = Some(raw[0].to_owned()))
            .unwrap();
        first.unwrap()
    };
    let options = cpu::Options { precision: Precision::F32, ..cpu::Options::default() };
    vec![
        run(&cpu::CpuBackend::new(model, &options).unwrap()),
        #[cfg(feature = "torch")]
        run(&gridsight::torch::TorchBackend::new(
            model,
            gridsight::torch::tch::Device::Cpu,
            Precision::F32,
        )
        .unwrap()),
    ]
}
