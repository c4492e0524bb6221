//! Line and column charts in SVG.

use askama::Template;

use crate::axis::Axis;

/// The plotting area's size in SVG units. The template leaves room for labels around it.
const WIDTH: f64 = 320.0;
const HEIGHT: f64 = 180.0;
/// More points than the chart has pixels add size and nothing else.
const MAX_POINTS: usize = 400;
/// A line this short also shows its points, as one of a single point would be invisible.
const MAX_DOTS: usize = 30;

#[derive(Template)]
#[template(path = "chart.html")]
pub(crate) struct Chart {
    title: String,
    x_name: &'static str,
    x_ticks: Vec<(f64, String)>,
    y_ticks: Vec<(f64, String)>,
    lines: Vec<Line>,
    columns: Vec<Column>,
}

struct Line {
    name: String,
    points: Vec<(f64, f64)>,
}

struct Column {
    left: f64,
    width: f64,
    height: f64,
    tooltip: String,
}

/// Named points, in the order in which they are joined.
pub(crate) struct Series {
    name: String,
    points: Vec<(f64, f64)>,
}

impl Series {
    /// Leaves out points that are not finite.
    pub(crate) fn new(name: impl Into<String>, points: impl Iterator<Item = (f64, f64)>) -> Self {
        let points = points.filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        Self { name: name.into(), points }
    }

    pub(crate) fn points(&self) -> &[(f64, f64)] {
        &self.points
    }
}

impl Chart {
    /// One line for each series, and a legend of those that have names.
    pub(crate) fn lines(
        title: impl Into<String>,
        x_name: &'static str,
        [x_axis, y_axis]: [&Axis; 2],
        series: Vec<Series>,
    ) -> Self {
        let lines = series.into_iter().map(|Series { name, points }| {
            let stride = points.len().div_ceil(MAX_POINTS).max(1);
            let last = if stride > 1 { points.last() } else { None };
            let kept = points.iter().step_by(stride).chain(last);
            let place = |&(x, y): &(f64, f64)| {
                (x_axis.fraction(x) * WIDTH, (1.0 - y_axis.fraction(y)) * HEIGHT)
            };
            Line { name, points: kept.map(place).collect() }
        });
        Self {
            title: title.into(),
            x_name,
            x_ticks: x_axis.ticks(),
            y_ticks: y_axis.ticks(),
            lines: lines.collect(),
            columns: Vec::new(),
        }
    }

    /// A histogram of `counts`, where `edge` names the lower edge of each bin.
    pub(crate) fn histogram(
        title: &str,
        x_name: &'static str,
        counts: &[usize],
        edge: impl Fn(usize) -> String,
    ) -> Self {
        let y_axis = Axis::covering(counts.iter().map(|&count| count as f64), 1.0);
        let bins = counts.len() as f64;
        let columns = counts.iter().enumerate().map(|(bin, &count)| Column {
            left: bin as f64 / bins * WIDTH + 0.5,
            width: WIDTH / bins - 1.0,
            height: y_axis.fraction(count as f64) * HEIGHT,
            tooltip: format!("from {}: {count}", edge(bin)),
        });
        let labelled = (0..=counts.len()).step_by(counts.len().div_ceil(6).max(1));
        Self {
            title: title.into(),
            x_name,
            x_ticks: labelled.map(|bin| (bin as f64 / bins, edge(bin))).collect(),
            y_ticks: y_axis.ticks(),
            lines: Vec::new(),
            columns: columns.collect(),
        }
    }
}
