//! Darknet cfg files.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = gridsight_darknet::parse_cfg(text);
});
