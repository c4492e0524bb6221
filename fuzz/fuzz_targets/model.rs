//! Model files.
#![no_main]

use gridsight_model::Model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Model::from_bytes(bytes).map(|model| model.folded());
});
