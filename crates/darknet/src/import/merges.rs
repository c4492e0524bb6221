//! The sections that read earlier ones: route, shortcut, scale_channels and sam.

use gridsight_model::{Activation, NodeId, Op, Pool, Rearrangement, Shape};

use super::Importer;
use crate::Error;
use crate::cfg::Section;

impl Importer {
    pub(super) fn route(&mut self, section: &Section) -> Result<NodeId, Error> {
        let groups = section.count("groups", 1)?;
        let group = section.count("group_id", 0)?;
        if group >= groups {
            return Err(section.error_at("group_id", "group_id must be less than groups"));
        }
        let mut parts = Vec::new();
        for source in self.sources(section, "layers")? {
            let all = self.shapes[source].channels;
            if !all.is_multiple_of(groups) {
                let problem = format!("cannot split {all} channels into {groups} groups");
                return Err(section.error_at("groups", problem));
            }
            parts.push(self.sliced(section, source, all / groups * group, all / groups)?);
        }
        let node = match parts[..] {
            [whole] if groups == 1 => return Ok(whole),
            [slice] => slice,
            _ => self.part(section, Op::Concat, &parts)?,
        };
        Ok(self.finish(node, Activation::Linear))
    }

    pub(super) fn shortcut(&mut self, section: &Section) -> Result<NodeId, Error> {
        section.refuse_switches(&["weights_type"])?;
        let mut alpha = section.real("alpha", 1.0)?;
        let beta = section.real("beta", 1.0)?;
        let mut sum = self.previous(section)?;
        for source in self.sources(section, "from")? {
            sum = self.weighted_sum(section, (sum, alpha), (source, beta))?;
            alpha = 1.0;
        }
        Ok(self.finish(sum, section.activation(Activation::Linear)?))
    }

    /// alpha·previous + beta·source where the two overlap, and `previous` as it is elsewhere.
    fn weighted_sum(
        &mut self,
        section: &Section,
        (previous, alpha): (NodeId, f32),
        (source, beta): (NodeId, f32),
    ) -> Result<NodeId, Error> {
        let ours = self.shapes[previous];
        let theirs = self.shapes[source];
        let shared = ours.channels.min(theirs.channels);
        let front = self.sliced(section, previous, 0, shared)?;
        let source = self.sliced(section, source, 0, shared)?;
        let source = self.scaled(section, source, beta)?;
        let terms = if let Some(step) = ratio(theirs, ours) {
            [self.scaled(section, front, alpha)?, self.subsampled(section, source, step)?]
        } else if let Some(step) = ratio(ours, theirs) {
            let mut change = source;
            if alpha != 1.0 {
                let touched = self.subsampled(section, front, step)?;
                let gained = self.scaled(section, touched, alpha - 1.0)?;
                change = self.part(section, Op::Add, &[gained, source])?;
            }
            let spread = Op::Rearrange { order: Rearrangement::Spread(step) };
            [front, self.part(section, spread, &[change])?]
        } else {
            return Err(section.error_at("from", format!("cannot add {theirs} to {ours}")));
        };
        let sum = self.part(section, Op::Add, &terms)?;
        if shared == ours.channels {
            return Ok(sum);
        }
        let rest = self.sliced(section, previous, shared, ours.channels - shared)?;
        self.part(section, Op::Concat, &[sum, rest])
    }

    /// scale_channels and sam, which differ only in the shape of the previous section.
    pub(super) fn product(&mut self, section: &Section) -> Result<NodeId, Error> {
        let gate = self.previous(section)?;
        let source = self.sources(section, "from")?[0];
        let whole = self.shapes[source];
        let expected = match (section.kind.as_str(), section.flag("scale_wh")?) {
            ("sam", _) => whole,
            (_, true) => Shape { channels: 1, ..whole },
            (_, false) => Shape::new(whole.channels, 1, 1),
        };
        if self.shapes[gate] != expected {
            let found = self.shapes[gate];
            return Err(section.error(format!("must follow a layer of {expected}, not {found}")));
        }
        let node = self.part(section, Op::Multiply, &[source, gate])?;
        Ok(self.finish(node, section.activation(Activation::Linear)?))
    }

    fn sliced(
        &mut self,
        section: &Section,
        node: NodeId,
        start: usize,
        channels: usize,
    ) -> Result<NodeId, Error> {
        if channels == self.shapes[node].channels {
            return Ok(node);
        }
        self.part(section, Op::Slice { start, channels }, &[node])
    }

    /// Every `step`-th row and column.
    fn subsampled(
        &mut self,
        section: &Section,
        node: NodeId,
        step: usize,
    ) -> Result<NodeId, Error> {
        if step == 1 {
            Ok(node)
        } else {
            self.part(section, Op::MaxPool(Pool::new(1, step)), &[node])
        }
    }
}

/// How many times as high and as wide `large` is as `small`, if that is one whole number.
fn ratio(large: Shape, small: Shape) -> Option<usize> {
    let step = large.cols / small.cols;
    ((large.rows, large.cols) == (small.rows * step, small.cols * step)).then_some(step)
}
