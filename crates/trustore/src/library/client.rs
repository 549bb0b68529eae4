//! The three requests, over a transport.

use super::{Access, Channel, ClientError, Error, Handshake, ObjectId, Packet, Span, host};
use crate::{DeviceKey, Entropy};

/// Carries packets to a device. It is not trusted.
pub trait Transport {
    /// Why it could not.
    type Error;

    /// Sends a packet, and puts the reply in its place. The two have one length.
    fn exchange(&mut self, packet: &mut [u8]) -> Result<(), Self::Error>;
}

impl<T: Transport + ?Sized> Transport for &mut T {
    type Error = T::Error;

    fn exchange(&mut self, packet: &mut [u8]) -> Result<(), T::Error> {
        (**self).exchange(packet)
    }
}

/// A channel with its transport. Dropping it frees its objects.
pub struct Client<T: Transport> {
    transport: T,
    channel: Channel,
    packet: Packet,
}

impl<T: Transport> Client<T> {
    /// Opens a channel that only the holder of `device` can read. `entropy` must be fresh from a secure
    /// generator.
    pub fn connect(
        mut transport: T,
        device: &DeviceKey,
        entropy: &Entropy,
    ) -> Result<Self, ClientError<T::Error>> {
        let mut packet = Packet::default();
        let handshake = Handshake::start(device, entropy, &mut packet)?;
        transport.exchange(packet.bytes()).map_err(ClientError::Transport)?;
        Ok(Self { transport, channel: handshake.finish(&mut packet)?, packet })
    }

    /// Allocates an object of `len` zeros.
    pub fn alloc(&mut self, len: u32) -> Result<ObjectId, ClientError<T::Error>> {
        self.packet.alloc(len);
        self.exchange().map(|()| self.packet.object())
    }

    /// Wipes and frees an object.
    pub fn dealloc(&mut self, object: ObjectId) -> Result<(), ClientError<T::Error>> {
        self.packet.dealloc(object);
        self.exchange()
    }

    /// Makes equal accesses in order, in as few packets as hold them. `data` has a span for each: what
    /// it writes, and afterwards what it found.
    pub fn access(
        &mut self,
        span: Span,
        accesses: &[Access],
        data: &mut [u8],
    ) -> Result<(), ClientError<T::Error>> {
        self.access_each(span, accesses.iter().copied(), data)
    }

    /// The same from an iterator, so that a caller makes no copy of secrets that it must wipe.
    pub(super) fn access_each(
        &mut self,
        span: Span,
        mut accesses: impl ExactSizeIterator<Item = Access>,
        data: &mut [u8],
    ) -> Result<(), ClientError<T::Error>> {
        let (width, most) = (span.width(), span.per_packet());
        if width == 0 || most == 0 || accesses.len().checked_mul(width) != Some(data.len()) {
            return Err(Error::BadShape.into());
        }
        let mut outcome = Ok(());
        for data in data.chunks_mut(most * width) {
            self.packet.accesses(span, accesses.len().min(most))?;
            for (number, (data, access)) in data.chunks(width).zip(&mut accesses).enumerate() {
                self.packet.set(number, access);
                self.packet.data(number).copy_from_slice(data);
            }
            match self.exchange() {
                refusal @ Err(ClientError::Device(Error::Refused)) => outcome = refusal,
                other => other?,
            }
            for (number, data) in data.chunks_mut(width).enumerate() {
                data.copy_from_slice(self.packet.data(number));
            }
            self.packet.wipe();
        }
        outcome
    }

    /// Its transport.
    pub fn transport_mut(&mut self) -> &mut T {
        &mut self.transport
    }

    fn exchange(&mut self) -> Result<(), ClientError<T::Error>> {
        self.channel.seal(&mut self.packet);
        self.transport.exchange(self.packet.bytes()).map_err(ClientError::Transport)?;
        Ok(self.channel.open(&mut self.packet)?)
    }
}

impl<T: Transport> Drop for Client<T> {
    fn drop(&mut self) {
        host::close(&mut self.transport, self.channel.id).ok();
    }
}
