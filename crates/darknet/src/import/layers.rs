//! The sections that read only the one before them.

use gridsight_model::{Activation, Conv, NodeId, Norm, Op, Pool, Rearrangement, Role};

use super::{Constant, Importer};
use crate::Error;
use crate::cfg::Section;
use crate::weights::{Storage, Stored};

impl Importer {
    pub(super) fn convolutional(&mut self, section: &Section) -> Result<NodeId, Error> {
        section.refuse_switches(&["antialiasing", "binary", "xnor", "bin_output", "coordconv"])?;
        section.refuse("share_index")?;
        let size = section.count("size", 1)?;
        let padding = if section.flag("pad")? { size / 2 } else { section.count("padding", 0)? };
        let dilation = if size == 1 { 1 } else { section.count("dilation", 1)? };
        // Darknet sizes the output as if there were no dilation, which is right only in this case.
        if dilation > 1 && 2 * padding + 1 != size {
            return Err(section.error_at("dilation", "dilation needs an odd size and pad=1"));
        }
        let conv = Conv {
            filters: section.count("filters", 1)?,
            size,
            stride: strides(section)?,
            padding: padding.saturating_mul(dilation),
            dilation,
            groups: section.count("groups", 1)?,
        };
        let is_normed = section.flag("batch_normalize")? || section.flag("cbn")?;
        let storage = Storage::Convolutional { flipped: section.flag("flipped")? };
        let activation = section.activation(Activation::Logistic)?;
        let node = self.layer(section, Op::Conv(conv), activation)?;
        Ok(self.store(node, storage, is_normed))
    }

    pub(super) fn connected(&mut self, section: &Section) -> Result<NodeId, Error> {
        let op = Op::Dense { outputs: section.count("output", 1)? };
        let node = self.layer(section, op, section.activation(Activation::Logistic)?)?;
        Ok(self.store(node, Storage::Connected, section.flag("batch_normalize")?))
    }

    pub(super) fn local(&mut self, section: &Section) -> Result<NodeId, Error> {
        let size = section.count("size", 1)?;
        let padding = section.count("pad", 0)?;
        // As with dilation, Darknet's own output size is right only in this case.
        if padding > 0 && 2 * padding + 1 != size {
            return Err(section.error_at("pad", "pad must be 0, or half of an odd size"));
        }
        let filters = section.count("filters", 1)?;
        let stride = section.count("stride", 1)?;
        let op = Op::Local { filters, size, stride, padding };
        let node = self.layer(section, op, section.activation(Activation::Logistic)?)?;
        Ok(self.store(node, Storage::Local, false))
    }

    /// A norm on its own is a depthwise convolution by 1 that has one.
    pub(super) fn batchnorm(&mut self, section: &Section) -> Result<NodeId, Error> {
        let previous = self.previous(section)?;
        let channels = self.shapes[previous].channels;
        let identity = Op::Conv(Conv { groups: channels, ..Conv::new(channels, 1, 1) });
        let node = self.layer(section, identity, Activation::Linear)?;
        self.constants.push((node, Role::Weight, Constant::Ones));
        self.constants.push((node, Role::Shift, Constant::Zeros));
        Ok(self.store(node, Storage::BatchNorm, true))
    }

    pub(super) fn maxpool(&mut self, section: &Section) -> Result<NodeId, Error> {
        section.refuse_switches(&["antialiasing", "maxpool_depth"])?;
        let size = section.count("size", section.count("stride", 1)?)?;
        let padding = section.count("padding", size.saturating_sub(1))?;
        let pad_before = padding / 2;
        let pad_after = padding.div_ceil(2);
        let pool = Pool { size, stride: strides(section)?, pad_before, pad_after };
        self.layer(section, Op::MaxPool(pool), Activation::Linear)
    }

    pub(super) fn upsample(&mut self, section: &Section) -> Result<NodeId, Error> {
        let previous = self.previous(section)?;
        let scaled = self.scaled(section, previous, section.real("scale", 1.0)?)?;
        let op = Op::Upsample { factor: section.count("stride", 2)? };
        let node = self.part(section, op, &[scaled])?;
        Ok(self.finish(node, Activation::Linear))
    }

    pub(super) fn reorg(&mut self, section: &Section) -> Result<NodeId, Error> {
        section.refuse_switches(&["flatten", "extra"])?;
        let stride = section.count("stride", 1)?;
        let order = if section.kind == "reorg3d" {
            section.refuse_switches(&["reverse"])?;
            Rearrangement::SpaceToDepth(stride)
        } else if section.flag("reverse")? {
            Rearrangement::ReverseReorg(stride)
        } else {
            Rearrangement::Reorg(stride)
        };
        self.layer(section, Op::Rearrange { order }, Activation::Linear)
    }

    /// Notes that the weights file holds `node`'s tensors next.
    fn store(&mut self, node: NodeId, storage: Storage, is_normed: bool) -> NodeId {
        self.nodes[node].norm = is_normed.then(Norm::default);
        self.stored.push(Stored { node, storage });
        node
    }
}

/// The stride along y and x.
fn strides(section: &Section) -> Result<[usize; 2], Error> {
    let stride = section.count("stride", 1)?;
    Ok([section.count("stride_y", stride)?, section.count("stride_x", stride)?])
}
