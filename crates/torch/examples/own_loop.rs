//! The YOLOv3 loss in a training loop of one's own, on a network made with `tch::nn`.

use gridsight_encoding::Level;
use gridsight_geometry::{ImageSize, Rect, Size, Truth};
use gridsight_torch::tch::nn::{self, Module, OptimizerConfig};
use gridsight_torch::tch::{Device, IndexOp, Kind, Tensor};
use gridsight_torch::{Loss, LossSettings};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // One class and one anchor on a grid of stride 16, so six output channels.
    let level = Level::v3(ImageSize::square(64), 16, [Size::new(12.0, 12.0)], 1);
    let variables = nn::VarStore::new(Device::Cpu);
    let stride = |stride| nn::ConvConfig { stride, ..Default::default() };
    let network = nn::seq()
        .add(nn::conv2d(variables.root() / "body", 3, 32, 16, stride(16)))
        .add_fn(Tensor::relu)
        .add(nn::conv2d(variables.root() / "head", 32, level.head.channels() as i64, 1, stride(1)));
    let mut optimizer = nn::Adam::default().build(&variables, 0.003)?;
    let mut loss = Loss::new(vec![level], LossSettings::V3, Device::Cpu)?;

    for step in 0..=300 {
        // A white square that wanders over a black picture.
        let (x, y) = (step * 7 % 52, step * 11 % 52);
        let image = Tensor::zeros([1, 3, 64, 64], (Kind::Float, Device::Cpu));
        let _ = image.i((.., .., y..y + 12, x..x + 12)).fill_(1.0);
        let rect = Rect::from([x, y, x + 12, y + 12].map(|edge| edge as f32));

        let targets = loss.targets(&[vec![Truth { class_id: 0, rect }]], &[], step as u64)?;
        let total = loss.terms(&[network.forward(&image)], &targets)?.total()?;
        optimizer.backward_step(&total);
        if step % 100 == 0 {
            println!("step {step}: loss {:.2}", total.double_value(&[]));
        }
    }
    Ok(())
}
