"""Writes each of our tiny networks by each exporter and in each opset, with their answers.

Usage: variants.py FOLDER [DESIGN...]
"""

import sys
from pathlib import Path

import exports
import onnxslim
from exports import export

folder = Path(sys.argv[1])
designs = {
    "yolox": exports.YOLOX,
    "yolox-decoded": exports.YOLOX_DECODED,
    "anchored": exports.ANCHORED,
    "distances": exports.DISTANCES,
    "end-to-end": exports.END_TO_END,
    "picodet": exports.PICODET,
    "picodet-nms": exports.PICODET_WITH_NMS,
}
for name in sys.argv[2:] or designs:
    design = designs[name]
    models = {f"opset{opset}": export(design, opset) for opset in range(11, 21)}
    models["free"] = exports.with_free_shape(design, 12)
    models["unfolded"] = exports.as_paddle_writes(design, 13)
    models["f16"] = exports.halved(export(design, 17))
    models["slimmed"] = onnxslim.slim(export(design, 17))
    models["free-slimmed"] = onnxslim.slim(exports.with_free_shape(design, 17))
    if design not in (exports.PICODET_WITH_NMS, exports.YOLOX_DECODED):
        models["batch3"] = export(design, 16, batch=3)
    if design is not exports.PICODET_WITH_NMS:
        models["dynamo22"] = export(design, 22, dynamo=True)
    for variant, model in models.items():
        exports.write(folder / f"{name}-{variant}.onnx", design, model)
