//! The constant-time bottom layer of circlegame: secret types, vector kernels and an oblivious
//! gather.
//!
//! No branch, address or length in it depends on a [`Secret`].
//! It is an internal part of the `circlegame` crate, and its API can change in any release.

#![no_std]

#[cfg(target_endian = "big")]
compile_error!("dictionaries are read as little-endian words");

extern crate alloc;

pub mod blocks;
mod gather;
mod heap;
mod kernel;
mod line;
pub mod reference;
mod secret;
mod sort;

pub use gather::{Gather, Reach, ShuffledTable, Table};
pub use heap::WipeOnFree;
pub use kernel::Kernel;
pub use line::{LANES, Line, SlotWidth};
pub use secret::{OutOfMemory, Secret, SecretVec, Verdict, classify, declassify, wipe};
pub use sort::{Sorter, count_below};
