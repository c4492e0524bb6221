//! Everything that is timed. A row's name is `crate/job/input`, or `cli/command/input`.

mod boxes;
mod commands;
mod datasets;
mod imported;
mod models;
mod networks;
mod pictures;
mod training;

use std::path::Path;

use crate::job::Row;

pub(crate) fn on_cpu(root: &Path) -> Vec<Row> {
    let mut groups = vec![boxes::rows(), pictures::rows(), datasets::rows(), models::rows()];
    groups.push(networks::on_cpu(root));
    groups.push(imported::rows(root));
    if cfg!(feature = "torch") {
        groups.push(training::on_cpu(root));
    }
    groups.into_iter().flatten().chain(commands::rows()).collect()
}

pub(crate) fn on_gpu() -> Vec<Row> {
    networks::on_gpu().into_iter().chain(training::on_gpu()).collect()
}
