//! An honest provider, who brings the key of a secret dictionary.

use circlegame_client::session::{Connecting, Released};
use circlegame_core::DictionaryKeys;
use circlegame_host::Dictionary;
use circlegame_ta::Fault;
use circlegame_ta::boundary::{Call, SessionId};

use super::{ManualHost, NOW};
use crate::fixtures::keys;

/// A sealed key, in the host's hands.
pub struct SealedKey {
    /// The channel that it is for.
    pub channel: SessionId,
    /// The frame.
    pub frame: Vec<u8>,
    /// The provider's end.
    pub provider: Released,
}

impl ManualHost {
    /// Relays a release faithfully.
    pub fn release(&mut self, dictionary: &Dictionary) -> Result<(), Fault> {
        let SealedKey { channel, frame, provider } = self.seal_key(dictionary).unwrap();
        provider.confirm(&self.deliver(channel, &frame)?).unwrap();
        Ok(())
    }

    /// Relays the handshake of a provider who has the key of this dictionary alone.
    pub fn seal_key(
        &mut self,
        dictionary: &Dictionary,
    ) -> Result<SealedKey, Box<dyn std::error::Error>> {
        self.seal_key_from(&keys(dictionary))
    }

    /// Relays the handshake of a provider who has these keys.
    pub fn seal_key_from(
        &mut self,
        keys: &DictionaryKeys,
    ) -> Result<SealedKey, Box<dyn std::error::Error>> {
        let (connecting, hello) = Connecting::for_release(self.policy());
        let (attested, greeting) = connecting.attest(&self.offer(), NOW, &[0xee; 96])?;
        let deliveries = self.send(Call::OpenRelease(hello.len() as u16), [&hello, &greeting])?;
        let [(channel, welcome)] = deliveries.try_into().unwrap();
        let (provider, frame) = attested.release(&welcome, keys, NOW)?;
        Ok(SealedKey { channel, frame, provider })
    }

    /// Hands the application a key's frame, and returns the receipt.
    pub fn deliver(&mut self, channel: SessionId, frame: &[u8]) -> Result<Vec<u8>, Fault> {
        let [(_, receipt)] = self.send(Call::Release(channel), [frame, &[]])?.try_into().unwrap();
        Ok(receipt)
    }
}
