//! Times each step of a model, to show where a frame goes.
//!
//!     cargo run --release -p gridsight-cpu --example profile -- MODEL [SIZE] [PRECISION] [FRAMES]

use std::time::Duration;

use gridsight_cpu::{Backend, CpuBackend, Options, Precision};
use gridsight_model::Model;
use ndarray::Array3;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or("usage: profile MODEL [SIZE] [PRECISION] [FRAMES]")?;
    let mut model = match path.ends_with(".cfg") {
        true => gridsight_darknet::open(&path, &Default::default())?,
        false => Model::open(&path)?,
    };
    if let Some(size) = arguments.next() {
        model = model.with_input(size.parse()?)?;
    }
    let precision = arguments.next().map_or(Ok(Precision::Auto), |name| name.parse())?;
    let frames = arguments.next().map_or(Ok(20), |count| count.parse())?.max(1);

    let start = std::time::Instant::now();
    let backend = CpuBackend::new(&model, &Options { precision, ..Options::default() })?;
    println!("{}, planned in {:.1?}", backend.describe(), start.elapsed());
    let shape = (model.input().height as usize, model.input().width as usize, 3);
    let image = Array3::from_shape_fn(shape, |(y, x, colour)| (y * 7 + x * 13 + colour * 90) as u8);
    let runs = (0..frames).map(|_| backend.profile(image.view())).collect::<Result<Vec<_>, _>>()?;

    let row = |label: &str, multiplications: u64, mut times: Vec<Duration>| {
        times.sort();
        let seconds = times[times.len() / 2].as_secs_f64();
        let rate = 2e-9 * multiplications as f64 / seconds;
        println!("{:9.3} ms {rate:6.0} GFLOP/s  {label}", 1e3 * seconds);
    };
    for (index, step) in runs[0].iter().enumerate() {
        row(&step.label, step.multiplications, runs.iter().map(|run| run[index].time).collect());
    }
    let totals = runs.iter().map(|run| run.iter().map(|step| step.time).sum()).collect();
    row("total", runs[0].iter().map(|step| step.multiplications).sum(), totals);
    Ok(())
}
