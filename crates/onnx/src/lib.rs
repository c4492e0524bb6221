//! ONNX export of gridsight models.
