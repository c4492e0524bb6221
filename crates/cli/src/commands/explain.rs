//! `gridsight explain`: why each box of one picture is or is not learnt.

mod network;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure};
use gridsight::data::{Dataset, Sample};
use gridsight::encoding::{Assignment, Explanation, Layout, Level, Predictions};
use gridsight::geometry::{Placement, Truth};
use gridsight::image::{Input, Picture};
use gridsight::model::Spec;
use gridsight::report::Story;

use crate::Usage;
use crate::data_args::DataArgs;
use crate::model_args::fraction;
use crate::progress::{note, printable};
use network::NetworkArgs;

/// How many truths get a close-up, unless some are asked for.
const CLOSE_UPS: usize = 12;

/// Draw which cells and anchors learn each box of a picture, and which boxes are lost
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// One of the dataset's pictures: its path, file name or id
    #[arg(value_name = "IMAGE")]
    image: PathBuf,
    /// The .png or .jpg to write [default: explain-IMAGE.png, numbered if that exists]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Which anchors learn a truth [default: as the model was trained, or as train would]
    #[arg(long, value_name = "RULE")]
    assignment: Option<Rule>,
    /// A trained model's predictions above this IoU with a truth are shown as ignored [default:
    /// likewise]
    #[arg(long, value_name = "IOU", value_parser = fraction)]
    ignore_iou: Option<f32>,
    /// The truths to show close up [default: twelve, the lost ones first]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    truth: Vec<usize>,
    #[command(flatten)]
    network: NetworkArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Rule {
    /// The anchor with the best shape IoU, as in the v2 and v3 recipes
    BestAnchor,
    /// Also all above a shape IoU of 0.213, as in the v4 recipe
    AboveIou,
    /// Also all within a factor of 3, and in neighbouring cells, as train does by default
    Neighbours,
}

impl From<Rule> for Assignment {
    fn from(rule: Rule) -> Self {
        match rule {
            Rule::BestAnchor => Self::BestAnchor,
            Rule::AboveIou => Self::V4,
            Rule::Neighbours => Self::NEIGHBOURS,
        }
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let dataset = args.data.open()?;
    let sample = find(&dataset, &args.image)?;
    let out = destination(args.out, &sample.path, &dataset)?;
    let network = args.network.open(&dataset)?;
    let Spec { input, resize, .. } = network.spec;

    let mut picture = Picture::filled(input, [0; 3]);
    Input::from(sample.path.as_path()).fit(input, resize, picture.bytes_mut())?;
    let placement = Placement::new(sample.size, input, resize);
    let truths: Vec<_> = sample
        .truths()
        .map(|truth| Truth { rect: placement.to_input(truth.rect), ..truth })
        .collect();

    let levels = network.spec.graph.levels(input)?;
    let raw = network.outputs(&picture)?;
    let outputs = levels
        .iter()
        .zip(&raw)
        .map(|(level, raw)| Predictions::new(&level.head, input, raw.view()));
    let outputs = outputs.collect::<Result<Vec<_>, _>>()?;
    let assignment = args.assignment.map_or(network.loss.assignment, Assignment::from);
    let ignore_iou = args.ignore_iou.unwrap_or(network.loss.ignore_iou);
    let (explanation, rule) = explain(&levels, &outputs, &truths, assignment, ignore_iou)?;

    let chosen = close_ups(&explanation, args.truth)?;
    let title = format!("{} on {} at {input}: {rule}", file_name(&sample.path), network.name);
    let classes = dataset.classes.iter().map(|class| printable(class).to_string()).collect();
    let story =
        Story::new(printable(&title).to_string(), levels, classes, explanation, !raw.is_empty());
    story.draw(&picture, &chosen).save(&out)?;
    note(format_args!("wrote {}", out.display()));
    Ok(writeln!(crate::output::stdout(), "{story}")?)
}

/// What training would make of `truths`, and its rule in a few words.
fn explain(
    levels: &[Level],
    outputs: &[Predictions<'_>],
    truths: &[Truth],
    assignment: Assignment,
    ignore_iou: f32,
) -> Result<(Explanation, String), Usage> {
    let rule = match (&levels[0].head.layout, assignment) {
        (Layout::AnchorFree { .. }, Assignment::TaskAligned { top_k }) => {
            let explanation = Explanation::task_aligned(levels, outputs, truths, top_k);
            return Ok((
                explanation,
                "the cells that already predict a truth best learn it".into(),
            ));
        }
        (Layout::AnchorFree { .. }, _)
        | (Layout::Anchored { .. }, Assignment::TaskAligned { .. }) => {
            return Err(Usage("--assignment is for a head with anchors".into()));
        }
        (Layout::Cellwise { .. }, _) => "each cell learns its first truth".into(),
        (_, Assignment::BestAnchor) => "the best anchor learns".into(),
        (_, Assignment::AboveIou { threshold }) => format!("anchors above IoU {threshold} learn"),
        (_, Assignment::Neighbours { max_ratio }) => {
            format!("anchors within {max_ratio}× learn, in neighbouring cells too")
        }
    };
    let mut explanation = Explanation::new(levels, truths, assignment);
    for (level, output) in outputs.iter().enumerate() {
        explanation.observe(level, output, ignore_iou);
    }
    Ok((explanation, rule))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The one sample that `image` names: as a file, else as the end of a path, else as an id.
fn find<'a>(dataset: &'a Dataset, image: &Path) -> anyhow::Result<&'a Sample> {
    let file = image.canonicalize().ok();
    let tests: [&dyn Fn(&Sample) -> bool; 3] = [
        &|it| {
            file.is_some()
                && it.path.file_name() == image.file_name()
                && it.path.canonicalize().ok() == file
        },
        &|it| it.path.ends_with(image) || it.path.with_extension("").ends_with(image),
        &|it| image.as_os_str() == it.id.to_string().as_str(),
    ];
    for test in tests {
        let mut found = dataset.samples().filter(|sample| test(sample));
        match (found.next(), found.next()) {
            (Some(sample), None) => return Ok(sample),
            (Some(one), Some(other)) => {
                bail!(
                    "{} could be {} or {}; give its path",
                    image.display(),
                    one.path.display(),
                    other.path.display()
                )
            }
            (None, _) => {}
        }
    }
    let example = dataset.samples().next().map(|it| format!(", such as {}", file_name(&it.path)));
    let (image, root) = (image.display(), dataset.root.display());
    Err(anyhow!("{image} is not one of the pictures of {root}{}", example.unwrap_or_default()))
}

/// Where to write: not among the dataset's pictures, and unless asked not over an earlier result.
fn destination(
    asked: Option<PathBuf>,
    picture: &Path,
    dataset: &Dataset,
) -> anyhow::Result<PathBuf> {
    let stem = picture.file_stem().unwrap_or_default().to_string_lossy();
    let out = asked.unwrap_or_else(|| {
        let numbered = (2_u64..).map(|number| format!("explain-{stem}-{number}.png"));
        let mut names = [format!("explain-{stem}.png")].into_iter().chain(numbered);
        names.find(|name| !Path::new(name).exists()).unwrap_or_default().into()
    });
    let own = std::path::absolute(&out)?.parent().and_then(|folder| folder.canonicalize().ok());
    let folders: BTreeSet<_> = dataset.samples().filter_map(|it| it.path.parent()).collect();
    // `./` stands in for the empty parent of a bare file name.
    let mut real =
        folders.iter().filter_map(|folder| Path::new(".").join(folder).canonicalize().ok());
    ensure!(
        !real.any(|folder| Some(folder) == own),
        "{} would be among the dataset's pictures; choose another folder with --out",
        out.display()
    );
    Ok(out)
}

/// The truths that were asked for, or else the first few with the lost ones ahead.
fn close_ups(explanation: &Explanation, mut chosen: Vec<usize>) -> Result<Vec<usize>, Usage> {
    let count = explanation.fates.len();
    if let Some(index) = chosen.iter().find(|&&index| index >= count) {
        return Err(Usage(format!(
            "there is no truth {index}: the picture has {count}, counted from 0"
        )));
    }
    if chosen.is_empty() {
        chosen.extend(0..count);
        chosen.sort_by_key(|&index| !explanation.fates[index].is_lost());
        chosen.truncate(CLOSE_UPS);
    }
    chosen.sort_unstable();
    chosen.dedup();
    Ok(chosen)
}
