//! [`TaskAligned`] for a batch of tensors.
//!
//! On a CPU the plain rule is quickest, since it looks only at the cells inside each truth. A CUDA
//! graph needs fixed shapes and no reading back, so on a GPU every truth meets every cell.

use gridsight_encoding::{Level, Predictions, TaskAligned};
use gridsight_geometry::{Rect, Size, Truth};
use ndarray::{ArrayView2, Axis, Ix3};
use tch::{Device, Kind, Tensor};

use super::TRUTHS_AT_A_TIME;
use super::boxes::Boxes;
use super::slots::{Outputs, Slots};
use super::targets::Truths;
use crate::bridge::on_team;
use crate::error::Result;
use crate::transfer::{array, dims};

/// The cells that each truth claims, best first. Both are `[batch × truths, top_k]`.
pub(super) struct Matches {
    /// Counting on through the batch.
    pub(super) slots: Tensor,
    /// False for padding, and for a cell that another truth has won.
    pub(super) is_real: Tensor,
}

pub(super) fn assign(
    mut rule: TaskAligned,
    slots: &Slots,
    outputs: &Outputs,
    truths: &Truths,
) -> Result<Matches> {
    rule.top_k = rule.top_k.min(slots.count());
    let outputs = outputs.by_picture(slots)?;
    match truths.boxes.device() {
        Device::Cpu => on_host(rule, slots, &outputs, truths),
        _ => on_device(rule, slots, &outputs, truths),
    }
}

fn on_host(
    rule: TaskAligned,
    slots: &Slots,
    outputs: &Outputs,
    truths: &Truths,
) -> Result<Matches> {
    let three_axes = "both are by picture, row and field";
    let raw = array(outputs.rows())?.into_dimensionality::<Ix3>().expect(three_axes);
    let boxes = array(&truths.boxes)?.into_dimensionality::<Ix3>().expect(three_axes);
    let class_ids: Vec<i64> = truths.class_ids.f_view(-1)?.try_into()?;
    let (batch, count, _) = boxes.dim();

    let levels = &slots.levels;
    let mut claims = vec![Vec::new(); batch];
    on_team(claims.iter_mut().enumerate(), |(picture, claims)| {
        let truth = |index: usize| {
            let [x, y, width, height] = [0, 1, 2, 3].map(|field| boxes[[picture, index, field]]);
            let class_id = class_ids[picture * count + index] as usize;
            Truth { class_id, rect: Rect::from_center([x, y], Size::new(width, height)) }
        };
        let truths: Vec<_> = (0..count).map(truth).collect();
        *claims = rule.assign(&predictions(levels, raw.index_axis(Axis(0), picture)), &truths);
        Ok(())
    })?;

    let mut found = Vec::new();
    let mut is_real = Vec::new();
    for (picture, claims) in claims.iter().enumerate() {
        for (truth, cells) in claims.iter().enumerate() {
            for rank in 0..rule.top_k {
                let cell = cells.get(rank);
                let slot = cell.map_or(0, |cell| slots.index(cell.level, cell.slot));
                found.push((picture * slots.count() + slot) as i64);
                is_real.push(cell.is_some_and(|cell| cell.learns == truth));
            }
        }
    }
    let shape = dims(&[batch * count, rule.top_k]);
    Ok(Matches {
        slots: Tensor::f_from_slice(&found)?.f_view(&shape[..])?,
        is_real: Tensor::f_from_slice(&is_real)?.f_view(&shape[..])?,
    })
}

/// One picture's `[slots, fields]`, level by level.
fn predictions<'a>(levels: &'a [Level], mut raw: ArrayView2<'a, f32>) -> Vec<Predictions<'a>> {
    let fits = "the outputs' shapes were checked";
    let mut outputs = Vec::new();
    for level @ Level { head, grid } in levels {
        let cells;
        (cells, raw) = raw.split_at(Axis(0), level.slots());
        let nhwc =
            cells.into_shape_with_order((grid.rows, grid.cols, head.channels())).expect(fits);
        outputs
            .push(Predictions::new(head, grid.input, nhwc.permuted_axes([2, 0, 1])).expect(fits));
    }
    outputs
}

fn on_device(
    rule: TaskAligned,
    slots: &Slots,
    outputs: &Outputs,
    truths: &Truths,
) -> Result<Matches> {
    let (batch, count) = truths.class_ids.size2()?;
    let device = truths.boxes.device();
    let predicted = slots.decode(&outputs.boxes()?, None)?.unsqueeze(1)?;
    let mut scores = outputs.classes()?.f_sigmoid()?.f_transpose(1, 2)?;
    if slots.head().has_objectness() {
        scores = scores.f_mul(&outputs.objectness()?.f_sigmoid()?.f_unsqueeze(1)?)?;
    }

    // Each part is `[batch, truths, top_k]`.
    let mut cells = Vec::new();
    let mut ious = Vec::new();
    let boxes = truths.boxes.f_to_kind(outputs.kind)?.f_split(TRUTHS_AT_A_TIME, 1)?;
    for (boxes, class_ids) in boxes.iter().zip(truths.class_ids.f_split(TRUTHS_AT_A_TIME, 1)?) {
        let truth = Boxes::new(boxes)?.unsqueeze(2)?;
        let iou = predicted.iou(&truth)?;
        let score = scores.f_gather(1, &class_ids.f_unsqueeze(2)?.f_expand_as(&iou)?, false)?;
        let log = |value: &Tensor, power: f32| {
            value
                .f_add_scalar(f64::from(TaskAligned::TINY))?
                .f_log()?
                .f_mul_scalar(f64::from(power))
        };
        let is_outside = is_inside(&truth, &slots.centers()?, rule.min_side)?.f_logical_not()?;
        let log_alignment = log(&iou, TaskAligned::IOU_POWER)?
            .f_add(&log(&score, TaskAligned::SCORE_POWER)?)?
            .f_masked_fill(&is_outside, f64::NEG_INFINITY)?;
        let (_, best) = log_alignment.f_topk(rule.top_k as i64, 2, true, true)?;
        // A truth with too few cells inside it is padded with others, marked by an IoU of −1.
        ious.push(iou.f_masked_fill(&is_outside, -1)?.f_gather(2, &best, false)?);
        cells.push(best);
    }
    let first_slots =
        Tensor::f_arange(batch, (Kind::Int64, device))?.f_mul_scalar(slots.count() as i64)?;
    let cells = Tensor::f_cat(&cells, 1)?.f_add(&first_slots.f_view([-1, 1, 1])?)?.f_view(-1)?;
    let ious = Tensor::f_cat(&ious, 1)?.f_view(-1)?;

    // What each claim's cell holds once every claim has been `reduce`d into it.
    let settled = |values: &Tensor, reduce: &str| {
        let all = Tensor::f_zeros([batch * slots.count() as i64], (values.kind(), device))?;
        all.f_internal_scatter_reduce(0, &cells, values, reduce, false)?.f_index_select(0, &cells)
    };
    let is_best = ious.f_ge(0)?.f_logical_and(&ious.f_eq_tensor(&settled(&ious, "amax")?)?)?;
    let order = Tensor::f_arange(cells.numel() as i64, (Kind::Int64, device))?;
    let first_best = settled(&order.f_masked_fill(&is_best.f_logical_not()?, i64::MAX)?, "amin")?;
    Ok(Matches {
        slots: cells.f_view([batch * count, -1])?,
        is_real: first_best.f_eq_tensor(&order)?.f_view([batch * count, -1])?,
    })
}

/// Whether each of `centers`, `[slots, 2]`, is inside each truth, `[batch, truths, 1]`. Padding
/// has no size, and holds none.
fn is_inside(truth: &Boxes, centers: &Tensor, min_side: f32) -> Result<Tensor> {
    let along = |axis| {
        let side = truth.size.f_select(-1, axis)?;
        let reach =
            side.f_clamp_min(f64::from(min_side))?.f_mul_scalar(0.5)?.f_mul(&side.f_gt(0)?)?;
        let gap = centers.f_select(-1, axis)?.f_sub(&truth.center.f_select(-1, axis)?)?;
        gap.f_abs()?.f_lt_tensor(&reach)
    };
    Ok(along(0)?.f_logical_and(&along(1)?)?)
}

#[cfg(test)]
mod tests {
    use gridsight_encoding::{Grid, Head};
    use gridsight_geometry::ImageSize;
    use gridsight_recipe::LossSettings;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::Loss;

    /// Each truth's real slots, in order.
    fn real_slots(Matches { slots, is_real }: Matches) -> Vec<Vec<i64>> {
        let real = |truth| slots.get(truth).masked_select(&is_real.get(truth)).try_into().unwrap();
        (0..slots.size()[0]).map(real).collect()
    }

    #[test]
    fn the_tensor_form_picks_the_cells_that_the_plain_rule_picks() {
        let input = ImageSize::new(96, 64);
        let device = Device::cuda_if_available();
        let heads: [fn(u32) -> Head; 3] = [
            |stride| Head::yolox(stride, 3),
            |stride| Head::distances(stride, 8, 3),
            |stride| Head::distances(stride, 1, 3),
        ];
        for (seed, head) in heads.repeat(4).into_iter().enumerate() {
            let mut random = ChaCha8Rng::seed_from_u64(seed as u64);
            let mut within = |low: f32, high: f32| random.random_range(low..high);
            let level =
                |stride| Level { head: head(stride), grid: Grid::with_stride(input, stride) };
            let levels = vec![level(8), level(16)];
            let mut outputs = Vec::new();
            for Level { head, grid } in &levels {
                let shape = [&[3], &head.output_shape(*grid)[..]].concat();
                let values: Vec<_> =
                    (0..shape.iter().product()).map(|_| within(0.1, 1.5)).collect();
                outputs.push(Tensor::from_slice(&values).view(&dims(&shape)[..]));
            }
            let mut truth = |index: usize| {
                let size = Size::new(within(2.0, 60.0), within(2.0, 40.0));
                let rect = Rect::from_center([within(0.0, 96.0), within(0.0, 64.0)], size);
                Truth { class_id: index % 3, rect }
            };
            // The crowded picture takes two rounds, and has two truths that tie for every cell.
            let mut truths = [0, 4, 70].map(|count| (0..count).map(&mut truth).collect::<Vec<_>>());
            truths[2][9] = truths[2][3];

            let mut found = Vec::new();
            for (form, device) in
                [(on_host as fn(_, &_, &_, &_) -> _, Device::Cpu), (on_device, device)]
            {
                let mut loss =
                    Loss::new(levels.clone(), LossSettings::ANCHOR_FREE, device).unwrap();
                let targets = loss.targets(&truths, &[], 0).unwrap();
                let outputs: Vec<_> = outputs.iter().map(|output| output.to(device)).collect();
                let all = loss.slots.gather(&outputs, 3).unwrap().by_picture(&loss.slots).unwrap();
                let rule = TaskAligned::new(&levels, 1 + seed);
                let mut slots = real_slots(form(rule, &loss.slots, &all, &targets.truths).unwrap());
                slots.retain(|slots| !slots.is_empty());
                found.push(slots);
            }
            assert!(found[0].len() > 20);
            assert_eq!(found[0], found[1], "seed {seed}");
        }
    }
}
