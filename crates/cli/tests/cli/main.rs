//! The command line, as users run it.

mod datasets;
mod detect;
mod handover;
mod methods;
mod models;
mod pretrained;
mod scoring;
mod training;
