//! The keys of a model's [origin](crate::Model::origin) that say what it descends from. Fine-tuning
//! and ONNX export keep them.

use std::collections::BTreeMap;

/// The name of the pretrained model or backbone that its training began with.
pub const BASE_MODEL: &str = "base_model";
/// The licence of those weights.
pub const LICENSE: &str = "license";
/// The family of the ONNX file that it came from. No other model has this key.
pub const FAMILY: &str = "family";

/// Those entries of `origin`.
pub fn of(origin: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let mut lineage = origin.clone();
    lineage.retain(|key, _| [BASE_MODEL, LICENSE, FAMILY].contains(&key.as_str()));
    lineage
}
