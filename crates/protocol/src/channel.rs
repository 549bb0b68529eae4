//! Seals and opens frames under the keys of a finished handshake.
//!
//! This is Noise's transport with an explicit nonce, and the envelope as associated data. `snow`'s
//! own transport takes no associated data, cannot work in place, and does not wipe its keys.

use alloc::vec::Vec;

pub use circlegame_noise::noise_nonce;
use circlegame_noise::{Key, Primitives, Ring, TransportKeys};
use circlegame_oblivious::declassify;
use zeroize::Zeroizing;

use crate::ProtocolError;
use crate::frame::{ENVELOPE_LEN, Envelope, FrameType, RequestId, TAG_LEN};

/// One end of a session.
pub struct Channel {
    sending: Direction,
    receiving: Direction,
}

struct Direction {
    key: Zeroizing<Key>,
    /// The least nonce that has not been used.
    next_nonce: u64,
}

impl Channel {
    pub(crate) fn new(TransportKeys { sending, receiving }: TransportKeys) -> Self {
        let direction = |key| Direction { key, next_nonce: 0 };
        Self { sending: direction(sending), receiving: direction(receiving) }
    }

    /// The length of a frame with this much plaintext.
    pub const fn frame_len(plaintext_len: usize) -> usize {
        ENVELOPE_LEN + plaintext_len + TAG_LEN
    }

    /// Appends a frame to `out`, whose plaintext is the parts in order. They are secret but for
    /// their lengths.
    pub fn seal<'a>(
        &mut self,
        kind: FrameType,
        request: RequestId,
        count: u16,
        parts: impl Iterator<Item = &'a [u8]> + Clone,
        out: &mut Vec<u8>,
    ) {
        let nonce = self.sending.next_nonce;
        self.sending.next_nonce = nonce.checked_add(1).expect("2^64 frames take centuries");
        let envelope = Envelope { kind, request, count, nonce }.encode();

        // Growing the vector once it holds plaintext would leave a copy behind.
        out.reserve(Self::frame_len(parts.clone().map(<[u8]>::len).sum()));
        out.extend(envelope);
        let start = out.len();
        parts.for_each(|part| out.extend_from_slice(part));
        let tag = Ring::seal(&self.sending.key, nonce, &envelope, &mut out[start..]);
        out.extend(tag);
        declassify(&mut out[start..], "ciphertext and tag, under a key and a nonce used once");
    }

    /// Decrypts a frame in place. A frame that fails leaves the channel as it was.
    pub fn open<'a>(
        &mut self,
        frame: &'a mut [u8],
    ) -> Result<(Envelope, &'a mut [u8]), ProtocolError> {
        let envelope = Envelope::peek(frame)?;
        if envelope.nonce < self.receiving.next_nonce {
            return Err(ProtocolError::Replayed);
        }
        let next_nonce = envelope.nonce.checked_add(1).ok_or(ProtocolError::Malformed)?;
        let (clear, sealed) = frame.split_at_mut(ENVELOPE_LEN);
        let (plaintext, tag) = sealed.split_last_chunk_mut().ok_or(ProtocolError::Malformed)?;
        Ring::open(&self.receiving.key, envelope.nonce, clear, plaintext, tag)
            .map_err(|_| ProtocolError::Forged)?;
        self.receiving.next_nonce = next_nonce;
        Ok((envelope, plaintext))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends() -> (Channel, Channel) {
        let end = |sending, receiving| {
            Channel::new(TransportKeys {
                sending: [sending; 32].into(),
                receiving: [receiving; 32].into(),
            })
        };
        (end(1, 2), end(2, 1))
    }

    fn seal(channel: &mut Channel) -> Vec<u8> {
        let (mut frame, parts) = (Vec::new(), [&[0u8][..], &[1]]);
        channel.seal(FrameType::Answers, RequestId(7), 1, parts.into_iter(), &mut frame);
        frame
    }

    #[test]
    fn a_frame_may_be_skipped_but_not_repeated_or_reordered() {
        let (mut a, mut b) = ends();
        let (mut first, mut second) = (seal(&mut a), seal(&mut a));
        assert_eq!(b.open(&mut second.clone()).unwrap().1, [0, 1]);
        assert_eq!(b.open(&mut second).unwrap_err(), ProtocolError::Replayed);
        assert_eq!(b.open(&mut first).unwrap_err(), ProtocolError::Replayed);
    }

    #[test]
    fn every_bit_is_authenticated_and_a_failure_does_no_harm() {
        let (mut a, mut b) = ends();
        let mut frame = seal(&mut a);
        for bit in 0..8 * frame.len() {
            let mut altered = frame.clone();
            altered[bit / 8] ^= 1 << (bit % 8);
            assert!(b.open(&mut altered).is_err(), "bit {bit}");
        }
        assert_eq!(a.open(&mut frame.clone()).unwrap_err(), ProtocolError::Forged);
        assert_eq!(b.open(&mut frame).unwrap().0.request, RequestId(7));
    }
}
