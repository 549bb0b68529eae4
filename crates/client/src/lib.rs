//! The client of circlegame. It attests a trusted application, judges the dictionary that it
//! serves, and asks it about identifiers over a channel that the host cannot read.
//!
//! Most programs want `Client` or `blocking::Client`, from the `websocket` feature. Its rules are
//! in [`session`], which does no I/O and needs no feature, for programs with their own transport.

mod answer;
mod device;
mod error;
mod floor;
#[cfg(feature = "identities")]
mod identities;
mod item;
#[cfg(feature = "websocket")]
mod net;
mod policy;
pub mod session;
mod verifier;

pub use answer::Answer;
pub use circlegame_core::key::{KeyError, ProviderKey};
pub use circlegame_core::{
    DictionaryInfo, DictionaryKeys, DictionaryKeysError, Engine, Identifier, IdentifierError, Kind,
    PatchInfo, Purpose, Region, Term, UnixTime, Value, ValueType, Values,
};
pub use circlegame_protocol::message::Reason;
pub use circlegame_protocol::{ChannelKey, Evidence, EvidenceType, ProtocolError};
pub use device::{Board, TrustOrePin};
pub use error::{Error, ShardError, Unavailable, Untrusted};
#[cfg(feature = "identities")]
pub use identities::{Identities, IdentitiesError, PinError, TrustZonePin};
#[cfg(feature = "sgx")]
pub use identities::{QuoteError, VerifiedQuote};
pub use item::{FileHasher, Item};
#[cfg(feature = "websocket")]
pub use net::{Client, ClientBuilder, Connected, Lazy, blocking};
pub use policy::Policy;
pub use verifier::{Assurance, Attestation, Rejection, Verifier};
