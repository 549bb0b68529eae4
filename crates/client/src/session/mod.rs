//! The client without I/O. The caller carries the messages, sleeps, and supplies time and
//! randomness. The WebSocket client and `Local` are both built on it.
//!
//! # Opening a session
//!
//! Each step gives the value that the next one needs, so no query can be sealed before the
//! evidence and the dictionary have passed the policy:
//!
//! 1. [`Connecting::new`] gives a message to send.
//! 2. [`Connecting::attest`] takes the reply, and gives another.
//! 3. [`Attested::finish`] takes that one's reply, and gives the [`Session`].
//!
//! A list in shards takes a session with each shard. To release the key of a secret dictionary,
//! start with [`Connecting::for_release`].
//!
//! # Asking
//!
//! An [`Inquiry`] holds the rules for one call: it splits the queries into requests, sends each to
//! every shard, merges the replies, and decides when to try again. It says what it needs as a
//! series of [`Action`]s. This is a whole blocking client:
//!
//! ```
//! # use circlegame_client as circlegame;
//! use std::time::{Duration, Instant};
//!
//! use circlegame::session::{Action, Connecting, Entropy, Inquiry, Retry, Session};
//! use circlegame::{Answer, Error, Item, Policy, UnixTime};
//!
//! /// Your WebSocket to one server.
//! trait Socket {
//!     fn connect(&mut self) -> Result<(), Error>;
//!     fn send(&mut self, message: &[u8]) -> Result<(), Error>;
//!     fn receive(&mut self) -> Result<Vec<u8>, Error>;
//! }
//! # use ring::rand::{SystemRandom, generate};
//! # fn secure_random() -> Entropy { generate(&SystemRandom::new()).unwrap().expose() }
//! # fn random_seed() -> u64 { u64::from_le_bytes(generate(&SystemRandom::new()).unwrap().expose()) }
//!
//! /// `start` comes from `Connecting::new(policy)` at first.
//! fn open(socket: &mut impl Socket, start: (Connecting, Vec<u8>)) -> Result<Session, Error> {
//!     let (connecting, hello) = start;
//!     socket.connect()?;
//!     socket.send(&hello)?;
//!     let offer = socket.receive()?;
//!     let (attested, greeting) = connecting.attest(&offer, UnixTime::now(), &secure_random())?;
//!     socket.send(&greeting)?;
//!     attested.finish(&socket.receive()?, UnixTime::now())
//! }
//!
//! fn check(
//!     shards: &mut [(impl Socket, Session)],
//!     policy: &Policy,
//!     items: &[Item],
//! ) -> Result<Vec<Answer>, Error> {
//!     let started = Instant::now();
//!     let retry = Retry::new(policy, Duration::from_secs(30), random_seed());
//!     let mut inquiry = Inquiry::check(items, retry);
//!     while let Some(action) = inquiry.next_action(started.elapsed()) {
//!         act(action, &mut inquiry, shards).unwrap_or_else(|error| inquiry.fail(error));
//!     }
//!     inquiry.finish()
//! }
//!
//! fn act(
//!     action: Action,
//!     inquiry: &mut Inquiry<'_>,
//!     shards: &mut [(impl Socket, Session)],
//! ) -> Result<(), Error> {
//!     match action {
//!         Action::Connect => {
//!             for (socket, session) in shards {
//!                 if !session.is_usable(UnixTime::now()) {
//!                     *session = open(socket, session.reconnect())?;
//!                 }
//!                 inquiry.add_shard(session);
//!             }
//!         }
//!         Action::Send { shard, .. } => {
//!             let (socket, session) = &mut shards[shard];
//!             socket.send(&inquiry.seal(session, UnixTime::now())?.1)?;
//!         }
//!         Action::Receive { shard } => {
//!             let (socket, session) = &mut shards[shard];
//!             inquiry.receive(session.receive(&socket.receive()?, UnixTime::now())?);
//!         }
//!         Action::Sleep(pause) => std::thread::sleep(pause),
//!     }
//!     Ok(())
//! }
//! ```
//!
//! An inquiry sends all of its requests before it waits for a reply, and a server stops reading
//! while its replies go unread. So the socket must take in messages while it sends, as a browser's
//! does. It must also give up a wait after [`Inquiry::time_left`].
//!
//! # Single requests
//!
//! Under an inquiry are [`Session::ask`] and [`Session::receive`] for one request, [`combine`] for
//! the shards' replies to it, and [`Expansion`] for items. A program that calls them itself must
//! ask every shard about the same identifiers, and do its own retries.

mod answer_log;
mod batch;
mod fan_out;
mod handshake;
mod inquiry;
// Public only for the audit.
#[doc(hidden)]
pub mod merge;
mod question;
mod release;
mod requests;
mod retry;
mod shards;
mod terms;

pub use circlegame_protocol::frame::RequestId;
pub use circlegame_protocol::handshake::Entropy;
use circlegame_protocol::message::{Message, Offer};
pub use circlegame_protocol::token::subprotocols;

pub use crate::item::Expansion;
pub use handshake::{Attested, Connecting};
pub use inquiry::{Action, Inquiry};
pub use release::Released;
pub use requests::{Reply, Session};
pub use retry::Retry;
pub use shards::{check_shards, check_shards_on_connecting, combine};
#[doc(hidden)]
pub use terms::{rest_of_pause, stand_in};

/// The longest message that a server sends.
pub const MAX_MESSAGE_LEN: usize = Offer::MAX_LEN;
