//! Decoding, resizing and drawing pictures for object detection.
