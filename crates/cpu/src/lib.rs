//! A pure-Rust CPU engine for YOLO inference.
