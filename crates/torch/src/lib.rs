//! Trainable YOLO networks and their losses on libtorch.
