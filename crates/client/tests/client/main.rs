//! The client against stand-ins for servers, which misbehave on cue.

mod fixtures;
mod inquiry;
mod memory;
#[cfg(feature = "websocket")]
mod net;
mod terms;
