//! A table of boxes with a header, as spreadsheets and scripts save it.

mod header;
mod numbers;

use csv::StringRecord;
use foldhash::HashMap;
use gridsight_geometry::{ImageSize, Xywh};

use self::header::{Columns, find_header};
use self::numbers::Decimals;
use crate::layout::words::split_name;
use crate::problem::{Fault, MOST_FAULTS};
use crate::reading::labels::{Labels, Object, PictureLabels, stated_size};
use crate::reading::reader::{Method, Reader};
use crate::reading::shapes::rotated;
use crate::text::is_set;
use crate::wording::quoted;

pub(crate) const READER: Reader = Reader {
    name: "CSV",
    extensions: &["csv", "tsv", "txt"],
    sniff: |_, start| find_header(&start.replace('\r', "\n")).is_some(),
    method: Method::Listing { parse },
};

/// The class of every box in a table that has no column for it.
const ONLY_CLASS: &str = "object";

fn parse(bytes: &[u8]) -> Result<Labels, Fault> {
    let text = crate::text::decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
    let header = find_header(&text).ok_or("it has no header of a table of boxes")?;
    let columns = Columns::of(&header.names).map_err(|message| Fault::at(header.line, message))?;
    let numbers = header
        .rows()
        .flat_map(|(_, row)| columns.box_values.map(|at| row.get(at).unwrap_or("").to_owned()));
    let mut table = Table {
        decimals: Decimals::of(numbers, header.separator),
        width: header.names.len(),
        columns,
        places: HashMap::default(),
        labels: Labels::default(),
    };
    for (line, row) in header.rows() {
        // Tables that were appended to each other repeat the header.
        if row.iter().all(str::is_empty) || row == header.names {
            continue;
        }
        if let Err(message) = table.add(&row, line) {
            table.labels.faults.push(Fault::at(line, message));
        }
        if table.labels.faults.len() == MOST_FAULTS {
            break;
        }
    }
    Ok(table.labels)
}

struct Table {
    columns: Columns,
    /// How many columns the header has.
    width: usize,
    decimals: Decimals,
    /// Where each picture is in `labels`, by its name and split.
    places: HashMap<(String, Option<&'static str>), usize>,
    labels: Labels,
}

impl Table {
    fn add(&mut self, row: &StringRecord, line: u32) -> Result<(), String> {
        if row.iter().skip(self.width).any(|cell| !cell.is_empty()) {
            return Err(format!("the row has {} cells, and the header {}", row.len(), self.width));
        }
        let name = cell(row, self.columns.picture).ok_or("the row names no picture")?;
        let split = cell(row, self.columns.split).map(named_split).transpose()?;
        let bounds = self.bounds(row)?;
        let size = self.picture_size(row, bounds)?;
        let object = self.object(row, bounds, line)?;

        let picture = self.picture(name, split, line);
        if let (Some(earlier), Some(size)) = (picture.size, size)
            && earlier != size
        {
            return Err(format!("{name} is {size} here, and {earlier} in an earlier row"));
        }
        picture.size = picture.size.or(size);
        picture.objects.extend(object);
        Ok(())
    }

    /// The box before any rotation; `None` if all its cells are empty.
    fn bounds(&self, row: &StringRecord) -> Result<Option<Xywh>, String> {
        let [a, b, c, d] = self.columns.box_values.map(|column| self.number(row, column));
        match [a?, b?, c?, d?] {
            [Some(a), Some(b), Some(c), Some(d)] => Ok(Some((self.columns.to_box)([a, b, c, d]))),
            [None, None, None, None] => Ok(None),
            _ => Err("one of the box's four cells is empty".into()),
        }
    }

    fn picture_size(
        &self,
        row: &StringRecord,
        bounds: Option<Xywh>,
    ) -> Result<Option<ImageSize>, String> {
        let width = self.number(row, self.columns.picture_width)?;
        let height = self.number(row, self.columns.picture_height)?;
        match (stated_size(width, height), bounds) {
            (Some(size), Some(bounds)) if is_size_of(bounds, size) => Ok(None),
            (size, _) => Ok(size),
        }
    }

    /// `None` for the row of a background picture.
    fn object(
        &self,
        row: &StringRecord,
        bounds: Option<Xywh>,
        line: u32,
    ) -> Result<Option<Object>, String> {
        let class = cell(row, self.columns.class).unwrap_or("");
        let Some(bounds) = bounds else {
            let message = "the row has a class and no box; for a background, leave both empty";
            return if class.is_empty() { Ok(None) } else { Err(message.into()) };
        };
        if self.number(row, self.columns.angle)?.is_some_and(|angle| angle != 0.0) {
            let message =
                "an angle may be in degrees or radians; if in degrees, call its column rotation";
            return Err(message.into());
        }
        let degrees = self.number(row, self.columns.rotation)?.unwrap_or(0.0);
        let class = if self.columns.class.is_some() { class } else { ONLY_CLASS };
        let object = Object::new(class, rotated(bounds, degrees), Some(line))
            .map_err(|fault| fault.message)?;
        let difficult = cell(row, self.columns.difficult).is_some_and(is_set);
        Ok(Some(Object { difficult, ..object }))
    }

    /// The labels of the picture called `name`, which start at `line` if there are none yet.
    fn picture(
        &mut self,
        name: &str,
        split: Option<&'static str>,
        line: u32,
    ) -> &mut PictureLabels {
        let pictures = &mut self.labels.pictures;
        let place = *self.places.entry((name.into(), split)).or_insert(pictures.len());
        if place == pictures.len() {
            let name = name.into();
            pictures.push(PictureLabels { name, split, line: Some(line), ..Default::default() });
        }
        &mut pictures[place]
    }

    fn number(
        &self,
        row: &StringRecord,
        column: impl Into<Option<usize>>,
    ) -> Result<Option<f64>, String> {
        cell(row, column).map(|text| self.decimals.read(text)).transpose()
    }
}

/// `None` if the cell is empty, or the table has no such column.
fn cell(row: &StringRecord, column: impl Into<Option<usize>>) -> Option<&str> {
    row.get(column.into()?).filter(|cell| !cell.is_empty())
}

fn named_split(name: &str) -> Result<&'static str, String> {
    split_name(name).ok_or_else(|| format!("the split is {}, not train, val or test", quoted(name)))
}

/// Beside a box's corners, columns called width and height may be the box's and not the picture's.
fn is_size_of(bounds: Xywh, size: ImageSize) -> bool {
    let is_about = |side: f64, stated: u32| (side.abs() - f64::from(stated)).abs() <= 1.0;
    is_about(bounds.width, size.width) && is_about(bounds.height, size.height)
}
