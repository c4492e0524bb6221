//! One detector, and so one copy of the weights, shared by a thread for each picture.
//!
//!     cargo run --release -p gridsight --example shared_detector -- MODEL PICTURE...

use std::{env, thread};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [model, pictures @ ..] = &arguments[..] else {
        return Err("usage: shared_detector MODEL PICTURE...".into());
    };
    let detector = &gridsight::open(model)?;
    thread::scope(|scope| {
        for picture in pictures {
            scope.spawn(move || match detector.detect(picture) {
                Ok(found) => println!("{picture}: {} objects", found.len()),
                Err(error) => eprintln!("{error}"),
            });
        }
    });
    Ok(())
}
