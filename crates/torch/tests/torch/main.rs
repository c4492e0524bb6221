//! The loss and the training step, against plain arithmetic.
//!
//! They run on a GPU if there is one.

mod anchor_free;
mod learning;
mod loss;
mod ranks;
mod scalar_loss;
mod unfolding;

use gridsight_torch::tch::Device;

fn device() -> Device {
    Device::cuda_if_available()
}
