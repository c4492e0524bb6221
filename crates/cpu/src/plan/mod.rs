//! From a model to a program: lower its nodes to layers, fuse those, place their tensors in the
//! arena, and pack their weights into kernels.

mod arena;
mod build;
mod folded;
mod fuse;
mod layer;
mod lower;
mod method;

use gridsight_model::Model;

use crate::Error;
use crate::kernels::{Format, Program};

#[cfg(test)]
pub(crate) use method::DEEPEST_INTEGER_PRODUCT;
pub(crate) use method::Target;

pub(crate) fn compile(model: &Model, target: Target) -> Result<Program, Error> {
    let shapes = model.graph().shapes(model.input())?;
    let mut network = lower::lower(model.graph(), &shapes, target);
    fuse::fuse(&mut network, target);
    let arena = arena::place(&network, target.processor.lanes());
    Ok(Program {
        steps: build::steps(model, &network, &arena, target),
        input: [shapes[0].rows, shapes[0].cols, shapes[0].channels],
        outputs: network.outputs.iter().map(|&tensor| arena.view(tensor)).collect(),
        arena: arena.floats,
        formats: network
            .layers()
            .flat_map(|(_, layer)| layer.work.formats())
            .chain([Format::Float])
            .collect(),
    })
}
