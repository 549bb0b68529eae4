//! The connections. One goes from the listener through its HTTP request to a WebSocket, which
//! carries a client's session or a provider's key to a worker.

mod connection;
mod frame_limit;
mod http;
mod key_release;
mod listener;
mod socket;
mod state;

pub(super) use listener::Listener;
pub(super) use state::ServerState;
