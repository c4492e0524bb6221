//! Whole runs of each command. The large input is ten times the small one, so that time or memory
//! which grows faster than the job shows.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::Result;
use gridsight::ImageSize;

use crate::inputs::Inputs;
use crate::job::{Row, Work};

const PICTURE: ImageSize = ImageSize::new(256, 192);

/// What fills a `{}` in a command line, at a given scale.
#[derive(Clone, Copy)]
enum Operand {
    Dataset,
    Pictures,
    FirstPicture,
    ShapesModel,
    CocoTruth,
    CocoResults,
}

impl Operand {
    fn path(self, inputs: &Inputs, count: usize) -> Result<PathBuf> {
        Ok(match self {
            Self::Dataset => inputs.dataset(count, PICTURE)?,
            Self::Pictures => inputs.dataset(count, PICTURE)?.join("images/train"),
            Self::FirstPicture => Self::Pictures.path(inputs, count)?.join("000000.jpg"),
            Self::ShapesModel => inputs.shapes_model()?,
            Self::CocoTruth => inputs.coco(count)?[0].clone(),
            Self::CocoResults => inputs.coco(count)?[1].clone(),
        })
    }
}

/// Commands whose job is a number of images: a name, the line, its operands and the small count.
const BY_IMAGES: [(&str, &str, &[Operand], usize); 11] = {
    use Operand::*;
    [
        ("train", "train {} --model nano --epochs 1 --out {out}", &[Dataset], 200),
        ("detect", "detect {} {} --format jsonl", &[ShapesModel, Pictures], 200),
        ("detect-draw", "detect {} {} --draw {out}", &[ShapesModel, Pictures], 200),
        ("eval", "eval {} {} --split train --json", &[ShapesModel, Dataset], 200),
        ("score", "score {} {} --json", &[CocoTruth, CocoResults], 5000),
        ("check", "check {} --json", &[Dataset], 200),
        ("check-report", "check {} --report {out}.html", &[Dataset], 200),
        ("convert-coco", "convert {} --to coco --out {out}", &[Dataset], 200),
        ("convert-voc", "convert {} --to voc --out {out}", &[Dataset], 200),
        ("anchors", "anchors {} --count 9", &[Dataset], 200),
        ("explain", "explain {} {} --model nano --out {out}.png", &[Dataset, FirstPicture], 200),
    ]
};

/// Commands whose job is one model.
const BY_MODEL: [(&str, &str); 5] = [
    ("export-onnx", "export {} --to onnx --out {out}.onnx"),
    ("export-darknet", "export {} --to darknet --out {out}.cfg"),
    ("export-safetensors", "export {} --to safetensors --out {out}.safetensors"),
    ("info", "info {} --json"),
    ("bench", "bench {} --runs 5 --json"),
];

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (name, line, operands, small) in BY_IMAGES {
        for count in [small, 10 * small] {
            let paths = move |it: &Inputs| operands.iter().map(|one| one.path(it, count)).collect();
            rows.push(row(name, count, line, paths));
        }
    }
    for (name, line) in BY_MODEL {
        for model in ["yolov4-tiny", "yolov3"] {
            rows.push(row(name, model, line, move |it| Ok(vec![it.model_file(model)?])));
        }
    }
    for size in [ImageSize::new(1280, 960), ImageSize::new(4000, 3000)] {
        let paths = move |it: &Inputs| Ok(vec![it.shapes_model()?, it.photo(size)?]);
        rows.push(row("detect-tile", size, "detect {} {} --tile 256", paths));
    }
    for count in [200, 2000] {
        let line = format!("generate {{out}} --train {count} --val 0 --test 0");
        rows.push(row("generate", count, &line, |_| Ok(Vec::new())));
    }
    for batch in [8, 80] {
        let line = format!("bench-train nano --batch {batch} --seconds 0");
        rows.push(row("bench-train", format!("batch-{batch}"), &line, |_| Ok(Vec::new())));
    }
    rows.push(row("models", "json", "models --json", |_| Ok(Vec::new())));
    // The shortest script and the longest.
    for shell in ["elvish", "bash"] {
        rows.push(row("completions", shell, &format!("completions {shell}"), |_| Ok(Vec::new())));
    }
    rows
}

fn row(
    name: &str,
    input: impl Display,
    line: &str,
    paths: impl Fn(&Inputs) -> Result<Vec<PathBuf>> + 'static,
) -> Row {
    let line = line.to_owned();
    let job = move |it: &Inputs| Ok(Work::Command(it.gridsight(&line, &paths(it)?)).into());
    Row::new(format!("cli/{name}/{input}"), job)
}
