//! Finding a table's header, and what its columns mean.

use csv::StringRecord;
use gridsight_geometry::Xywh;

use crate::reading::shapes::{from_center, from_corners};

/// How many lines of titles may come before the header.
const MOST_TITLE_LINES: usize = 30;

// Column names in lower case and without punctuation. Of two in one table, the earlier wins.
const PICTURE: &[&str] = &[
    "imagepath",
    "filepath",
    "imgpath",
    "filename",
    "imagefilename",
    "imagefile",
    "imagename",
    "imgname",
    "fname",
    "file",
    "image",
    "img",
    "picture",
    "path",
    "imageid",
    "imgid",
    "frame",
];
const CLASS: &[&str] = &[
    "classname",
    "labelname",
    "categoryname",
    "class",
    "label",
    "category",
    "name",
    "object",
    "labels",
    "classid",
    "labelid",
    "categoryid",
];
const LEFT: &[&str] = &["xmin", "minx", "x1", "left", "xtl", "bboxx", "bboxleft"];
const TOP: &[&str] = &["ymin", "miny", "y1", "top", "ytl", "bboxy", "bboxtop"];
const RIGHT: &[&str] = &["xmax", "maxx", "x2", "right", "xbr"];
const BOTTOM: &[&str] = &["ymax", "maxy", "y2", "bottom", "ybr"];
const CENTER_X: &[&str] = &["cx", "xc", "xcenter", "centerx", "xcentre", "centrex"];
const CENTER_Y: &[&str] = &["cy", "yc", "ycenter", "centery", "ycentre", "centrey"];
const BOX_WIDTH: &[&str] = &["bboxwidth", "boxwidth", "bboxw", "w", "width"];
const BOX_HEIGHT: &[&str] = &["bboxheight", "boxheight", "bboxh", "h", "height"];
const PICTURE_WIDTH: &[&str] = &["imagewidth", "imgwidth", "imgw", "width"];
const PICTURE_HEIGHT: &[&str] = &["imageheight", "imgheight", "imgh", "height"];

type ToBox = fn([f64; 4]) -> Xywh;

/// The columns that can give a box, and how. The first that a table has wins.
const BOX_COLUMNS: [([&[&str]; 4], ToBox); 3] = [
    ([LEFT, TOP, RIGHT, BOTTOM], from_corners),
    ([LEFT, TOP, BOX_WIDTH, BOX_HEIGHT], Xywh::from),
    ([CENTER_X, CENTER_Y, BOX_WIDTH, BOX_HEIGHT], from_center),
];

const NO_BOX: &str = "the header needs xmin, ymin, xmax and ymax; or left and top, or cx and cy, \
                      with width and height";
const CORNER_OR_CENTER: &str =
    "x and y may be a box's corner or its centre; call them left and top, or cx and cy";
const CORNERS_IN_DOUBT: &str =
    "columns such as x0 or x3 leave the corners in doubt; give xmin, ymin, xmax and ymax";

/// A table's header, and the text below it.
pub(super) struct Header<'a> {
    pub(super) names: StringRecord,
    pub(super) line: u32,
    pub(super) separator: u8,
    body: &'a str,
}

/// The first line of `text` that has a column for a picture and one for a box's position.
pub(super) fn find_header(text: &str) -> Option<Header<'_>> {
    let mut end = 0;
    for (line, row) in (1..).zip(text.split_inclusive('\n')).take(MOST_TITLE_LINES) {
        end += row.len();
        for separator in
            [b',', b';', b'\t', b'|'].into_iter().filter(|it| row.as_bytes().contains(it))
        {
            let Some((_, names)) = rows(row, separator, line).next() else { continue };
            let has = |wanted: &[&str]| names.iter().any(|name| wanted.contains(&&*plain(name)));
            let has_picture = has(PICTURE) || (has(&["name"]) && has(&["class", "label"]));
            if has_picture && (has(LEFT) || has(CENTER_X) || has(&["x"])) {
                return Some(Header { names, line, separator, body: &text[end..] });
            }
        }
    }
    None
}

impl Header<'_> {
    /// The rows below the header, each with its line.
    pub(super) fn rows(&self) -> impl Iterator<Item = (u32, StringRecord)> {
        rows(self.body, self.separator, self.line + 1)
    }
}

fn rows(text: &str, separator: u8, first_line: u32) -> impl Iterator<Item = (u32, StringRecord)> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    // Text in memory, in rows of any length, cannot fail to be read.
    builder.from_reader(text.as_bytes()).into_records().flatten().map(move |row| {
        let byte = row.position().map_or(0, |at| at.byte() as usize);
        let line = row.position().map_or(1, |at| at.line() as u32);
        // A row's position is that of any blank lines before it.
        let blank_lines = text.as_bytes()[byte..].iter().take_while(|&&it| it == b'\n').count();
        (first_line + line - 1 + blank_lines as u32, row)
    })
}

/// `X Min (px)` is `xmin`.
fn plain(name: &str) -> String {
    let name = name.split(['(', '[']).next().unwrap_or(name);
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Which column holds what.
pub(super) struct Columns {
    pub(super) picture: usize,
    /// `None` in a table of one class, which has nothing but pictures and boxes.
    pub(super) class: Option<usize>,
    /// The four values that `to_box` takes.
    pub(super) box_values: [usize; 4],
    pub(super) to_box: ToBox,
    pub(super) picture_width: Option<usize>,
    pub(super) picture_height: Option<usize>,
    pub(super) split: Option<usize>,
    pub(super) difficult: Option<usize>,
    /// In degrees.
    pub(super) rotation: Option<usize>,
    /// In units that are not known.
    pub(super) angle: Option<usize>,
}

impl Columns {
    pub(super) fn of(header: &StringRecord) -> Result<Self, String> {
        let names: Vec<_> = header.iter().map(plain).collect();
        let find =
            |wanted: &[&str]| wanted.iter().find_map(|it| names.iter().position(|name| name == it));
        if find(&["x3", "x0"]).is_some() {
            return Err(CORNERS_IN_DOUBT.into());
        }
        let find_four = |[a, b, c, d]: [&[&str]; 4]| Some([find(a)?, find(b)?, find(c)?, find(d)?]);
        let found = BOX_COLUMNS.iter().find_map(|&(four, to_box)| Some((find_four(four)?, to_box)));
        let Some((box_values, to_box)) = found else {
            let has_bare_position = find_four([&["x"], &["y"], BOX_WIDTH, BOX_HEIGHT]).is_some();
            return Err(if has_bare_position { CORNER_OR_CENTER } else { NO_BOX }.into());
        };
        let picture =
            find(PICTURE).or(find(&["name"])).ok_or("the header has no column called filename")?;
        let class = find(CLASS).filter(|class| *class != picture);
        for column in box_values.into_iter().chain([picture]).chain(class) {
            if names.iter().filter(|name| **name == names[column]).count() > 1 {
                return Err(format!("two columns are called {}", &header[column]));
            }
        }
        let find_unused = |wanted| find(wanted).filter(|column| !box_values.contains(column));
        let picture_width = find_unused(PICTURE_WIDTH);
        let picture_height = find_unused(PICTURE_HEIGHT);
        // Any other column might be the class.
        let known = box_values.len()
            + [Some(picture), picture_width, picture_height].iter().flatten().count();
        if class.is_none() && names.iter().filter(|name| !name.is_empty()).count() > known {
            return Err("the header has no column called class or label".into());
        }
        Ok(Self {
            picture,
            class,
            box_values,
            to_box,
            picture_width,
            picture_height,
            split: find(&["split", "subset"]),
            difficult: find(&["difficult"]),
            rotation: find(&["rotation"]),
            angle: find(&["angle", "theta"]),
        })
    }
}
