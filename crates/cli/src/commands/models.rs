//! `gridsight models`.

use std::io::{self, Write};

use gridsight::Pretrained;
use serde_json::{Value, json};

use crate::output;
use crate::progress::printable;

/// List the pretrained models that can be given by name
///
/// A model is downloaded from its makers on first use, and checked. A file of their name for it in
/// the folder GRIDSIGHT_MODELS is used instead.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the list as JSON, with each model's address, digest and local path
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let mut out = output::stdout();
    if args.json {
        writeln!(out, "{}", Pretrained::ALL.iter().map(to_json).collect::<Value>())?;
    } else {
        write_table(&mut out)?;
    }
    Ok(())
}

fn to_json(model: &Pretrained) -> Value {
    json!({
        "name": model.name,
        "licence": model.licence,
        "trained_on": model.trained_on,
        "AP": model.ap,
        "input": model.input,
        "url": model.url,
        "bytes": model.bytes,
        "sha256": model.sha256,
        "path": model.local_path().map(|path| path.display().to_string()),
    })
}

fn write_table(out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "name        classes  input     AP     size  licence     file")?;
    for model in Pretrained::ALL {
        let Pretrained { name, trained_on, input, ap, licence, .. } = model;
        let megabytes = model.bytes as f64 / 1e6;
        let file = match model.local_path() {
            Some(path) => printable(&path.to_string_lossy()),
            None => "downloaded on first use".into(),
        };
        writeln!(
            out,
            "{name:<12}{trained_on:<9}{input:>5}  {ap:.3}  {megabytes:>4.1} MB  {licence:<12}{file}"
        )?;
    }
    writeln!(out, "\nAP is as the makers report it. Try: gridsight detect yolox-nano photo.jpg")
}
