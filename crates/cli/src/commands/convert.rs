//! `gridsight convert`.

use std::io::Write;
use std::path::PathBuf;

use gridsight::data::{Dataset, Format};

use crate::data_args::{DataArgs, announce};
use crate::{output, progress};

/// Copy a dataset into another format, saying what that format cannot hold
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// The format to write
    #[arg(long, value_name = "voc|coco|yolo", value_parser = writable_format)]
    to: Format,
    /// A new or empty folder, outside the dataset
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let dataset = Dataset::inspect(&args.data.data, &args.data.options())?;
    dataset.require_readable_labels()?;
    announce(&dataset);
    let images = dataset.samples().count();
    let bar = progress::bar("writing", Some(images as u64));
    let notes = dataset.write(args.to, &args.out, || bar.inc(1))?;
    drop(bar);
    for note in notes {
        progress::note(format_args!("note: {note}"));
    }
    let images = progress::counted(images, "image");
    writeln!(output::stdout(), "wrote {images} as {} to {}", args.to, args.out.display())?;
    Ok(())
}

fn writable_format(name: &str) -> Result<Format, &'static str> {
    name.parse()
        .ok()
        .filter(|format: &Format| format.is_writable())
        .ok_or("expected voc, coco or yolo")
}
