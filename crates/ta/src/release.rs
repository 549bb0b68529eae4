//! Takes the key of a secret dictionary, over channels that belong to one load and carry no query.

use alloc::boxed::Box;
use alloc::vec::Vec;

use circlegame_core::header::{Hash, SignedHeader};
use circlegame_core::secret::ChunkKey;
use circlegame_oblivious::wipe;
use circlegame_protocol::ProtocolError;
use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::{Envelope, FrameType};

use crate::Fault;
use crate::boundary::{SessionId, label_delivery};

/// The newest channels are kept. With only one, any stranger's handshake would undo the provider's.
const CHANNELS: usize = 16;

/// The channels over which a load's key may come. Their keys are wiped where they lie.
#[derive(Default)]
pub(crate) struct KeyChannels {
    channels: Box<[Option<(SessionId, Channel)>; CHANNELS]>,
    opened: u64,
}

impl KeyChannels {
    pub(crate) fn open(&mut self, channel: Channel) -> SessionId {
        self.opened += 1;
        let id = SessionId(self.opened);
        *self.slot(id) = Some((id, channel));
        id
    }

    /// Takes the private copy of a frame, and appends the receipt. A channel gets one try.
    /// `header` is the dictionary's own, and `shown` the one that the provider was shown.
    pub(crate) fn take(
        &mut self,
        id: SessionId,
        frame: &mut [u8],
        [header, shown]: [&SignedHeader; 2],
        reply: &mut Vec<u8>,
    ) -> Result<ChunkKey, Fault> {
        let slot = self.slot(id);
        let (_, channel) =
            slot.as_mut().filter(|(open, _)| *open == id).ok_or(Fault::UnknownSession)?;
        let outcome = read_key(channel, frame, [header, shown]).map(
            |(Envelope { request, count, .. }, key)| {
                label_delivery(reply, id, Channel::frame_len(size_of::<Hash>()));
                let parts = [&shown.digest()[..]].into_iter();
                channel.seal(FrameType::Receipt, request, count, parts, reply);
                key
            },
        );
        wipe(frame);
        *slot = None;
        outcome
    }

    fn slot(&mut self, id: SessionId) -> &mut Option<(SessionId, Channel)> {
        &mut self.channels[id.0 as usize % CHANNELS]
    }
}

fn read_key(
    channel: &mut Channel,
    frame: &mut [u8],
    [header, shown]: [&SignedHeader; 2],
) -> Result<(Envelope, ChunkKey), Fault> {
    let (envelope, plaintext) = channel.open(frame)?;
    if envelope.kind != FrameType::Key {
        return Err(ProtocolError::Malformed.into());
    }
    // The envelope's check has fixed the length.
    let ((digest, bytes), mut key) = (plaintext.split_at(size_of::<Hash>()), ChunkKey::default());
    key.bytes_mut().copy_from_slice(bytes);
    if digest == shown.digest() && key.fits(header) {
        Ok((envelope, key))
    } else {
        Err(Fault::WrongKey)
    }
}
