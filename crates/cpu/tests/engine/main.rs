//! The engine against a plain interpreter, and under the ways that programs call it.

mod accuracy;
mod agreement;
mod allocation;
mod calling;
mod interpreter;
mod networks;
