//! Which of our heads a file's predictions are: each that fits their widths is tried on the probes.

use gridsight_encoding::{BoxCoding, Head, Layout};
use gridsight_geometry::{ImageSize, Size};
use gridsight_model::{NodeId, Op};
use ndarray::{Array3, ArrayView3, Axis, concatenate};

use super::agreement::{Boxes, Table, Trial};
use super::draft::Draft;
use super::walk::{Prediction, Tail};
use crate::Error;

/// The numbers of bins that are tried where one convolution gives classes and boxes together.
const JOINT_BINS: [usize; 2] = [8, 16];
/// The most bins of an edge. YOLOv8 has 16.
const MOST_BINS: usize = 64;
/// The most anchors of a cell that are tried.
const MOST_ANCHORS: usize = 6;
/// The most grids of a network. YOLOv5's largest has five.
const MOST_LEVELS: usize = 8;
const NO_HEAD: &str = "the file does not decode its output as any YOLO head decodes boxes and \
    classes; mask, pose and rotated-box models are not supported";

pub(super) struct Found {
    pub(super) layer: NodeId,
    pub(super) head: Head,
    pub(super) boxes: Boxes,
}

/// A head, and how its channels would be made of one level's predictions.
struct Candidate {
    head: Head,
    /// Indices into the level's predictions.
    order: Vec<usize>,
    /// How many leading channels move to the end.
    rotation: usize,
}

/// Checks `heads`, which a file's metadata gives for its predictions, against its tail.
pub(super) fn confirm(
    heads: Vec<Head>,
    tail: &Tail<'_>,
    input: ImageSize,
) -> Result<Vec<Found>, Error> {
    with_tables(tail, |tables| {
        let confirmed = |(head, prediction): (Head, &Prediction<'_>)| {
            let trial = Trial::new(&head, input, prediction.probe.view(), tables);
            let is_output = tail.results.iter().any(|result| result.iter().eq(&prediction.probe));
            let boxes = match trial {
                Some(_) if is_output => Some(Boxes::Raw),
                trial => trial.and_then(|trial| trial.agreement()),
            };
            let boxes = boxes.ok_or_else(|| prediction.node.error(NO_HEAD))?;
            Ok(Found { layer: prediction.layer, head, boxes })
        };
        heads.into_iter().zip(&tail.predictions).map(confirmed).collect()
    })
}

/// The head of each grid, the finest first.
pub(super) fn identify(
    tail: &Tail<'_>,
    input: ImageSize,
    draft: &mut Draft,
) -> Result<Vec<Found>, Error> {
    let mut predictions: Vec<&Prediction<'_>> = tail.predictions.iter().collect();
    let grid = |prediction: &Prediction<'_>| (prediction.probe.dim().1, prediction.probe.dim().2);
    predictions.sort_by_key(|prediction| std::cmp::Reverse(grid(prediction)));
    with_tables(tail, |tables| {
        let mut found = Vec::new();
        for level in predictions.chunk_by(|a, b| grid(a) == grid(b)) {
            let blamed = level[level.len() - 1].node;
            let widths: Vec<usize> = level.iter().map(|it| it.probe.dim().0).collect();
            if found.len() == MOST_LEVELS {
                return Err(blamed.error(NO_HEAD));
            }
            let stride = stride_of(grid(level[0]), input);
            let mut candidates = candidates(&widths, stride).into_iter();
            let agreeing = candidates.find_map(|candidate| candidate.tried(level, input, tables));
            let (candidate, boxes) = agreeing.ok_or_else(|| blamed.error(NO_HEAD))?;
            let layers: Vec<NodeId> = candidate.order.iter().map(|&it| level[it].layer).collect();
            draft.name_after(&format!("head{stride}"));
            let layer = match layers[..] {
                [only] if candidate.rotation == 0 => Ok(only),
                [only] => draft.rotated(only, candidate.rotation),
                _ => draft.op(Op::Concat, &layers),
            };
            let layer = layer.map_err(|problem| blamed.error(problem))?;
            found.push(Found { layer, head: candidate.head, boxes });
        }
        Ok(found)
    })
}

/// The least power of two at which a grid of these rows and columns covers `input`.
fn stride_of((rows, cols): (usize, usize), input: ImageSize) -> u32 {
    let down = input.height.div_ceil(rows as u32);
    let across = input.width.div_ceil(cols as u32);
    down.max(across).next_power_of_two()
}

fn with_tables<T>(tail: &Tail<'_>, work: impl FnOnce(&[Table<'_>]) -> T) -> T {
    let packed: Vec<_> = tail.results.iter().map(|result| result.as_standard_layout()).collect();
    let mut tables = Vec::new();
    for result in &packed {
        tables.extend(Table::all(result.as_slice().unwrap_or_default(), result.shape()));
    }
    work(&tables)
}

/// Every head that a level's convolutions could be, by their numbers of channels.
fn candidates(widths: &[usize], stride: u32) -> Vec<Candidate> {
    let mut all = Vec::new();
    let mut add = |head: Head, order: &[usize], rotation| {
        if head.classes > 0
            && head.coding.outputs() <= 4 * MOST_BINS
            && head.channels() == widths.iter().sum::<usize>()
        {
            all.push(Candidate { head, order: order.into(), rotation });
        }
    };
    match *widths {
        [width] => {
            for count in 1..=MOST_ANCHORS {
                let head =
                    Head::v3(vec![Size::new(1.0, 1.0); count], (width / count).saturating_sub(5));
                add(Head { coding: BoxCoding::Squared { scale_xy: 2.0 }, ..head.clone() }, &[0], 0);
                add(head, &[0], 0);
            }
            for bins in JOINT_BINS {
                let classes = width.saturating_sub(4 * bins);
                add(Head::distances(stride, bins, classes), &[0], classes);
                add(Head::distances(stride, bins, classes), &[0], 0);
            }
        }
        [_, _] => {
            for [boxes, classes] in [[0, 1], [1, 0]] {
                add(
                    Head::distances(stride, widths[boxes] / 4, widths[classes]),
                    &[boxes, classes],
                    0,
                );
            }
        }
        [_, _, _] => {
            for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
                if widths[order[0]] == 4 && widths[order[1]] == 1 {
                    add(Head::yolox(stride, widths[order[2]]), &order, 0);
                }
            }
        }
        _ => {}
    }
    all
}

impl Candidate {
    /// This candidate, with any anchors or rounded constants measured, if it agrees with the tail.
    fn tried(
        self,
        level: &[&Prediction<'_>],
        input: ImageSize,
        tables: &[Table<'_>],
    ) -> Option<(Self, Boxes)> {
        let joined = self.joined(level);
        let raw = joined.as_ref().map_or(level[0].probe.view(), Array3::view);
        let agreement = |head: &Head| Trial::new(head, input, raw.view(), tables)?.agreement();
        let trial = Trial::new(&self.head, input, raw.view(), tables)?;
        let layouts: Vec<Layout> = match (self.head.layout.clone(), self.head.coding) {
            (Layout::Anchored { .. }, _) => trial
                .measure_anchors()
                .into_iter()
                .map(|anchors| Layout::Anchored { anchors })
                .collect(),
            (
                Layout::AnchorFree { stride, objectness, one_to_one, .. },
                BoxCoding::Distances { bins },
            ) => {
                match trial.agreement() {
                    // Four raw numbers with no objectness follow no one convention.
                    Some(Boxes::Raw) if bins == 1 => return None,
                    Some(boxes) => return Some((self, boxes)),
                    None => {}
                }
                let measured = trial.measure_constants().into_iter().map(|it| Some(it.into()));
                measured
                    .map(|rounded| Layout::AnchorFree { stride, objectness, one_to_one, rounded })
                    .collect()
            }
            _ => return trial.agreement().map(|boxes| (self, boxes)),
        };
        let mut heads = layouts.into_iter().map(|layout| Head { layout, ..self.head });
        let head = heads.find(|head| agreement(head) == Some(Boxes::Decoded))?;
        Some((Self { head, ..self }, Boxes::Decoded))
    }

    /// The probes in the order of the head's channels; `None` if the first already is that.
    fn joined(&self, level: &[&Prediction<'_>]) -> Option<Array3<f32>> {
        let parts: Vec<ArrayView3<'_, f32>> = match self.order[..] {
            [_] if self.rotation == 0 => return None,
            [only] => {
                let (front, back) = level[only].probe.view().split_at(Axis(0), self.rotation);
                vec![back, front]
            }
            _ => self.order.iter().map(|&index| level[index].probe.view()).collect(),
        };
        concatenate(Axis(0), &parts).ok()
    }
}
