//! A session's handshake: what its prologue binds, and what its welcome carries.

use alloc::vec::Vec;

pub use circlegame_noise::Entropy;
use circlegame_noise::{Forged, KeyPair, Ring};
use zeroize::Zeroizing;

use crate::channel::Channel;
use crate::message::{Description, Greeting, Hello, Message, Version, Welcome};
use crate::{ChannelKey, ProtocolError};

/// The client's side, between its greeting and the welcome.
pub struct Initiator(circlegame_noise::Initiator);

impl Initiator {
    /// Greets the holder of `key`. `hello` is the message that the client sent, byte for byte.
    pub fn greet(
        hello: &[u8],
        version: Version,
        key: &ChannelKey,
        entropy: &Entropy,
    ) -> Result<(Self, Greeting), ProtocolError> {
        let greeted =
            circlegame_noise::Initiator::greet::<Ring>(&prologue(version, hello), key, entropy);
        let (initiator, greeting) = greeted.map_err(failed)?;
        Ok((Self(initiator), Greeting(greeting)))
    }

    /// Ends the handshake.
    pub fn finish(self, welcome: &Welcome) -> Result<(Channel, Description), ProtocolError> {
        let (keys, payload) = self.0.finish(&welcome.0).map_err(failed)?;
        Ok((Channel::new(keys), Description::decode(&payload)?))
    }
}

/// The trusted application's side: its static key.
pub struct Responder(KeyPair);

impl Responder {
    /// A responder with a fresh random key.
    pub fn new(secret: Zeroizing<[u8; 32]>) -> Self {
        Self(KeyPair::new(secret))
    }

    /// The key that evidence must bind.
    pub fn key(&self) -> &ChannelKey {
        &self.0.public
    }

    /// Answers a client's first two messages.
    pub fn welcome(
        &self,
        hello: &[u8],
        greeting: &Greeting,
        description: &Description,
        entropy: &Entropy,
    ) -> Result<(Channel, Welcome), ProtocolError> {
        let prologue = prologue(Hello::decode_either(hello)?.negotiate()?, hello);
        let welcomed =
            self.0.welcome::<Ring>(&prologue, &greeting.0, &description.encode(), entropy);
        let (keys, welcome) = welcomed.map_err(failed)?;
        Ok((Channel::new(keys), Welcome(welcome)))
    }
}

fn prologue(version: Version, hello: &[u8]) -> Vec<u8> {
    [b"circlegame", &version.0.to_le_bytes()[..], hello].concat()
}

fn failed(_: Forged) -> ProtocolError {
    ProtocolError::Handshake
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use circlegame_core::Engine;

    use super::*;
    use crate::frame::{FrameType, RequestId};

    fn hello(versions: &[u16]) -> Vec<u8> {
        let versions = versions.iter().copied().map(Version).collect();
        Hello { versions, dictionary: "apps".into() }.encode()
    }

    fn shake(
        sent: &[u8],
        relayed: &[u8],
        key: Option<ChannelKey>,
    ) -> Result<(Channel, Channel), ProtocolError> {
        let responder = Responder::new([3; 32].into());
        let description = Description {
            header: vec![9],
            engine: Engine::ROUTED,
            oblivious: true,
            max_queries: 5,
            device: None,
        };
        let key = key.unwrap_or(*responder.key());
        let (initiator, greeting) = Initiator::greet(sent, Version(1), &key, &[1; 96])?;
        // An X25519 key, a sealed ML-KEM-768 key, and the empty payload's tag.
        assert_eq!(greeting.0.len(), 32 + (1184 + 16) + 16);
        let (ta, welcome) = responder.welcome(relayed, &greeting, &description, &[2; 96])?;
        let (client, described) = initiator.finish(&welcome)?;
        assert_eq!(described, description);
        Ok((client, ta))
    }

    #[test]
    fn both_ends_get_the_same_keys() {
        let (mut client, mut ta) = shake(&hello(&[1]), &hello(&[1]), None).unwrap();
        let mut frame = Vec::new();
        ta.seal(FrameType::Answers, RequestId(0), 1, [&b"hi"[..]].into_iter(), &mut frame);
        assert_eq!(client.open(&mut frame).unwrap().1, b"hi");
    }

    #[test]
    fn a_host_cannot_hide_a_version_from_the_hello() {
        let outcome = shake(&hello(&[1, 2]), &hello(&[1]), None);
        assert_eq!(outcome.err(), Some(ProtocolError::Handshake));
    }

    #[test]
    fn another_key_and_a_low_order_key_fail() {
        for key in [*Responder::new([4; 32].into()).key(), [0; 32]] {
            let outcome = shake(&hello(&[1]), &hello(&[1]), Some(key));
            assert_eq!(outcome.err(), Some(ProtocolError::Handshake));
        }
    }
}
