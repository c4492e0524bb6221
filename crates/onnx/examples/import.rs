//! Says how each ONNX file given is understood, and how long that took.

use std::time::Instant;

use gridsight_onnx::{Import, Options};

fn main() {
    for path in std::env::args().skip(1) {
        let started = Instant::now();
        match gridsight_onnx::open(&path, &Options::default()) {
            Ok(Import { model, conventions, .. }) => {
                let layers = model.graph().nodes().len();
                println!("{path}: {layers} layers in {:.0?}, {conventions:?}", started.elapsed());
                println!("  first head: {:?}", model.graph().outputs()[0].head);
            }
            Err(error) => println!("{error}"),
        }
    }
}
