//! The WebSocket client, on loopback.

mod future;
mod items;
mod mock;
mod retries;
mod shards;
mod transport;
