//! The messages whose contents are public.
//!
//! Each is a type byte and then its fields in `postcard`. A reader ignores bytes after the fields
//! that it knows, so a later release can add more.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use circlegame_core::Engine;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use crate::frame::RequestId;
use crate::{ChannelKey, Evidence, ProtocolError};

/// The versions of the protocol that this release speaks.
pub const VERSIONS: &[Version] = &[Version(1)];

/// A version of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version(pub u16);

/// A message with a type byte and a bounded length.
pub trait Message: Serialize + DeserializeOwned {
    /// The first byte.
    const TYPE: u8;
    /// The most bytes that a reader takes.
    const MAX_LEN: usize;

    /// The message's bytes.
    fn encode(&self) -> Vec<u8> {
        postcard::to_extend(self, alloc::vec![Self::TYPE]).expect("plain data always encodes")
    }

    /// Reads a message of this type.
    fn decode(bytes: &[u8]) -> Result<Self, ProtocolError> {
        match bytes {
            [first, fields @ ..] if *first == Self::TYPE && bytes.len() <= Self::MAX_LEN => {
                postcard::from_bytes(fields).map_err(|_| ProtocolError::Malformed)
            }
            _ => Err(ProtocolError::Malformed),
        }
    }
}

macro_rules! messages {
    ($($name:ident = $type:literal, $max_len:expr;)*) => {$(
        impl Message for $name {
            const TYPE: u8 = $type;
            const MAX_LEN: usize = $max_len;
        }
    )*};
}

messages! {
    Hello = 1, 1 << 10;
    Offer = 2, 256 << 10;
    Greeting = 3, 4 << 10;
    Welcome = 4, 16 << 10;
    Refusal = 5, 1 << 10;
    Description = 6, 8 << 10;
    KeyHello = 7, Hello::MAX_LEN;
}

/// The client's first message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// The versions that the client speaks.
    pub versions: Vec<Version>,
    /// The dictionary that it wants, for a server that has several.
    pub dictionary: String,
}

impl Hello {
    /// Reads a hello, or the one in a [`KeyHello`].
    pub fn decode_either(bytes: &[u8]) -> Result<Self, ProtocolError> {
        Self::decode(bytes).or_else(|_| Ok(KeyHello::decode(bytes)?.0))
    }

    /// The newest version that both sides speak. The trusted application works this out for
    /// itself, so a host that offers an older one breaks the handshake.
    pub fn negotiate(&self) -> Result<Version, ProtocolError> {
        let common = VERSIONS.iter().filter(|version| self.versions.contains(version));
        common.max().copied().ok_or(ProtocolError::NoCommonVersion)
    }
}

/// In place of a [`Hello`], from a provider who brings the key of a secret dictionary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyHello(pub Hello);

/// The server's reply to a [`Hello`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    /// The version that the rest of the session speaks.
    pub version: Version,
    /// The trusted application's key.
    pub channel_key: ChannelKey,
    /// The proof that it is.
    pub evidence: Evidence,
}

/// The first Noise message, from the client. Its payload is empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Greeting(pub Vec<u8>);

/// The second Noise message, from the trusted application. Its payload is a [`Description`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome(pub Vec<u8>);

/// What a trusted application serves. It travels only inside the channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    /// The dictionary's signed header.
    pub header: Vec<u8>,
    /// The engine that the host chose.
    pub engine: Engine,
    /// Whether that engine hides queries from a host that sees every address. With this, a client
    /// can accept an engine that is newer than itself. It is false if that rests on a device.
    pub oblivious: bool,
    /// The most queries in one frame.
    pub max_queries: u16,
    /// The key of that device. Only then are there bytes for it.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "if_present")]
    pub device: Option<ChannelKey>,
}

fn if_present<'de, D: Deserializer<'de>>(fields: D) -> Result<Option<ChannelKey>, D::Error> {
    Ok(Option::deserialize(fields).unwrap_or_default())
}

/// The host will not pass a frame on, or ends the session. Nothing authenticates this, so it can
/// only ever lead to a retry or an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// The request that gets no answer, or `None` for the whole session.
    pub request: Option<RequestId>,
    /// Why.
    pub reason: Reason,
}

/// An open code for why a server refused. Codes below 100 are worth another try.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reason(pub u16);

impl Reason {
    /// A queue or a table of sessions is full.
    pub const BUSY: Self = Self(1);
    /// The trusted application is not running, or failed during the cycle.
    pub const FAILED: Self = Self(2);
    /// The server is shutting down, and takes no new work.
    pub const DRAINING: Self = Self(3);
    /// The dictionary is secret, and no trusted application has it in service yet.
    pub const LOCKED: Self = Self(4);
    /// A message was malformed, forged or replayed.
    pub const BAD_MESSAGE: Self = Self(100);
    /// A message is longer than its type allows, or a frame has more queries than a batch.
    pub const TOO_LARGE: Self = Self(101);
    /// The server speaks none of the client's versions.
    pub const NO_COMMON_VERSION: Self = Self(102);
    /// A key was brought, but no trusted application waits for one.
    pub const NO_KEY_WANTED: Self = Self(103);
    /// The key that was brought is not the dictionary's.
    pub const WRONG_KEY: Self = Self(104);
    /// The server has several dictionaries, and none has the name in the hello.
    pub const UNKNOWN_DICTIONARY: Self = Self(105);
    /// The client's token has too little of its quota left for the request. It comes back over time,
    /// but too slowly for a call to wait.
    pub const OVER_QUOTA: Self = Self(106);
    /// The request has more queries than a token's whole quota, so it can never pass.
    pub const LARGER_THAN_QUOTA: Self = Self(107);

    /// Whether the same request may succeed later.
    pub fn is_transient(self) -> bool {
        self.0 < 100
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::BUSY => "it is busy",
            Self::FAILED => "its trusted application failed",
            Self::DRAINING => "it is shutting down",
            Self::LOCKED => "its secret dictionary is not unlocked yet",
            Self::BAD_MESSAGE => "it received a damaged message",
            Self::TOO_LARGE => "the request is too large",
            Self::NO_COMMON_VERSION => "it speaks none of this client's protocol versions",
            Self::NO_KEY_WANTED => "it waits for no key",
            Self::WRONG_KEY => "the key does not fit its dictionary",
            Self::UNKNOWN_DICTIONARY => "it serves no dictionary of the name that was asked for",
            Self::OVER_QUOTA => "too little of the token's quota is left, so ask again later",
            Self::LARGER_THAN_QUOTA => "the request has more queries than the token's whole quota",
            Self(code) => return write!(f, "reason {code}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use super::*;

    fn hello(versions: &[u16]) -> Hello {
        Hello { versions: versions.iter().copied().map(Version).collect(), dictionary: "a".into() }
    }

    #[test]
    fn a_later_client_meets_this_release_at_a_version_that_both_speak() {
        assert_eq!(hello(&[7, 1, 2]).negotiate(), Ok(Version(1)));
        assert_eq!(hello(&[2]).negotiate(), Err(ProtocolError::NoCommonVersion));
    }

    #[test]
    fn added_fields_are_ignored_up_to_the_bound() {
        let mut bytes = hello(&[1]).encode();
        assert_eq!(bytes, [1, 1, 1, 1, b'a']);
        bytes.resize(Hello::MAX_LEN, 9);
        assert_eq!(Hello::decode(&bytes), Ok(hello(&[1])));
        bytes.push(9);
        assert_eq!(Hello::decode(&bytes), Err(ProtocolError::Malformed));
    }

    #[test]
    fn a_device_key_follows_the_fields_of_any_other_description() {
        let (header, engine) = (vec![9], Engine::TRUSTORE);
        let plain = Description { header, engine, oblivious: false, max_queries: 5, device: None };
        let with_device = Description { device: Some([3; 32]), ..plain.clone() };
        assert_eq!(plain.encode(), [6, 1, 9, 7, 0, 5]);
        assert_eq!(with_device.encode(), [&plain.encode()[..], &[1], &[3; 32]].concat());
        for description in [plain, with_device] {
            assert_eq!(Description::decode(&description.encode()), Ok(description));
        }
    }

    #[test]
    fn another_type_a_cut_and_a_huge_length_are_malformed() {
        let huge = vec![1, 0xff, 0xff, 0xff, 0xff, 0xff, 0x0f];
        for bytes in [vec![], vec![2, 1, 1, 1, b'a'], vec![1, 1, 1, 1], huge] {
            assert_eq!(Hello::decode(&bytes), Err(ProtocolError::Malformed));
        }
    }
}
