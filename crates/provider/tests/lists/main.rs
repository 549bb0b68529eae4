//! The list readers, on made-up lists in the forms that real ones have.

mod containers;
mod hashes;
mod json;
mod names;
mod network;
mod passwords;
mod records;
mod reports;
mod saving;
mod support;
mod tables;
mod values;
