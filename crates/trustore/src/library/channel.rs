//! The channel to a device, without I/O.

use circlegame_noise::{Initiator, Primitives, Ring, Tag, TransportKeys};

use super::{Error, Packet};
use crate::wire::{BLOCK_LEN, GREETING_LEN, Head, PROLOGUE, WELCOME_LEN, kind};
use crate::{DeviceKey, Entropy};

/// A channel that waits for the device's welcome.
pub struct Handshake(Initiator);

impl Handshake {
    /// Makes `packet` a greeting that only the holder of `device` can answer. `entropy` must be fresh
    /// from a secure generator.
    pub fn start(
        device: &DeviceKey,
        entropy: &Entropy,
        packet: &mut Packet,
    ) -> Result<Self, Error> {
        let greeted = Initiator::greet::<Ring>(PROLOGUE, device, entropy);
        let (initiator, greeting) = greeted.map_err(|_| Error::Forged)?;
        packet.start(Head::clear(kind::GREET, 0, GREETING_LEN));
        packet.bytes()[BLOCK_LEN..].copy_from_slice(&greeting);
        Ok(Self(initiator))
    }

    /// Takes the reply, in that packet's place.
    pub fn finish(self, packet: &mut Packet) -> Result<Channel, Error> {
        let id = packet.served()?.channel;
        let welcome = packet.bytes()[BLOCK_LEN..].get(..WELCOME_LEN).ok_or(Error::BadShape)?;
        let (keys, _) = self.0.finish(welcome).map_err(|_| Error::Forged)?;
        Ok(Channel { keys, id, sealed: 0 })
    }
}

/// An open channel. The device must get each of its packets once and in order, or it closes.
pub struct Channel {
    keys: TransportKeys,
    pub(super) id: u32,
    sealed: u64,
}

impl Channel {
    /// Seals a request, whose [bytes](Packet::bytes) the host may then see.
    ///
    /// # Panics
    /// If the packet holds no request.
    pub fn seal(&mut self, packet: &mut Packet) {
        packet.set_head(Head { channel: self.id, ..packet.head });
        let (head, text, tag) = parts(packet).expect("the packet holds a request");
        *tag = Ring::seal(&self.keys.sending, self.sealed, head, text);
        self.sealed = self.sealed.checked_add(1).expect("2^64 packets take centuries");
    }

    /// Opens the reply to the last request, in that packet's place.
    pub fn open(&self, packet: &mut Packet) -> Result<(), Error> {
        packet.served()?;
        let nonce = self.sealed.checked_sub(1).ok_or(Error::Forged)?;
        let (head, text, tag) = parts(packet).ok_or(Error::BadShape)?;
        Ring::open(&self.keys.receiving, nonce, head, text, tag).map_err(|_| Error::Forged)?;
        packet.check_outcomes()
    }
}

#[inline(always)]
fn parts(packet: &mut Packet) -> Option<(&[u8], &mut [u8], &mut Tag)> {
    let (head, body) = packet.bytes().split_at_mut(BLOCK_LEN);
    let (text, tag) = body.split_last_chunk_mut()?;
    Some((head, text, tag))
}
