//! `gridsight generate`: a dataset to try things on.

use std::io::Write;
use std::path::PathBuf;

use gridsight::data::synthetic::{self, Settings};
use gridsight::geometry::ImageSize;

use crate::output;

/// Generate a labelled dataset of shapes on cluttered backgrounds
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A new or empty folder for the dataset, which is in YOLO's layout
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Pictures to train on
    #[arg(long, value_name = "N", default_value_t = Settings::default().train)]
    train: usize,
    /// Pictures to validate on
    #[arg(long, value_name = "N", default_value_t = Settings::default().val)]
    val: usize,
    /// Pictures to test on
    #[arg(long, value_name = "N", default_value_t = Settings::default().test)]
    test: usize,
    /// The size of the pictures
    #[arg(long, value_name = "N|WxH", default_value_t = Settings::default().size)]
    size: ImageSize,
    /// Kinds of object, up to 84
    #[arg(long, value_name = "N", default_value_t = Settings::default().classes)]
    classes: usize,
    /// The longer side of an object in pixels [default: in proportion to the picture]
    #[arg(long, num_args = 2, value_names = ["LEAST", "MOST"], action = clap::ArgAction::Set)]
    object_size: Option<Vec<f32>>,
    /// Objects in a picture [default: 2 6]
    #[arg(long, num_args = 2, value_names = ["LEAST", "MOST"], action = clap::ArgAction::Set)]
    objects: Option<Vec<usize>>,
    /// The share of pictures with no object
    #[arg(long, value_name = "SHARE", default_value_t = Settings::default().background_share)]
    background: f64,
    /// Another seed gives other pictures
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let Args { train, val, test, size, classes, seed, background: background_share, .. } = args;
    let usual = Settings::sized(size);
    let object_size = args.object_size.map_or(usual.object_size, |ends| ends[0]..=ends[1]);
    let objects = args.objects.map_or(usual.objects, |ends| ends[0]..=ends[1]);
    let settings =
        Settings { train, val, test, size, classes, object_size, objects, background_share, seed };
    synthetic::generate(&args.folder, &settings)?;
    let count = train + val + test;
    let folder = args.folder.display();
    Ok(writeln!(output::stdout(), "Generated {count} labelled pictures in {folder}")?)
}
