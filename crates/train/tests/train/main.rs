//! `Trainer` as a library, on pictures that exist only in memory.

mod learning;
mod resuming;
mod trial;
mod unreadable;
