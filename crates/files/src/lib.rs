//! Bounded reads and atomic writes, with errors that name the file.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("classes.txt");
//! gridsight_files::write(&path, "\u{feff}cat\n")?;
//! assert_eq!(gridsight_files::read_text(&path, 1024)?, "cat\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Read a file, never waiting on a named pipe | [`read`], [`read_text`], [`open`] |
//! | Replace a file in one step | [`write`](fn@write), [`write_with`] |
//! | Build a folder, or let another program write a file | [`Draft`] |
//! | Keep an output from replacing an input | [`Protected`] |

mod cleanup;
mod draft;
mod error;
mod names;
mod protected;
mod read;
mod write;

pub use cleanup::{discard_drafts_then, remove_drafts};
pub use draft::Draft;
pub use error::Error;
pub use names::has_extension;
pub use protected::Protected;
pub use read::{open, read, read_text};
pub use write::{Durability, write, write_with};
