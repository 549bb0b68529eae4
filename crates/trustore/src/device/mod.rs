//! The device's logic, which is both the firmware and the model.
//!
//! It is generic over its cipher and its memory, and works on a packet where that lies in the mailbox.
//! The hardware's timer hides how long it takes.

mod access;
mod channels;
mod objects;

use core::marker::PhantomData;

use circlegame_noise::{Entropy, KeyPair, Primitives, PublicKey};
use zeroize::Zeroizing;

use crate::wire::{
    Block, EVERY_CHANNEL, GREETING_LEN, Head, MAX_BLOCKS, PROLOGUE, RECORD_HEAD_WORDS, kind,
    outcome, record_words, status,
};
use channels::Channels;
use objects::Objects;

/// The secret key of the model and of the simulator. Anyone can read it here.
pub const DEVELOPMENT_SECRET: [u8; 32] = *b"circlegame development device 1.";

/// The least words of memory. A refused access touches the first of them.
pub const LEAST_WORDS: usize = MAX_BLOCKS * 4;

/// All that the device keeps.
pub struct Device<P, M> {
    key: KeyPair,
    channels: Channels,
    objects: Objects,
    memory: M,
    primitives: PhantomData<P>,
}

/// A packet gets no answer, for the reason in this status.
struct Unserved(u32);

const REJECTED: Unserved = Unserved(status::REJECTED);

impl<P: Primitives, M: AsMut<[u32]>> Device<P, M> {
    /// `memory` is zeros: at least [`LEAST_WORDS`], and under 4 GiB.
    pub fn new(key: KeyPair, memory: M) -> Self {
        let (channels, objects) = (Channels::default(), Objects::new());
        Self { key, channels, objects, memory, primitives: PhantomData }
    }

    /// The key that clients must list.
    pub fn key(&self) -> PublicKey {
        self.key.public
    }

    /// Replaces the packet at the start of the mailbox with its reply. `draw` gives fresh randomness.
    pub fn serve(&mut self, mailbox: &mut [Block; MAX_BLOCKS], draw: &mut dyn FnMut(&mut Entropy)) {
        let mut head: Head = bytemuck::cast(mailbox[0]);
        let body = mailbox[1..head.packet_blocks()].as_flattened_mut();
        let served = match head.kind {
            kind::IDENTIFY => self.identify(bytemuck::cast_slice_mut(body)),
            kind::GREET => {
                self.greet(bytemuck::cast_slice_mut(body), draw).map(|id| head.channel = id)
            }
            kind::CLOSE => {
                self.close(head.channel);
                Ok(())
            }
            _ => self.serve_sealed(head, body),
        };
        head.status = status::SERVED;
        if let Err(Unserved(why)) = served {
            // It may hold text that was decrypted under a wrong tag.
            body.fill(0);
            head.status = why;
        }
        mailbox[0] = bytemuck::cast(head);
    }

    fn identify(&self, body: &mut [u8]) -> Result<(), Unserved> {
        *<&mut PublicKey>::try_from(body).map_err(|_| REJECTED)? = self.key.public;
        Ok(())
    }

    fn greet(
        &mut self,
        body: &mut [u8],
        draw: &mut dyn FnMut(&mut Entropy),
    ) -> Result<u32, Unserved> {
        if body.len() != GREETING_LEN {
            return Err(REJECTED);
        }
        // A channel's number can come again, and must then find no object.
        self.reap();
        let slot = self.channels.vacancy().ok_or(Unserved(status::CROWDED))?;
        let mut entropy = Zeroizing::new([0; size_of::<Entropy>()]);
        draw(&mut entropy);
        let (keys, welcome) =
            self.key.welcome::<P>(PROLOGUE, body, &[], &entropy).map_err(|_| REJECTED)?;
        body.fill(0);
        body[..welcome.len()].copy_from_slice(&welcome);
        // A welcome starts with a new public key.
        Ok(self.channels.open(slot, keys, bytemuck::pod_read_unaligned(&welcome[..4])))
    }

    /// It needs no tag, since the host can end any channel with a wrong one.
    fn close(&mut self, channel: u32) {
        match channel {
            EVERY_CHANNEL => self.channels.close_all(),
            one => self.channels.close(one),
        }
        self.reap();
    }

    /// Frees the objects of closed channels. The deadline of an access leaves no time for that.
    fn reap(&mut self) {
        self.objects.free_unless(self.memory.as_mut(), |owner| self.channels.is_open(owner));
    }

    fn serve_sealed(&mut self, head: Head, body: &mut [u32]) -> Result<(), Unserved> {
        let (count, width) = (usize::from(head.count), head.width as usize);
        let is_known = match head.kind {
            kind::ALLOC | kind::DEALLOC => (count, width) == (1, 0),
            kind::ELEMENTS => width.is_multiple_of(4),
            other => other == kind::BYTES,
        };
        let expected = Head::sealed(head.kind, count, width).filter(|_| is_known);
        if expected != Some(Head { channel: 0, ..head }) {
            return Err(REJECTED);
        }
        let (records, tag) = body.split_last_chunk_mut::<4>().ok_or(REJECTED)?;
        let tag = bytemuck::cast_mut(tag);
        let (keys, nonce) = self.channels.next(head.channel).ok_or(REJECTED)?;
        let text = bytemuck::cast_slice_mut(records);
        if P::open(&keys.receiving, nonce, bytemuck::bytes_of(&head), text, tag).is_err() {
            self.channels.close(head.channel);
            return Err(REJECTED);
        }

        for record in records.chunks_exact_mut(record_words(width)).take(count) {
            let (words, data) = record.split_first_chunk_mut().ok_or(REJECTED)?;
            *words = self.carry_out(head, *words, data);
        }

        let keys = self.channels.keys(head.channel).ok_or(REJECTED)?;
        let (head, text) =
            (Head { status: status::SERVED, ..head }, bytemuck::cast_slice_mut(records));
        *tag = P::seal(&keys.sending, nonce, bytemuck::bytes_of(&head), text);
        Ok(())
    }

    /// Returns the first words of the record's reply.
    #[inline(always)]
    fn carry_out(
        &mut self,
        head: Head,
        words: [u32; RECORD_HEAD_WORDS],
        data: &mut [u32],
    ) -> [u32; RECORD_HEAD_WORDS] {
        let [object, number] = words;
        match head.kind {
            kind::ALLOC => {
                self.reap();
                let made = self.objects.alloc(self.memory.as_mut(), head.channel, number);
                made.map_or([outcome::NO_ROOM, 0], |id| [0, id])
            }
            kind::DEALLOC => {
                let is_freed = self.objects.free(self.memory.as_mut(), head.channel, object);
                [if is_freed { 0 } else { outcome::REFUSED }, 0]
            }
            _ => [access::run(self.memory.as_mut(), &self.objects, head, words, data), 0],
        }
    }
}
