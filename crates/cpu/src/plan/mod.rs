//! From a model to a program: lower its nodes to layers, fuse those, place their tensors in the
//! arena, and pack their weights into kernels.

mod arena;
mod balance;
mod build;
mod folded;
mod fuse;
mod layer;
mod lower;
mod method;

use std::collections::BTreeSet;

use gridsight_model::Model;

use crate::error::Error;
use crate::kernels::{Format, Program};

pub(crate) use method::Target;

/// The program that runs `model`, and the formats that it computes in.
pub(crate) fn compile(model: &Model, target: Target) -> Result<(Program, BTreeSet<Format>), Error> {
    let shapes = model.graph().shapes(model.input())?;
    arena::check_addressable(&shapes)?;
    let balanced = match target.has_integers() {
        true => balance::balanced_nodes(model, &shapes),
        false => vec![false; shapes.len()],
    };
    let mut network = lower::lower(model.graph(), &shapes, &balanced, target);
    fuse::fuse(&mut network, target);
    let lanes = target.processor.lanes();
    let arena = arena::place(&network, lanes)?;
    let steps = build::steps(model, &network, &arena, target.processor)?;

    let input = [shapes[0].rows, shapes[0].cols, shapes[0].channels];
    let outputs = network.outputs.iter().map(|&tensor| arena.view(tensor)).collect();
    let formats = network.layers().flat_map(|(_, layer)| layer.work.formats());
    let formats = formats.chain([Format::Float]).collect();
    Ok((Program::new(steps, input, outputs, arena.floats, lanes)?, formats))
}
