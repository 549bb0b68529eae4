//! The TrustOre device of a manual host.

use circlegame_trustore::{DeviceKey, Model, Transport};

/// Room for many of the fixtures, since a manual host closes no channel.
const CAPACITY: u32 = 4 << 20;

/// A model whose every run is the same, and what has been sent to it.
#[derive(Default)]
pub struct RecordingDevice {
    /// It is made when it is first needed. An attack replaces it.
    pub model: Option<Model>,
    /// Every packet, as the application gave it.
    pub packets: Vec<Vec<u8>>,
}

impl RecordingDevice {
    /// Its public key.
    pub fn key(&mut self) -> DeviceKey {
        self.model().key()
    }

    /// The reply to a packet.
    pub fn exchange(&mut self, packet: &[u8]) -> Vec<u8> {
        let mut reply = packet.to_vec();
        self.model().exchange(&mut reply).unwrap();
        reply
    }

    fn model(&mut self) -> &mut Model {
        let mut handshakes = 0u8;
        self.model.get_or_insert_with(|| {
            Model::new(CAPACITY, move |entropy| {
                handshakes = handshakes.wrapping_add(1);
                entropy.fill(!handshakes);
            })
        })
    }
}
