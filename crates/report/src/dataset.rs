//! The page that describes a dataset.

use gridsight_geometry::Size;

use crate::chart::Chart;
use crate::exhibit::{Exhibit, MAX_PICTURES, Plate};
use crate::page::{Page, Section, class_name, grouped};
use crate::table::{Cell, MAX_CLASSES, Table};

const MAX_PROBLEMS: usize = 500;

/// A dataset's counts, box sizes, problems and sample pictures.
#[derive(Debug, Clone, Default)]
pub struct DatasetPage {
    /// The dataset's name or path.
    pub title: String,
    /// Class names, by id.
    pub classes: Vec<String>,
    /// Counts for each split.
    pub splits: Vec<SplitCounts>,
    /// The size of every box, in pixels.
    pub box_sizes: Vec<Size>,
    /// The number of boxes in every image.
    pub boxes_by_image: Vec<usize>,
    /// Remarks on how the dataset was read.
    pub notes: Vec<String>,
    /// What is wrong with it. The first 500 are listed.
    pub problems: Vec<Problem>,
    /// Pictures with their labels. The first 24 are shown.
    pub samples: Vec<Exhibit>,
}

/// The size of one split.
#[derive(Debug, Clone, Default)]
pub struct SplitCounts {
    /// Such as `train`.
    pub name: String,
    /// All of its images.
    pub images: usize,
    /// Those with no box.
    pub backgrounds: usize,
    /// Its boxes, by class id.
    pub boxes_by_class: Vec<usize>,
}

/// Something wrong in a dataset.
#[derive(Debug, Clone, Default)]
pub struct Problem {
    /// The file, and the line if there is one.
    pub place: String,
    /// What is wrong there.
    pub message: String,
}

impl DatasetPage {
    /// The whole page.
    pub fn to_html(&self) -> String {
        let total = |count: fn(&SplitCounts) -> usize| self.splits.iter().map(count).sum();
        let tiles = [
            ("Images", total(|split| split.images)),
            ("Boxes", total(|split| split.boxes_by_class.iter().sum())),
            ("Classes", self.classes.len()),
            ("Images with no box", total(|split| split.backgrounds)),
            ("Problems", self.problems.len()),
        ];
        let samples = self.samples.iter().take(MAX_PICTURES);
        let page = Page {
            kind: "Dataset",
            title: &self.title,
            tiles: tiles.map(|(name, count)| (name.into(), grouped(count))).into(),
            notes: &self.notes,
            sections: vec![
                Section::new("Splits", [self.split_table()]),
                Section::new("Boxes by class", [self.class_table()]),
                Section::new("Sizes", self.size_charts()),
                Section::new("Problems", self.problem_table()),
                Section::new("Samples", samples.map(|sample| Plate::of(sample, &self.classes))),
            ],
            ..Page::default()
        };
        page.to_string()
    }

    fn split_table(&self) -> Table {
        let most = self.splits.iter().map(|split| split.images).fold(1, usize::max);
        let rows = self.splits.iter().map(|split| {
            vec![
                Cell::Text(split.name.clone()),
                Cell::Bar(grouped(split.images), split.images as f64 / most as f64),
                Cell::Number(grouped(split.backgrounds)),
                Cell::Number(grouped(split.boxes_by_class.iter().sum())),
            ]
        });
        Table::new(["Split", "Images", "With no box", "Boxes"], rows, usize::MAX)
    }

    fn class_table(&self) -> Table {
        let by_split = |class_id: usize| {
            self.splits.iter().map(move |s| s.boxes_by_class.get(class_id).copied().unwrap_or(0))
        };
        let totals: Vec<usize> = (0..self.classes.len()).map(|id| by_split(id).sum()).collect();
        let most = totals.iter().copied().fold(1, usize::max);
        let rows = totals.iter().enumerate().map(|(class_id, &total)| {
            let name = Cell::Text(class_name(&self.classes, class_id));
            let counts = by_split(class_id).map(|count| Cell::Number(grouped(count)));
            let bar = Cell::Bar(grouped(total), total as f64 / most as f64);
            [name, bar].into_iter().chain(counts).collect()
        });
        let split_names = self.splits.iter().map(|split| split.name.as_str());
        Table::new(["Class", "Boxes"].into_iter().chain(split_names), rows, MAX_CLASSES)
    }

    fn size_charts(&self) -> Vec<Chart> {
        let mut charts = Vec::new();
        if !self.box_sizes.is_empty() {
            // Both are in half octaves: sides from 2 to 2,048 pixels, and shapes from 1:8 to 8:1.
            let sides = self.box_sizes.iter().map(|size| size.area().log2() - 2.0);
            let side = |bin| format!("{:.0}", (1.0 + bin as f32 / 2.0).exp2());
            let x_name = "square root of the area, in pixels";
            charts.push(Chart::histogram("Boxes by size", x_name, &tally(sides, 20), side));

            let ratios = self.box_sizes.iter().map(|size| size.width / size.height);
            let ratios = tally(ratios.map(|ratio| 2.0 * ratio.log2() + 6.0), 12);
            let ratio = |bin| match bin as f32 / 2.0 - 3.0 {
                octaves @ ..0.0 => format!("1:{}", ((-octaves).exp2() * 10.0).round() / 10.0),
                octaves => format!("{}:1", (octaves.exp2() * 10.0).round() / 10.0),
            };
            charts.push(Chart::histogram("Boxes by shape", "width : height", &ratios, ratio));
        }
        if let Some(&most) = self.boxes_by_image.iter().max() {
            let width = most / 30 + 1;
            let bins = self.boxes_by_image.iter().map(|count| (count / width) as f32);
            let counts = tally(bins, most / width + 1);
            let edge = |bin| grouped(bin * width);
            charts.push(Chart::histogram("Images by box count", "boxes", &counts, edge));
        }
        charts
    }

    fn problem_table(&self) -> Option<Table> {
        let rows = self.problems.iter().map(|Problem { place, message }| {
            vec![Cell::Text(place.clone()), Cell::Text(message.clone())]
        });
        (!self.problems.is_empty()).then(|| Table::new(["Where", "Problem"], rows, MAX_PROBLEMS))
    }
}

/// Counts `places` into bins one wide. Those past either end join the bin at that end.
fn tally(places: impl Iterator<Item = f32>, bins: usize) -> Vec<usize> {
    let mut counts = vec![0; bins];
    for place in places {
        counts[(place as usize).min(bins - 1)] += 1;
    }
    counts
}
