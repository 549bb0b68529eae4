//! The list readers, on made-up lists in the forms that real ones have.

mod containers;
mod hashes;
mod json;
mod names;
mod passwords;
mod support;
mod tables;
