//! The client against stand-ins for servers, which misbehave on cue.

mod future;
mod items;
mod mock;
mod retries;
mod shards;
mod transport;
