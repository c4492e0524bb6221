//! COCO and VOC detection scores, curves and confusion matrices.
