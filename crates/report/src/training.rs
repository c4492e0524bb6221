//! The page that follows a training run.

use gridsight_metrics::CocoScores;

use crate::axis::Axis;
use crate::chart::{Chart, Series};
use crate::exhibit::{Exhibit, MAX_PICTURES, Mark, Pair, Plate, Style};
use crate::page::{Page, Section, grouped};
use crate::table::{Cell, Table};

/// A run's curves, results and pictures. It is cheap to render again after every epoch.
#[derive(Debug, Clone, Default)]
pub struct TrainingPage {
    /// The run's name.
    pub title: String,
    /// A line on how far it has come, or how it ended.
    pub status: String,
    /// Whether it goes on, in which case an open page reloads itself.
    pub running: bool,
    /// Names and values.
    pub settings: Vec<(String, String)>,
    /// Class names, by id.
    pub classes: Vec<String>,
    /// The name of each term of the loss.
    pub loss_terms: Vec<String>,
    /// The epochs so far, in order.
    pub epochs: Vec<Epoch>,
    /// The best model's validation scores.
    pub scores: Option<CocoScores>,
    /// Pictures as the network sees them. The first 24 are shown.
    pub augmented: Vec<Exhibit>,
    /// Validation pictures. The first 24 are shown.
    pub comparisons: Vec<Comparison>,
}

/// What one epoch gave.
#[derive(Debug, Clone, Default)]
pub struct Epoch {
    /// Counted from 1.
    pub number: usize,
    /// The mean of each term, in the order of the page's `loss_terms`.
    pub losses: Vec<f64>,
    /// The rate at its end.
    pub learning_rate: f64,
    /// Validation AP, if it was validated.
    pub ap: Option<f64>,
    /// Validation AP50, if it was validated.
    pub ap50: Option<f64>,
}

/// A picture's truth, and what the model finds in it.
#[derive(Debug, Clone)]
pub struct Comparison {
    /// The picture with its labels.
    pub truth: Exhibit,
    /// The predictions to show beside it.
    pub predictions: Vec<Mark>,
}

impl TrainingPage {
    /// The whole page.
    pub fn to_html(&self) -> String {
        let classes = self.scores.iter().flat_map(|scores| &scores.per_class);
        let results = classes.map(|class| (class.truths, class.figures().into()));
        let pairs = self.comparisons.iter().take(MAX_PICTURES).map(|pair| self.pair(pair));
        let augmented = self.augmented.iter().take(MAX_PICTURES);
        let page = Page {
            kind: "Training",
            title: &self.title,
            subtitle: &self.status,
            reloads: self.running,
            tiles: self.tiles(),
            sections: vec![
                Section::new("Progress", self.progress_charts()),
                Section::new("Loss", self.loss_charts()),
                Section::new("Classes", Table::of_classes(&self.classes, results))
                    .remark("The best model, on the validation pictures."),
                Section::new("Predictions beside truth", pairs),
                Section::new("Augmented samples", augmented.map(|s| Plate::of(s, &self.classes))),
                Section::new("Settings", self.settings_table()),
            ],
            ..Page::default()
        };
        page.to_string()
    }

    fn tiles(&self) -> Vec<(String, String)> {
        let figures = self.scores.iter().flat_map(CocoScores::figures).take(3);
        let figures = figures.map(|figure| (figure.name.into(), figure.to_string()));
        let latest = self.epochs.last().into_iter().flat_map(|epoch| {
            let loss: f64 = epoch.losses.iter().sum();
            [("Loss".into(), format!("{loss:.3}")), ("Epochs".into(), grouped(epoch.number))]
        });
        figures.chain(latest).collect()
    }

    fn progress_charts(&self) -> Vec<Chart> {
        let scores = vec![self.series("AP", |e| e.ap), self.series("AP50", |e| e.ap50)];
        let loss = self.series("", |epoch| Some(epoch.losses.iter().sum()));
        let rate = self.series("", |epoch| Some(epoch.learning_rate));
        [("Validation", scores), ("Total loss", vec![loss]), ("Learning rate", vec![rate])]
            .into_iter()
            .filter_map(|(title, series)| self.chart(title, series))
            .collect()
    }

    fn loss_charts(&self) -> impl Iterator<Item = Chart> {
        self.loss_terms.iter().enumerate().filter_map(|(term, name)| {
            self.chart(name, vec![self.series("", |epoch| epoch.losses.get(term).copied())])
        })
    }

    fn series(&self, name: &str, value: impl Fn(&Epoch) -> Option<f64>) -> Series {
        Series::new(name, self.epochs.iter().filter_map(|e| Some((e.number as f64, value(e)?))))
    }

    /// A chart by epoch; `None` until there is a point to show.
    fn chart(&self, title: &str, series: Vec<Series>) -> Option<Chart> {
        let mut values = series.iter().flat_map(Series::points).map(|&(_, y)| y).peekable();
        values.peek()?;
        let y_axis = Axis::covering(values, 0.0);
        let x_axis = Axis::covering(self.epochs.iter().map(|epoch| epoch.number as f64), 1.0);
        Some(Chart::lines(title, "epoch", [&x_axis, &y_axis], series))
    }

    fn pair<'a>(&self, Comparison { truth, predictions }: &'a Comparison) -> Pair<'a> {
        let marks = predictions.iter().map(|&mark| (mark, Style::Class));
        let right = Plate::new("predicted".into(), &truth.thumbnail, marks, &self.classes);
        Pair { left: Plate::of(truth, &self.classes), right }
    }

    fn settings_table(&self) -> Option<Table> {
        let rows = self.settings.iter();
        let rows =
            rows.map(|(name, value)| vec![Cell::Text(name.into()), Cell::Text(value.into())]);
        (!self.settings.is_empty()).then(|| Table::new(["Setting", "Value"], rows, usize::MAX))
    }
}
