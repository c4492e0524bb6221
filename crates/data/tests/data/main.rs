//! Datasets as people have them, made afresh by each test.

mod coco;
mod convert;
mod fixture;
mod join;
mod layouts;
mod reference;
mod results;
mod voc;
mod yolo;
