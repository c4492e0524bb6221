//! `gridsight explain`: why each box of one picture is or is not learnt.

mod network;
mod sheet;
mod story;
mod view;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure};
use gridsight::data::{Dataset, Sample};
use gridsight::encoding::{Assignment, Explanation, Head, Level};
use gridsight::geometry::{Placement, Truth};
use gridsight::image::{Input, Picture};

use crate::Usage;
use crate::data_args::DataArgs;
use crate::model_args::fraction;
use crate::progress::note;
use network::NetworkArgs;
use story::Story;

/// How many truths get a close-up, unless some are asked for.
const CLOSE_UPS: usize = 12;

/// Draw which cell and anchor learn each box of a picture, and which boxes are lost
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
    /// Which slots learn a truth [default: the rule that the model's head was designed for]
    #[arg(long, value_name = "RULE")]
    assignment: Option<Rule>,
    /// A trained model's predictions above this IoU with a truth are shown as ignored
    #[arg(long, value_name = "IOU", default_value_t = 0.7, value_parser = fraction)]
    ignore_iou: f32,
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
    /// Also all within a factor of 3, and in neighbouring cells, as in the default recipe
    Neighbours,
}

impl Rule {
    /// Each later rule came with a head whose centres reach further.
    fn for_head(head: &Head) -> Self {
        match head.coding.scale_xy() {
            ..=1.0 => Self::BestAnchor,
            ..2.0 => Self::AboveIou,
            _ => Self::Neighbours,
        }
    }

    fn assignment(self) -> (Assignment, &'static str) {
        match self {
            Self::BestAnchor => (Assignment::BestAnchor, "the best anchor learns"),
            Self::AboveIou => (Assignment::V4, "anchors above IoU 0.213 learn"),
            Self::Neighbours => {
                (Assignment::NEIGHBOURS, "anchors within 3× learn, in neighbouring cells too")
            }
        }
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let dataset = args.data.open()?;
    let sample = find(&dataset, &args.image)?;
    let out = destination(args.out, &sample.path, &dataset)?;
    let network = args.network.open(&dataset)?;
    let (input, resize) = (network.spec.input, network.spec.resize);

    let mut picture = Picture::filled(input, [0; 3]);
    Input::from(sample.path.as_path()).fit(input, resize, picture.bytes_mut())?;
    let placement = Placement::new(sample.size, input, resize);
    let truths = sample.annotations.iter().filter_map(|label| label.truth(sample.size));
    let truths: Vec<_> =
        truths.map(|truth| Truth { rect: placement.to_input(truth.rect), ..truth }).collect();

    // Where a box goes does not depend on its class, so a model of any classes can be explained.
    let mut levels: Vec<Level> = network.spec.graph.levels(input)?;
    levels.iter_mut().for_each(|level| level.head.classes = dataset.classes.len());
    let head = &levels[0].head;
    let (assignment, rule) = args.assignment.unwrap_or(Rule::for_head(head)).assignment();
    let rule = if head.anchors().is_empty() { "each cell learns its first truth" } else { rule };
    let mut explanation = Explanation::new(&levels, &truths, assignment);
    let observed = network.observe(&picture, &mut explanation, args.ignore_iou)?;

    let chosen = close_ups(&explanation, args.truth)?;
    let title = format!("{} on {} at {input}: {rule}", file_name(&sample.path), network.name);
    let story = Story { title, levels: &levels, classes: &dataset.classes, explanation, observed };
    sheet::draw(&story, &picture, &chosen).save(&out)?;
    note(format_args!("wrote {}", out.display()));
    Ok(print(&story)?)
}

fn print(story: &Story<'_>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{}", story.title)?;
    for level in 0..story.levels.len() {
        writeln!(out, "{}", story.level_title(level))?;
    }
    for index in 0..story.explanation.fates.len() {
        writeln!(out, "\n{}", story.heading(index))?;
        for (_, line) in story.details(index, 0..story.levels.len()) {
            writeln!(out, "  {line}")?;
        }
    }
    writeln!(out, "\n{}", story.summary())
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
        chosen.sort_by_key(|&index| explanation.fates[index].lost_to.is_none());
        chosen.truncate(CLOSE_UPS);
    }
    chosen.sort_unstable();
    chosen.dedup();
    Ok(chosen)
}
