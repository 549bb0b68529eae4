//! The way to the device, through the host's storage: one packet in each step, and its reply in the next.

use circlegame_oblivious::declassify;
use circlegame_trustore::{Channel, Packet};

use crate::Fault;
use crate::storage::{HostStorage, Medium};

#[derive(Default)]
pub(super) struct DeviceLink {
    pub(super) packet: Packet,
    /// The host has the packet, and owes its reply.
    pub(super) is_waiting: bool,
}

impl DeviceLink {
    /// Gives the host a packet that holds no secret in the clear.
    #[inline(always)]
    pub(super) fn send(&mut self, storage: &mut HostStorage) {
        storage.write(Medium::Device, 0, self.packet.bytes());
        self.is_waiting = true;
    }

    pub(super) fn seal_and_send(&mut self, channel: &mut Channel, storage: &mut HostStorage) {
        channel.seal(&mut self.packet);
        declassify(self.packet.bytes(), "ciphertext and tag, under a key and a nonce used once");
        self.send(storage);
    }

    /// Puts the reply in the packet's place. False if none was due.
    pub(super) fn receive(&mut self, storage: &mut HostStorage) -> Result<bool, Fault> {
        let was_waiting = core::mem::take(&mut self.is_waiting);
        let reply = if was_waiting { self.packet.bytes() } else { &mut [] };
        if storage.received() != reply.len() {
            return Err(Fault::BadDevice);
        }
        storage.receive(reply);
        Ok(was_waiting)
    }
}
