//! Datasets as people have them, made afresh by each test.

mod accounting;
mod boxes;
mod checking;
mod coco;
mod convert;
mod csv;
mod every_format;
mod fixture;
mod join;
mod labelling_tools;
mod layouts;
mod namesakes;
mod reference;
mod results;
mod spelling;
mod voc;
mod yolo;
