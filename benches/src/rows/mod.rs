//! Everything that is timed. A row's name is `crate/job/input`, or `cli/command/input`.

mod boxes;
mod commands;
mod datasets;
mod models;
mod networks;
mod pictures;

use std::path::Path;

use crate::job::Row;

pub(crate) use networks::on_gpu;

pub(crate) fn on_cpu(root: &Path) -> Vec<Row> {
    let (networks, commands) = (networks::on_cpu(root), commands::rows());
    let groups =
        [boxes::rows(), pictures::rows(), datasets::rows(), models::rows(), networks, commands];
    groups.into_iter().flatten().collect()
}
