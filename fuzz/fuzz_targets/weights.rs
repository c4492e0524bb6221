//! Darknet weights files, read for a small network with each kind of layer that has weights.
#![no_main]

use std::sync::LazyLock;

use gridsight_darknet::{Coverage, Network, parse_cfg};

static NETWORKS: LazyLock<[Network; 2]> = LazyLock::new(|| {
    [include_str!("../seeds/cfg/detection.cfg"), include_str!("../seeds/cfg/yolo.cfg")]
        .map(|cfg| parse_cfg(cfg).expect("the seeds are valid"))
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for network in &*NETWORKS {
        for coverage in [Coverage::Whole, Coverage::Partial] {
            let _ = network.read_weights(bytes, coverage).map(|model| model.folded());
        }
    }
});
