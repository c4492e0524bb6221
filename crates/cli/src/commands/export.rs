//! `gridsight export`: a model in another format.

use std::io::Write;
use std::path::{Path, PathBuf};

use gridsight::darknet::Export;
use gridsight::files::Protected;
use gridsight::onnx::{self, Outputs};

use crate::model_args::ModelArgs;
use crate::{Usage, output};

/// Write a model as ONNX, as Darknet's files or as a gridsight model file
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The format [default: the one that --out ends in]
    #[arg(long, required_unless_present = "out")]
    to: Option<Format>,
    /// The file to write; for darknet, its .cfg, .weights and .names [default: beside MODEL]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Leave box decoding out of an ONNX file, whose outputs are then the raw heads
    #[arg(long)]
    raw: bool,
    /// Give an ONNX file the output and metadata that tools made for Ultralytics' files expect
    #[arg(long, conflicts_with = "raw")]
    layout: Option<Layout>,
    /// Replace files that are already there
    #[arg(long)]
    overwrite: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Onnx,
    Darknet,
    Safetensors,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Layout {
    Ultralytics,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "onnx" => Some(Self::Onnx),
            "cfg" | "weights" | "names" => Some(Self::Darknet),
            "safetensors" => Some(Self::Safetensors),
            _ => None,
        }
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Onnx => "onnx",
            Self::Darknet => "cfg",
            Self::Safetensors => "safetensors",
        }
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let usage = |message: &str| Err(Usage(message.into()).into());
    let format = match (args.to, args.out.as_deref().and_then(Format::of)) {
        (Some(to), Some(named)) if to != named => {
            return usage("--out ends in another format than --to names");
        }
        (Some(format), _) | (None, Some(format)) => format,
        (None, None) => return usage("say which format with --to onnx, darknet or safetensors"),
    };
    let outputs = match args.layout {
        Some(Layout::Ultralytics) => Outputs::Ultralytics,
        None if args.raw => Outputs::Raw,
        None => Outputs::Decoded,
    };
    if outputs != Outputs::Decoded && format != Format::Onnx {
        return usage("--raw and --layout go only with --to onnx");
    }
    let beside = args.model.model.with_extension(format.extension());
    let out = match args.out {
        Some(folder)
            if folder.is_dir() || folder.to_string_lossy().ends_with(std::path::is_separator) =>
        {
            folder.join(beside.file_name().unwrap_or_default())
        }
        Some(file) => file,
        None => beside,
    };
    let paths = match format {
        Format::Darknet => Export::paths(&out).into(),
        Format::Onnx | Format::Safetensors => vec![out.clone()],
    };
    let model = args.model.load()?;
    let inputs = Protected::new(args.model.files()?);
    for path in &paths {
        inputs.check(path)?;
    }
    if let Some(taken) = paths.iter().find(|path| path.exists() && !args.overwrite) {
        anyhow::bail!(
            "{} is already there; choose another --out, or pass --overwrite",
            taken.display()
        );
    }
    match format {
        Format::Onnx => onnx::export(&model, &out, outputs)?,
        Format::Darknet => Export::new(&model)?.replace(&out)?,
        Format::Safetensors => {
            model.check_magnitudes()?;
            model.save(&out)?;
        }
    }
    for path in &paths {
        writeln!(output::stdout(), "{}", path.display())?;
    }
    Ok(())
}
