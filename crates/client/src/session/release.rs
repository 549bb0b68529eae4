//! Hands the key of a secret dictionary to a trusted application that has passed the policy.

use std::sync::Arc;

use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::{FrameType, RequestId};
use circlegame_protocol::message::{KeyHello, Message, Welcome};

use super::handshake::{Attested, Connecting, Served, check_refusal, expect, hello};
use crate::floor::SharedFloor;
use crate::{DictionaryInfo, DictionaryKeys, Error, Policy, ProtocolError, UnixTime};

impl Connecting {
    /// Like [`Self::new`], to reach a trusted application that waits for a key. Go on with
    /// [`Self::attest`], and then [`Attested::release`].
    pub fn for_release(policy: Policy) -> (Self, Vec<u8>) {
        let hello = KeyHello(hello(&policy)).encode();
        Self::start(policy, SharedFloor::default(), hello)
    }
}

impl Attested {
    /// Ends the handshake, judges the dictionary that is being loaded, and returns the message that
    /// carries its key. No policy lets a key go to an engine that is not oblivious.
    pub fn release(
        mut self,
        reply: &[u8],
        keys: &DictionaryKeys,
        now: UnixTime,
    ) -> Result<(Released, Vec<u8>), Error> {
        let (mut channel, description) = self.initiator.finish(&expect::<Welcome>(reply)?)?;
        self.policy.allow_paged = false;
        let served = Served::accept(&description, &mut self.policy, &self.floor, now)?;
        let dictionary = Arc::unwrap_or_clone(served.dictionary);
        let key = keys.find(dictionary.header()).ok_or_else(|| Error::KeyMissing {
            name: dictionary.name().into(),
            version: dictionary.version(),
        })?;
        let parts = [&dictionary.header().digest()[..], key.bytes()];
        let mut frame = Vec::new();
        channel.seal(FrameType::Key, RequestId(0), 1, parts.into_iter(), &mut frame);
        Ok((Released { channel, dictionary }, frame))
    }
}

/// A key that is on its way.
pub struct Released {
    channel: Channel,
    dictionary: DictionaryInfo,
}

impl Released {
    /// The dictionary that the key is for.
    pub fn dictionary(&self) -> &DictionaryInfo {
        &self.dictionary
    }

    /// Checks the trusted application's receipt. After an error, it may still have the key.
    pub fn confirm(mut self, reply: &[u8]) -> Result<(), Error> {
        check_refusal(reply)?;
        let mut frame = reply.to_vec();
        let (envelope, digest) = self.channel.open(&mut frame)?;
        let is_receipt =
            envelope.kind == FrameType::Receipt && digest == self.dictionary.header().digest();
        if is_receipt { Ok(()) } else { Err(ProtocolError::Malformed.into()) }
    }
}
