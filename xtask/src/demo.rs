//! `cargo xtask demo`: the program's main job, as the commands that a user would type.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::workspace::{Workspace, path_from_env};
use crate::{data, folders, process, program};

/// How many test pictures get their detections drawn.
const DRAWN: usize = 12;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to train on
    #[arg(default_value = "shapes")]
    dataset: Dataset,
    /// How long to train [default: 75s for shapes, 300s for bccd]
    #[arg(long)]
    time: Option<String>,
    #[command(flatten)]
    source: data::Source,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Dataset {
    /// Generated shapes, learnt from scratch; nothing is downloaded
    Shapes,
    /// Photos of blood cells, learnt from a pretrained model; both are downloaded
    Bccd,
}

/// What differs between the datasets.
struct Plan {
    dataset: PathBuf,
    /// Its test pictures.
    pictures: Vec<PathBuf>,
    /// For `train`.
    flags: &'static [&'static str],
    time: &'static str,
}

pub(crate) fn run(workspace: &Workspace, args: &Args) -> Result<()> {
    // The download comes before the long build, so that a missing network shows at once.
    let bccd = match args.dataset {
        Dataset::Shapes => None,
        Dataset::Bccd => Some(bccd(workspace, &args.source)?),
    };
    let program = program::build(workspace, &program::Args::default())?;
    let run = fresh_folder(&workspace.root.join("runs"))?;
    let plan = match bccd {
        Some(dataset) => Plan {
            pictures: voc_test_pictures(&dataset)?,
            dataset: near(&dataset),
            flags: &[],
            time: "300s",
        },
        None => {
            let dataset = near(&run.join("shapes"));
            show_and_run(Command::new(&program).arg("generate").arg(&dataset))?;
            let pictures = folders::entries(&dataset.join("images/test"));
            Plan { dataset, pictures, flags: &["--model", "nano"], time: "75s" }
        }
    };
    let out = near(&run.join("model"));
    let model = out.join("best.safetensors");
    let drawn = near(&run.join("detections"));

    let mut train = Command::new(&program);
    train.arg("train").arg(&plan.dataset).args(plan.flags);
    train.args(["--time", args.time.as_deref().unwrap_or(plan.time), "--out"]).arg(&out);
    show_and_run(&mut train)?;

    let mut detect = Command::new(&program);
    detect.args(["detect", "--draw"]).arg(&drawn).arg(&model);
    show_and_run(detect.args(plan.pictures.iter().take(DRAWN).map(|path| near(path))))?;

    let mut eval = Command::new(&program);
    show_and_run(eval.arg("eval").arg(&model).arg(&plan.dataset).args(["--split", "test"]))?;

    println!("\nThose scores are on test pictures, which training never saw.");
    println!("Drawn detections  {}", drawn.display());
    println!("Training report   {}", out.join("report.html").display());
    println!("Model             {}", model.display());
    println!("Program           {}", near(&program).display());
    Ok(())
}

/// Prints the start of a command as a user would type it, and runs it.
fn show_and_run(command: &mut Command) -> Result<()> {
    let shown: Vec<_> = command.get_args().take(8).map(|word| word.to_string_lossy()).collect();
    let more = if command.get_args().len() > shown.len() { " ..." } else { "" };
    process::announce(format!("gridsight {}{more}", shown.join(" ")));
    process::run(command)
}

fn bccd(workspace: &Workspace, source: &data::Source) -> Result<PathBuf> {
    let reference = path_from_env("GRIDSIGHT_REFERENCE").map(|folder| folder.join("data/bccd"));
    match reference.filter(|folder| folder.is_dir()) {
        Some(folder) => Ok(folder),
        None => source.get(workspace, "bccd"),
    }
}

fn voc_test_pictures(dataset: &Path) -> Result<Vec<PathBuf>> {
    let list = gridsight_files::read_text(&dataset.join("ImageSets/Main/test.txt"), 1 << 20)?;
    Ok(list.split_whitespace().map(|id| dataset.join(format!("JPEGImages/{id}.jpg"))).collect())
}

/// Makes the first of `demo-1`, `demo-2`, ... that does not exist.
fn fresh_folder(runs: &Path) -> Result<PathBuf> {
    let mut names = (1..u32::MAX).map(|number| runs.join(format!("demo-{number}")));
    let folder = names.find(|folder| !folder.exists()).context("runs/ is full")?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok(folder)
}

/// `path` as seen from the current folder, if it lies inside it.
fn near(path: &Path) -> PathBuf {
    let here = env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).into()
}
