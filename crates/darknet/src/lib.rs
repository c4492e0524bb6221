#![doc = include_str!("../README.md")]

mod cfg;
mod error;
mod export;
mod header;
mod import;
mod names;
mod network;
mod weights;

pub use error::Error;
pub use export::{Export, export};
pub use import::parse_cfg;
pub use names::{find_names, note_on_names};
pub use network::{Network, Options, open, open_parts, open_spec};
pub use weights::Coverage;
