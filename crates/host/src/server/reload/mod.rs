//! New versions of the dictionary. The watcher notices one, the rules judge it, and the reloader
//! moves the workers to it.

mod error;
mod reloader;
mod rules;
mod watcher;

pub use error::ReloadError;
pub(super) use reloader::Reloader;
pub(super) use watcher::{ReloadRequest, spawn_watcher};
