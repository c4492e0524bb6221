"""Remakes ../fixtures. `cargo xtask fixtures` runs this."""

import os
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path

import answers
import exports
import networks
import onnx
from exports import Design, export
from onnxruntime.quantization import quantize_dynamic

FOLDER = Path(__file__).parent.parent / "fixtures"


def write_detectors(folder: Path) -> None:
    def write(name: str, design: Design, model: onnx.ModelProto) -> None:
        exports.write(folder / f"{name}.onnx", design, model)

    write("yolox", exports.YOLOX, export(exports.YOLOX, 11))
    write("yolox-decoded", exports.YOLOX_DECODED, export(exports.YOLOX_DECODED, 12))
    write("picodet", exports.PICODET, exports.as_paddle_writes(exports.PICODET, 11))
    listed = export(exports.PICODET_WITH_NMS, 13, keep_initializers_as_inputs=True)
    write("picodet-nms", exports.PICODET_WITH_NMS, listed)
    write("anchored-f16", exports.ANCHORED, exports.halved(export(exports.ANCHORED, 17, batch=2)))
    write("distances-free", exports.DISTANCES, exports.with_free_shape(exports.DISTANCES, 14))

    path = folder / "end-to-end.onnx"
    model = export(exports.END_TO_END, 22, dynamo=True)
    onnx.save(model, path, save_as_external_data=True, location="weights.data", size_threshold=500)
    answers.record(path, answers.SELECTED, exports.PICTURE)


def write_refused(folder: Path, detectors: Path) -> None:
    designs = {
        "masks": Design(networks.WithMasks, answers.V8),
        "transformer": Design(lambda: networks.Distances(2, networks.Transformer), answers.V8),
        "shifted-boxes": Design(lambda: networks.Anchored(shift=0.45), answers.V5),
    }
    for name, design in designs.items():
        onnx.save(export(design, 17), folder / f"{name}.onnx")
    quantize_dynamic(detectors / "yolox.onnx", folder / "quantised.onnx")


def write_exports(folder: Path, detectors: Path, scratch: Path) -> None:
    """gridsight's exports are known by their CRC-32, since a test can make them again."""
    for name in "yolox", "picodet", "anchored-f16", "distances-free":
        layout, usage = ("ultralytics", answers.V8) if name == "yolox" else ("own", answers.OWN)
        path = scratch / f"{name}.onnx"
        cargo = os.environ.get("CARGO", "cargo")
        convert = [cargo, "run", "--quiet", "--package=gridsight-onnx", "--example=convert"]
        subprocess.run([*convert, detectors / path.name, path, layout], check=True)
        onnx.checker.check_model(path, full_check=True)
        found = answers.answer(path, usage, exports.PICTURE)
        found["crc32"] = zlib.crc32(path.read_bytes())
        answers.save(folder / path.name, exports.PICTURE, "../detectors/96x64.rgb", found)


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name in "detectors", "refused", "exports":
        (FOLDER / name).mkdir(parents=True)
    write_detectors(FOLDER / "detectors")
    write_refused(FOLDER / "refused", FOLDER / "detectors")
    with tempfile.TemporaryDirectory() as scratch:
        write_exports(FOLDER / "exports", FOLDER / "detectors", Path(scratch))


if __name__ == "__main__":
    main()
