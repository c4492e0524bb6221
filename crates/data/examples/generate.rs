//! Writes a generated dataset: `cargo run --example generate -- FOLDER [PICTURES [SIZE [CLASSES]]]`.

use std::error::Error;
use std::path::Path;

use gridsight_data::synthetic::{Settings, generate};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let folder = args.first().ok_or("usage: generate FOLDER [PICTURES [SIZE [CLASSES]]]")?;
    let argument = |at: usize, default| args.get(at).map_or(default, String::as_str);
    let pictures: usize = argument(1, "1000").parse()?;
    let settings = Settings {
        train: pictures - pictures / 10 * 2,
        val: pictures / 10,
        test: pictures / 10,
        classes: argument(3, "4").parse()?,
        ..Settings::sized(argument(2, "256x192").parse()?)
    };
    generate(Path::new(folder), &settings)?;
    println!("{pictures} pictures of {} in {folder}", settings.class_names().join(", "));
    Ok(())
}
