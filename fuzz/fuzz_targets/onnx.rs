//! ONNX files. What is imported is exported too.
#![no_main]

use gridsight_onnx::{Options, Outputs};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(import) = gridsight_onnx::from_bytes(bytes.into(), &Options::default()) {
        let _ = gridsight_onnx::encode(&import.model, Outputs::Ultralytics);
    }
});
