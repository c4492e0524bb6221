//! Model files, and the native engine on those that open.
#![no_main]

use gridsight_backend::Backend;
use gridsight_cpu::{CpuBackend, Options};
use gridsight_model::Model;
use ndarray::Array4;

/// A valid network may take gigabytes and minutes, so only small ones are run.
const MOST_VALUES: usize = 1 << 18;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_bytes(bytes) else { return };
    let shapes = model.folded().graph().shapes(model.input()).expect("a model runs at its input");
    if shapes.iter().map(|shape| shape.values()).sum::<usize>() > MOST_VALUES {
        return;
    }
    let picture = Array4::from_elem((1, shapes[0].rows, shapes[0].cols, 3), 100);
    if let Ok(backend) = CpuBackend::new(&model, &Options::default()) {
        let _ = backend.run(picture.view(), &mut |_| {});
    }
});
