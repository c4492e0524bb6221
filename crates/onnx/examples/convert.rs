//! Imports an ONNX detector and exports it again, in gridsight's layout or in Ultralytics'.
//!
//!     cargo run -p gridsight-onnx --example convert -- FROM.onnx TO.onnx own|ultralytics

use gridsight_onnx::{Options, Outputs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [from, to, layout] = &arguments[..] else {
        return Err("usage: convert FROM.onnx TO.onnx own|ultralytics".into());
    };
    let outputs = match layout.as_str() {
        "own" => Outputs::Decoded,
        "ultralytics" => Outputs::Ultralytics,
        other => return Err(format!("there is no layout called {other}").into()),
    };
    let import = gridsight_onnx::open(from, &Options::default())?;
    println!("{from} is of the {} family", import.conventions.family);
    Ok(gridsight_onnx::export(&import.model, to, outputs)?)
}
