//! YOLO object detection: train, score and run detectors.
