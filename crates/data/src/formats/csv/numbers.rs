//! Numbers as spreadsheets write them, with a point or a comma before the decimals.

use crate::text::finite;
use crate::wording::quoted;

/// Spaces and apostrophes only ever group thousands.
const GROUPING: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

/// Which marks a table is known to put before decimals.
pub(super) struct Decimals {
    point: bool,
    comma: bool,
}

impl Decimals {
    /// Goes by those of `cells` that can be read in only one way. Where commas separate the cells,
    /// points are for decimals unless the cells show otherwise.
    pub(super) fn of(cells: impl Iterator<Item = String>, separator: u8) -> Self {
        let mut known = Self { point: false, comma: false };
        for cell in cells.filter(|cell| !may_be_grouped(cell)) {
            match cell.rmatches(['.', ',']).next() {
                Some(".") => known.point = true,
                Some(_) => known.comma = true,
                None => {}
            }
        }
        known.point |= separator == b',' && !known.comma;
        known
    }

    pub(super) fn read(&self, cell: &str) -> Result<f64, String> {
        let text = cell.replace(GROUPING, "").replace('\u{2212}', "-");
        let last_mark = text.rmatches(['.', ',']).next();
        let has_decimal_comma = if !may_be_grouped(&text) {
            last_mark == Some(",")
        } else if self.point != self.comma {
            self.comma
        } else {
            let cell = quoted(cell);
            return Err(format!(
                "{cell} may have decimals or thousands; save numbers without separators of \
                 thousands, and with points"
            ));
        };
        let (decimal, grouping) = if has_decimal_comma { (',', '.') } else { ('.', ',') };
        let whole = text.split(decimal).next().unwrap_or_default();
        let is_well_grouped = whole.split(grouping).skip(1).all(|group| group.len() == 3);
        let number = finite(&text.replace(grouping, "").replace(decimal, "."));
        match number {
            Some(number) if is_well_grouped => Ok(number),
            _ => Err(format!("{} is not a number", quoted(cell))),
        }
    }
}

/// Whether `cell` is like `1,234` or `12.500`, whose one mark may separate thousands.
fn may_be_grouped(cell: &str) -> bool {
    let Some((whole, rest)) = cell.trim_start_matches('-').split_once(['.', ',']) else {
        return false;
    };
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    // No picture has 100,000 pixels a side.
    (1..=2).contains(&whole.len())
        && !whole.starts_with('0')
        && rest.len() == 3
        && is_digits(whole)
        && is_digits(rest)
}
