//! VOC, COCO and YOLO datasets: reading, checking and writing.
