//! The device's logic in this process.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;

use circlegame_noise::{KeyPair, Ring};

use crate::device::{DEVELOPMENT_SECRET, Device, LEAST_WORDS};
use crate::wire::{BLOCK_LEN, Block, Head, MAX_BLOCKS};
use crate::{DeviceKey, Entropy, Transport};

/// A device for development and tests, from the same source as the firmware. **It protects
/// nothing:** its key is published, and the host can watch its memory.
pub struct Model {
    device: Device<Ring, Vec<u32>>,
    mailbox: Box<[Block; MAX_BLOCKS]>,
    draw: Box<dyn FnMut(&mut Entropy) + Send>,
}

/// A packet is not as long as its head says. A board would wait for the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the packet is not as long as its head says")]
pub struct BadLength;

impl Model {
    /// With `capacity` bytes of memory, or 8 KiB if that is more. `draw` gives the randomness for each
    /// handshake.
    pub fn new(capacity: u32, draw: impl FnMut(&mut Entropy) + Send + 'static) -> Self {
        Self::with_secret(DEVELOPMENT_SECRET, capacity, draw)
    }

    /// The same with another key, as a hostile host's own device would have.
    #[doc(hidden)]
    pub fn with_secret(
        secret: [u8; 32],
        capacity: u32,
        draw: impl FnMut(&mut Entropy) + Send + 'static,
    ) -> Self {
        let memory = vec![0; LEAST_WORDS.max(capacity as usize / 4)];
        let device = Device::new(KeyPair::new(secret.into()), memory);
        Self { device, mailbox: Box::new([[0; _]; _]), draw: Box::new(draw) }
    }

    /// Its public key.
    pub fn key(&self) -> DeviceKey {
        self.device.key()
    }
}

impl Transport for Model {
    type Error = BadLength;

    fn exchange(&mut self, packet: &mut [u8]) -> Result<(), BadLength> {
        let len = Head::read(packet).map(|head| head.packet_blocks() * BLOCK_LEN);
        let len = len.filter(|len| *len == packet.len()).ok_or(BadLength)?;
        bytemuck::cast_slice_mut(&mut self.mailbox[..])[..len].copy_from_slice(packet);
        self.device.serve(&mut self.mailbox, &mut self.draw);
        packet.copy_from_slice(&bytemuck::cast_slice(&self.mailbox[..])[..len]);
        Ok(())
    }
}
