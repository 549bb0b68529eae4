//! The open channels. Their keys are wiped where they lie.

use alloc::boxed::Box;

use circlegame_noise::TransportKeys;

/// The most at once. A channel's number ends in its slot.
const SLOTS: usize = 64;

pub(super) struct Channels {
    slots: Box<[Option<OpenChannel>]>,
}

/// In this order, so that the keys are aligned for the AES core.
#[repr(C)]
struct OpenChannel {
    /// The packets that it has brought.
    packets: u64,
    keys: TransportKeys,
    id: u32,
}

impl Default for Channels {
    fn default() -> Self {
        Self { slots: (0..SLOTS).map(|_| None).collect() }
    }
}

impl Channels {
    pub(super) fn vacancy(&self) -> Option<usize> {
        self.slots.iter().position(Option::is_none)
    }

    /// Returns its number, which is never zero. The rest of that is random and public: a count would
    /// start again after a restart, and a host that closed an old channel would then close a new one.
    pub(super) fn open(&mut self, vacancy: usize, keys: TransportKeys, random: u32) -> u32 {
        let id = (random / SLOTS as u32).max(1) * SLOTS as u32 + vacancy as u32;
        self.slots[vacancy] = Some(OpenChannel { packets: 0, keys, id });
        id
    }

    pub(super) fn keys(&self, id: u32) -> Option<&TransportKeys> {
        let channel = self.slots[slot(id)].as_ref().filter(|channel| channel.id == id)?;
        Some(&channel.keys)
    }

    pub(super) fn is_open(&self, id: u32) -> bool {
        self.keys(id).is_some()
    }

    /// The keys, and the nonce of the next packet and its reply.
    pub(super) fn next(&mut self, id: u32) -> Option<(&TransportKeys, u64)> {
        let channel = self.slots[slot(id)].as_mut().filter(|channel| channel.id == id)?;
        channel.packets = channel.packets.checked_add(1)?;
        Some((&channel.keys, channel.packets - 1))
    }

    pub(super) fn close(&mut self, id: u32) {
        if self.is_open(id) {
            self.slots[slot(id)] = None;
        }
    }

    pub(super) fn close_all(&mut self) {
        self.slots.fill_with(|| None);
    }
}

fn slot(id: u32) -> usize {
    id as usize % SLOTS
}
