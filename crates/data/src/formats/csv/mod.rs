//! A table of boxes with a header, as spreadsheets and scripts save it.

mod header;
mod numbers;

use foldhash::HashMap;
use gridsight_geometry::{ImageSize, Xywh};

use self::header::{Columns, find_header};
use self::numbers::Decimals;
use crate::layout::words::split_name;
use crate::problem::Fault;
use crate::reading::labels::{Labels, Object, PictureLabels, stated_size};
use crate::reading::reader::{Method, Reader};
use crate::reading::shapes::rotated;
use crate::wording::quoted;

pub(crate) const READER: Reader = Reader {
    name: "CSV",
    extensions: &["csv", "tsv", "txt"],
    sniff: |_, start| find_header(&start.replace('\r', "\n")).is_some(),
    method: Method::Listing { parse },
};

/// A table that is wrong throughout need not be quoted row by row.
const MOST_FAULTS: usize = 100;

fn parse(bytes: &[u8]) -> Result<Labels, Fault> {
    let text = crate::text::decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
    let header =
        find_header(&text).ok_or_else(|| "it has no header of a table of boxes".to_owned())?;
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
    fn add(&mut self, row: &csv::StringRecord, line: u32) -> Result<(), String> {
        if row.iter().skip(self.width).any(|cell| !cell.is_empty()) {
            return Err(format!("the row has {} cells, and the header {}", row.len(), self.width));
        }
        let cell = |column: Option<usize>| row.get(column?).filter(|cell| !cell.is_empty());
        let number = |column| cell(column).map(|text| self.decimals.read(text)).transpose();
        let name = cell(Some(self.columns.picture)).ok_or("the row names no picture")?;
        let split = cell(self.columns.split).map(|name| {
            split_name(name)
                .ok_or_else(|| format!("the split is {}, not train, val or test", quoted(name)))
        });
        let split = split.transpose()?;
        let mut size =
            stated_size(number(self.columns.picture_width)?, number(self.columns.picture_height)?);

        let object = match self.columns.box_values.map(|column| number(Some(column))) {
            // A background picture has a row with no box.
            [Ok(None), Ok(None), Ok(None), Ok(None)] => match cell(Some(self.columns.class)) {
                Some(_) => {
                    return Err(
                        "the row has a class and no box; for a background, leave both empty".into(),
                    );
                }
                None => None,
            },
            [a, b, c, d] => {
                let missing = "one of the box's four cells is empty";
                let values = [
                    a?.ok_or(missing)?,
                    b?.ok_or(missing)?,
                    c?.ok_or(missing)?,
                    d?.ok_or(missing)?,
                ];
                let bounds = (self.columns.to_box)(values);
                size = size.filter(|size| !is_size_of(bounds, *size));
                if number(self.columns.angle)?.is_some_and(|angle| angle != 0.0) {
                    return Err("an angle may be in degrees or radians; if in degrees, call its column rotation".into());
                }
                let bounds = rotated(bounds, number(self.columns.rotation)?.unwrap_or(0.0));
                let class = cell(Some(self.columns.class)).unwrap_or("");
                let object =
                    Object::new(class, bounds, Some(line)).map_err(|fault| fault.message)?;
                let is_set = |flag: &str| flag == "1" || flag.eq_ignore_ascii_case("true");
                Some(Object {
                    difficult: cell(self.columns.difficult).is_some_and(is_set),
                    ..object
                })
            }
        };

        let pictures = &mut self.labels.pictures;
        let place = *self.places.entry((name.into(), split)).or_insert(pictures.len());
        if place == pictures.len() {
            pictures.push(PictureLabels {
                name: name.into(),
                split,
                line: Some(line),
                ..PictureLabels::default()
            });
        }
        let picture = &mut pictures[place];
        if let Some((earlier, size)) = picture.size.zip(size).filter(|(a, b)| a != b) {
            return Err(format!("{name} is {size} here, and {earlier} in an earlier row"));
        }
        picture.size = picture.size.or(size);
        picture.objects.extend(object);
        Ok(())
    }
}

/// Beside a box's corners, columns called width and height may be the box's and not the picture's.
fn is_size_of(bounds: Xywh, size: ImageSize) -> bool {
    let is_about = |side: f64, stated: u32| (side.abs() - f64::from(stated)).abs() <= 1.0;
    is_about(bounds.width, size.width) && is_about(bounds.height, size.height)
}
