//! Scores for people.

use std::io::{self, Write};

use gridsight::Evaluation;
use gridsight::metrics::{Figure, OperatingPoint, Summary};

use crate::progress::{counted, printable};

/// COCO's six precisions fill one line, and its six recalls the next.
const FIGURES_PER_LINE: usize = 6;

/// What was scored, such as `split "val": 87 images, 1138 objects`.
pub(super) fn extent(evaluation: &Evaluation, summary: &Summary) -> String {
    let objects: usize = summary.per_class.iter().map(|class| class.curve.truths()).sum();
    let images = counted(evaluation.evaluator.images(), "image");
    format!("split \"{}\": {images}, {}", evaluation.split.name, counted(objects, "object"))
}

/// Writes the classes first, so that the overall figures stay on the screen.
pub(super) fn write(
    out: &mut impl Write,
    evaluation: &Evaluation,
    summary: &Summary,
) -> io::Result<()> {
    write_classes(out, &evaluation.dataset.classes, summary)?;
    writeln!(out, "Scored as {}, on {}", summary.metric, extent(evaluation, summary))?;
    for line in summary.figures.chunks(FIGURES_PER_LINE) {
        let cells: Vec<_> = line.iter().map(|it| format!("{:<5} {it:<5}", it.name)).collect();
        writeln!(out, "{}", cells.join("   ").trim_end())?;
    }
    let Some(OperatingPoint { score, precision, recall, f1 }) = summary.best_f1 else {
        return Ok(());
    };
    writeln!(
        out,
        "Best F1 {f1:.3}, keeping scores from {score:.3}: precision {precision:.3}, \
         recall {recall:.3} at IoU {}",
        summary.metric.rule().iou()
    )
}

/// A row for each class that has an object. Names come last, where no width can upset the columns.
fn write_classes(out: &mut impl Write, names: &[String], summary: &Summary) -> io::Result<()> {
    let width = |figure: &Figure| figure.name.len().max(5) + 2;
    let classes = names.iter().zip(&summary.per_class);
    let mut rows = classes.filter(|(_, class)| class.curve.truths() > 0).peekable();
    let Some((_, first)) = rows.peek() else { return Ok(()) };
    write!(out, "objects")?;
    for figure in &first.figures {
        write!(out, "{:>1$}", figure.name, width(figure))?;
    }
    writeln!(out, "  class")?;
    for (name, class) in rows {
        write!(out, "{:>7}", class.curve.truths())?;
        for figure in &class.figures {
            write!(out, "{figure:>0$}", width(figure))?;
        }
        writeln!(out, "  {}", printable(name))?;
    }
    writeln!(out)
}
