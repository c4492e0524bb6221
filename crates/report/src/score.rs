//! The page that shows how a detector scored, and where it went wrong.

use std::cmp::Reverse;

use gridsight_metrics::{Confusion, Curve, Matches, OperatingPoint, Summary};

use crate::axis::Axis;
use crate::chart::{Chart, Series};
use crate::exhibit::{MAX_PICTURES, Mark, Plate, Style, Thumbnail};
use crate::matrix::Matrix;
use crate::page::{Page, Section, class_name};
use crate::table::Table;

/// The classes whose curves share one chart: as many as the style sheet has colours.
const MAX_CURVES: usize = 8;

/// A detector's figures, curves, confusion matrix and worst pictures.
#[derive(Debug, Clone)]
pub struct ScorePage<'a> {
    /// What was scored.
    pub title: String,
    /// A line on the data that it was scored on.
    pub subtitle: String,
    /// Class names, by id.
    pub classes: &'a [String],
    /// Warnings that bear on the figures.
    pub notes: Vec<String>,
    /// The figures and curves.
    pub summary: &'a Summary,
    /// The confusion at the summary's threshold.
    pub confusion: Confusion,
    /// Pictures with their mistakes at that threshold. The first 24 are shown.
    pub worst: Vec<Mistakes>,
}

/// A picture with what was right and wrong in it.
#[derive(Debug, Clone)]
pub struct Mistakes {
    /// Its file name.
    pub name: String,
    /// The picture.
    pub thumbnail: Thumbnail,
    /// Its hits, misses and false alarms.
    pub matches: Matches,
}

impl ScorePage<'_> {
    /// The whole page.
    pub fn to_html(&self) -> String {
        let Summary { metric, figures, best_f1, per_class, .. } = self.summary;
        let iou = metric.rule().iou();
        let point = match best_f1 {
            Some(best) => format!("IoU {iou} and scores from {:.3}", best.score),
            None => format!("IoU {iou}"),
        };
        let best = best_f1.map_or("No prediction is right.".into(), |best| {
            let OperatingPoint { precision, recall, f1, .. } = best;
            format!(
                "The best F1 is {f1:.3}, with precision {precision:.3} and recall {recall:.3}, \
                 at {point}."
            )
        });
        let results = per_class.iter().map(|class| (class.curve.truths(), class.figures.clone()));
        let plates = self.worst.iter().take(MAX_PICTURES).map(|picture| self.plate(picture));
        let page = Page {
            kind: &format!("Scores · {metric}"),
            title: &self.title,
            subtitle: &self.subtitle,
            tiles: figures.iter().map(|figure| (figure.name.into(), figure.to_string())).collect(),
            notes: &self.notes,
            sections: vec![
                Section::new("Precision and recall", self.charts()).remark(best),
                Section::new("Classes", Table::of_classes(self.classes, results))
                    .remark(format!("Precision and recall are at {point}.")),
                Section::new("Confusion", [Matrix::new(&self.confusion, self.classes)]).remark(
                    format!(
                        "Rows are the truth and columns the prediction, at {point}. The last \
                         column holds the misses, and the last row the false alarms."
                    ),
                ),
                Section::new("Worst pictures", plates).remark(format!(
                    "At {point}. Misses are dashed amber, false alarms red, and hits thin green."
                )),
            ],
            ..Page::default()
        };
        page.to_string()
    }

    fn charts(&self) -> [Chart; 3] {
        let curves = self.summary.per_class.iter().map(|class| &class.curve);
        let pooled = Curve::pooled(curves.clone());
        let mut largest: Vec<_> = curves.enumerate().filter(|(_, c)| c.truths() > 0).collect();
        largest.sort_by_key(|(_, curve)| Reverse(curve.truths()));
        let title = if largest.len() > MAX_CURVES { "the largest classes" } else { "each class" };
        let by_class = largest.iter().take(MAX_CURVES);
        let by_class = by_class.map(|&(id, curve)| precisions(class_name(self.classes, id), curve));

        // A line is thinned by count, which would spend every point on the many low scores.
        let mut points: Vec<_> = pooled.points().collect();
        let scores = Axis::covering(points.iter().map(|point| point.score).chain([1.0]), 0.0);
        points.dedup_by_key(|point| (scores.fraction(point.score) * 200.0) as u32);
        let by_score = |name, value: fn(&OperatingPoint) -> f64| {
            Series::new(name, points.iter().map(|point| (point.score, value(point))))
        };
        let trade_off = vec![
            by_score("F1", |point| point.f1),
            by_score("precision", |point| point.precision),
            by_score("recall", |point| point.recall),
        ];
        let unit = [&Axis::UNIT; 2];
        [
            Chart::lines(
                "Precision over all objects",
                "recall",
                unit,
                vec![precisions("", &pooled)],
            ),
            Chart::lines(format!("Precision of {title}"), "recall", unit, by_class.collect()),
            Chart::lines("By threshold", "lowest score kept", [&scores, &Axis::UNIT], trade_off),
        ]
    }

    fn plate<'a>(&self, Mistakes { name, thumbnail, matches }: &'a Mistakes) -> Plate<'a> {
        let Matches { hits, false_alarms, misses } = matches;
        let caption = format!("{name}: {} missed, {} false", misses.len(), false_alarms.len());
        let marks = (misses.iter().map(|truth| (Mark::from(truth), Style::Miss)))
            .chain(false_alarms.iter().map(|found| (found.into(), Style::FalseAlarm)))
            .chain(hits.iter().map(|(found, _)| (found.into(), Style::Hit)));
        Plate::new(caption, thumbnail, marks, self.classes)
    }
}

/// Interpolated precision against recall.
fn precisions(name: impl Into<String>, curve: &Curve) -> Series {
    let levels = curve.interpolated::<101>().into_iter().zip(0..);
    Series::new(name, levels.map(|(precision, percent)| (f64::from(percent) / 100.0, precision)))
}
