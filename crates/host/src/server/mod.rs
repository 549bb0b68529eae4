//! The WebSocket server. Tasks carry the connections, each instance of the trusted application has
//! a thread of its own, and each dictionary has one more that brings in its new versions.
//!
//! Requests come from `net`, and reloads from `reload`. Both call `worker`, which calls neither.

mod access;
mod builder;
mod catalog;
mod handle;
mod limits;
mod log;
mod metrics;
mod net;
mod quota;
mod reload;
mod retained;
mod sources;
mod starter;
mod validity;
mod worker;

pub use builder::ServerBuilder;
pub use handle::Server;
pub use reload::ReloadError;
