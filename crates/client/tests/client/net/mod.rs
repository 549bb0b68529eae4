//! The WebSocket client, on loopback.

mod future;
mod items;
mod lifetime;
mod mock;
mod proxy;
mod retries;
mod shards;
mod transport;
