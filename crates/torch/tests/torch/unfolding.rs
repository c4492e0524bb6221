//! Putting batch norm back into a folded model.

use gridsight_geometry::ImageSize;
use gridsight_model::{Architecture, Model};
use gridsight_torch::tch::{Kind, Tensor};
use gridsight_torch::{Compute, Freezing, Group, Network, restore_batch_norm};
use ndarray::Array4;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::device;

#[test]
fn a_restored_model_gives_the_same_outputs_by_its_stored_statistics_and_by_the_batch_s() {
    let architecture = Architecture::named("nano-anchor-free").unwrap();
    let spec = architecture.spec(vec!["thing".into()], ImageSize::new(96, 64), None).unwrap();
    let unfolded = Model::seeded(spec, 0).unwrap();
    let folded = unfolded.folded();
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let images = Array4::from_shape_simple_fn((6, 64, 96, 3), || random.random::<u8>());
    let restored = restore_batch_norm(&folded, images.view(), device(), &Group::alone()).unwrap();
    assert_eq!(restored.graph(), unfolded.graph());

    let batch = Tensor::from_slice(images.as_slice().unwrap()).view([6, 64, 96, 3]).to(device());
    let outputs = |model: &Model, statistics| {
        let compute = Compute { device: device(), kind: Kind::Float };
        let network = Network::new(model, compute, 6, Freezing { nodes: 0, statistics }).unwrap();
        let outputs = network.forward(&batch).unwrap();
        Tensor::cat(&Vec::from_iter(outputs.iter().map(|output| output.flatten(2, 3))), 2)
    };
    let expected = outputs(&folded, true);
    // An untrained head's biases dwarf the rest, so the measure is how far its cells differ.
    let spread = expected.std_dim(&[0, 2][..], true, false).max().double_value(&[]);
    for keeps_statistics in [true, false] {
        let gap = (outputs(&restored, keeps_statistics) - &expected).abs().max().double_value(&[]);
        assert!(gap < 0.01 * spread, "{gap} in {spread}");
    }
}
