//! Label files in every format, results, `data.yaml` and `.data`.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    gridsight_data::fuzzing::parse_as_every_format(bytes);
});
