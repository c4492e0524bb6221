//! The recipe, loop and checkpoints that train a YOLO detector.
