//! Checked downloads of datasets and pretrained weights.
