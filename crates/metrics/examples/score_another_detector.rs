//! Scores boxes from any detector, one image at a time.

use gridsight_geometry::Annotation;
use gridsight_metrics::{Evaluator, Metric, Prediction};

const CLASSES: [&str; 2] = ["cat", "dog"];

fn main() {
    // Boxes are [x, y, width, height] in pixels. `Rect` corners and `Detection`s convert too.
    let mut evaluator = Evaluator::new(CLASSES.len());
    evaluator.add(
        &[Annotation::new(0, [20.0, 30.0, 100.0, 80.0])],
        &[
            Prediction::new(0, [24.0, 28.0, 98.0, 85.0], 0.91),
            Prediction::new(1, [200.0, 10.0, 40.0, 40.0], 0.12),
        ],
    );
    evaluator.add(
        &[
            Annotation::new(1, [50.0, 50.0, 150.0, 120.0]),
            Annotation::new(1, [260.0, 90.0, 60.0, 50.0]),
        ],
        &[
            Prediction::new(0, [258.0, 92.0, 60.0, 48.0], 0.83),
            Prediction::new(1, [40.0, 60.0, 150.0, 120.0], 0.77),
        ],
    );

    let summary = evaluator.summary(Metric::Coco);
    for figure in &summary.figures {
        println!("{:<6}{figure}", figure.name);
    }
    for (name, class) in CLASSES.iter().zip(&summary.per_class) {
        println!("{name}: AP {} on {} objects", class.figures[0], class.curve.truths());
    }
    if let Some(best) = summary.best_f1 {
        println!("keep scores from {:.2} for an F1 of {:.2}", best.score, best.f1);
    }

    let name = |class: Option<usize>| class.map_or("nothing", |id| CLASSES[id]);
    let confusion = evaluator.confusion(Metric::Coco.rule(), summary.threshold());
    for (truth, predicted, count) in confusion.cells() {
        println!("{} taken for {}: {count}", name(truth), name(predicted));
    }
}
