//! The Noise NK handshake, with ML-KEM beside X25519 so that a recording stays secret from a
//! quantum computer.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;

use snow::params::NoiseParams;
use snow::{Builder, HandshakeState};
use x25519_dalek::{PublicKey, StaticSecret};
use zeroize::Zeroizing;

use crate::channel::Channel;
use crate::message::{Description, Greeting, Hello, Message, Version, Welcome};
use crate::resolver::Resolver;
use crate::{ChannelKey, ProtocolError};

/// Fresh secret randomness for one side of one handshake: an X25519 key and an ML-KEM seed.
pub type Entropy = [u8; 96];

/// More than a Noise message adds to its payload: a key, an ML-KEM key or ciphertext, and tags.
const OVERHEAD: usize = 1280;

/// The client's side, between its greeting and the welcome.
pub struct Initiator(Box<HandshakeState>);

impl Initiator {
    /// Greets the holder of `key`. `hello` is the message that the client sent, byte for byte.
    pub fn greet(
        hello: &[u8],
        version: Version,
        key: &ChannelKey,
        entropy: &Entropy,
    ) -> Result<(Self, Greeting), ProtocolError> {
        let prologue = prologue(version, hello);
        let builder = builder(&prologue, entropy)?.remote_public_key(key)?;
        let mut state = Box::new(builder.build_initiator()?);
        let greeting = Greeting(write(&mut state, &[])?);
        Ok((Self(state), greeting))
    }

    /// Ends the handshake.
    pub fn finish(mut self, welcome: &Welcome) -> Result<(Channel, Description), ProtocolError> {
        let description = Description::decode(&read(&mut self.0, &welcome.0)?)?;
        let (sending, receiving) = self.0.dangerously_get_raw_split();
        Ok((Channel::new(sending, receiving), description))
    }
}

/// The trusted application's side: its static key.
pub struct Responder {
    secret: Zeroizing<[u8; 32]>,
    public: ChannelKey,
}

impl Responder {
    /// A responder with a fresh random key.
    pub fn new(secret: Zeroizing<[u8; 32]>) -> Self {
        Self { public: PublicKey::from(&StaticSecret::from(*secret)).to_bytes(), secret }
    }

    /// The key that evidence must bind.
    pub fn key(&self) -> &ChannelKey {
        &self.public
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
        let builder = builder(&prologue, entropy)?.local_private_key(&*self.secret)?;
        let mut state = Box::new(builder.build_responder()?);
        read(&mut state, &greeting.0)?;
        let welcome = Welcome(write(&mut state, &description.encode())?);
        let (receiving, sending) = state.dangerously_get_raw_split();
        Ok((Channel::new(sending, receiving), welcome))
    }
}

fn prologue(version: Version, hello: &[u8]) -> Vec<u8> {
    [b"circlegame", &version.0.to_le_bytes()[..], hello].concat()
}

fn builder<'a>(prologue: &'a [u8], entropy: &Entropy) -> Result<Builder<'a>, snow::Error> {
    // `snow` can parse only one KEM's name. Our resolver supplies ML-KEM whatever is asked for,
    // and the name that is hashed says so.
    let mut params: NoiseParams = "Noise_NKhfs_25519+Kyber1024_AESGCM_SHA256".parse()?;
    params.name = "Noise_NKhfs_25519+MLKEM768_AESGCM_SHA256".into();
    Builder::with_resolver(params, Box::new(Resolver::new(entropy))).prologue(prologue)
}

fn write(state: &mut HandshakeState, payload: &[u8]) -> Result<Vec<u8>, snow::Error> {
    let mut message = vec![0; payload.len() + OVERHEAD];
    let len = state.write_message(payload, &mut message)?;
    message.truncate(len);
    Ok(message)
}

fn read(state: &mut HandshakeState, message: &[u8]) -> Result<Vec<u8>, snow::Error> {
    let mut payload = vec![0; message.len()];
    let len = state.read_message(message, &mut payload)?;
    payload.truncate(len);
    Ok(payload)
}

impl From<snow::Error> for ProtocolError {
    fn from(_: snow::Error) -> Self {
        Self::Handshake
    }
}

#[cfg(test)]
mod tests {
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
