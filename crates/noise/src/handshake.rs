//! The two messages: a greeting with no payload, and a welcome.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;

use snow::params::NoiseParams;
use snow::{Builder, HandshakeState};
use x25519_dalek::StaticSecret;
use zeroize::Zeroizing;

use crate::resolver::Resolver;
use crate::{Forged, Key, Primitives};

/// Fresh secret randomness for one side of one handshake: an X25519 key and an ML-KEM seed.
pub type Entropy = [u8; 96];

/// A responder's public X25519 key.
pub type PublicKey = [u8; 32];

/// More than a message adds to its payload: a key, an ML-KEM key or ciphertext, and tags.
const OVERHEAD: usize = 1280;

/// One side's keys, after the handshake.
pub struct TransportKeys {
    /// For what it seals.
    pub sending: Zeroizing<Key>,
    /// For what it opens.
    pub receiving: Zeroizing<Key>,
}

/// The initiator, between its greeting and the welcome.
pub struct Initiator(Box<HandshakeState>);

impl Initiator {
    /// Returns the greeting for the holder of `key`.
    pub fn greet<P: Primitives>(
        prologue: &[u8],
        key: &PublicKey,
        entropy: &Entropy,
    ) -> Result<(Self, Vec<u8>), Forged> {
        let builder = builder::<P>(prologue, entropy, [0; _])?.remote_public_key(key)?;
        let mut state = Box::new(builder.build_initiator()?);
        let greeting = write(&mut state, &[])?;
        Ok((Self(state), greeting))
    }

    /// Ends the handshake, and returns the welcome's payload.
    pub fn finish(mut self, welcome: &[u8]) -> Result<(TransportKeys, Vec<u8>), Forged> {
        let payload = read(&mut self.0, welcome)?;
        let (sending, receiving) = self.0.dangerously_get_raw_split();
        Ok((TransportKeys { sending: sending.into(), receiving: receiving.into() }, payload))
    }
}

/// A responder's static key.
pub struct KeyPair {
    /// The secret half.
    pub secret: Zeroizing<[u8; 32]>,
    /// The public half. If it is not that secret's, every handshake fails.
    pub public: PublicKey,
}

impl KeyPair {
    /// Computes the public half.
    pub fn new(secret: Zeroizing<[u8; 32]>) -> Self {
        let public = x25519_dalek::PublicKey::from(&StaticSecret::from(*secret)).to_bytes();
        Self { secret, public }
    }

    /// Returns the welcome for a greeting.
    pub fn welcome<P: Primitives>(
        &self,
        prologue: &[u8],
        greeting: &[u8],
        payload: &[u8],
        entropy: &Entropy,
    ) -> Result<(TransportKeys, Vec<u8>), Forged> {
        let builder = builder::<P>(prologue, entropy, self.public)?;
        let mut state = Box::new(builder.local_private_key(&*self.secret)?.build_responder()?);
        read(&mut state, greeting)?;
        let welcome = write(&mut state, payload)?;
        let (receiving, sending) = state.dangerously_get_raw_split();
        Ok((TransportKeys { sending: sending.into(), receiving: receiving.into() }, welcome))
    }
}

fn builder<'a, P: Primitives>(
    prologue: &'a [u8],
    entropy: &Entropy,
    own_key: PublicKey,
) -> Result<Builder<'a>, snow::Error> {
    // `snow` can parse only one KEM's name. Our resolver supplies ML-KEM whatever is asked for,
    // and the name that is hashed says so.
    let mut params: NoiseParams = "Noise_NKhfs_25519+Kyber1024_AESGCM_SHA256".parse()?;
    params.name = "Noise_NKhfs_25519+MLKEM768_AESGCM_SHA256".into();
    let resolver = Box::new(Resolver::<P>::new(entropy, own_key));
    Builder::with_resolver(params, resolver).prologue(prologue)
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

impl From<snow::Error> for Forged {
    fn from(_: snow::Error) -> Self {
        Self
    }
}
