//! The bytes of a packet, which `docs/trustore.md` lists. A reply is as long as its packet, and takes
//! its place.

use bytemuck::{Pod, Zeroable};

const _: () = assert!(cfg!(target_endian = "little"), "packets are cast, and not converted");

/// Binds a handshake to this use, and to this version of the packets.
pub const PROLOGUE: &[u8] = b"circlegame trustore 1";

/// A packet is made of these, and so is the mailbox.
pub type Block = [u32; 4];

/// The bytes of one.
pub const BLOCK_LEN: usize = size_of::<Block>();

/// The most blocks in a packet. The hardware has as many.
pub const MAX_BLOCKS: usize = 512;

/// The most accesses in a packet.
pub const MAX_ACCESSES: usize = 64;

/// The bytes of a greeting: an X25519 key, a sealed ML-KEM key, and a tag.
pub const GREETING_LEN: usize = 32 + (1184 + 16) + 16;

/// The bytes of a welcome, which has an ML-KEM ciphertext in place of that key.
pub const WELCOME_LEN: usize = 32 + (1088 + 16) + 16;

/// A record starts with two words: an object and a position, or in a reply an outcome and a result.
pub const RECORD_HEAD_WORDS: usize = 2;

/// The bit of a record's first word that makes it a write. The others are the object.
pub const WRITE_BIT: u32 = 31;

/// What a packet asks for. `timer.sv` has these numbers too.
pub mod kind {
    /// The device's public key.
    pub const IDENTIFY: u8 = 1;
    /// A new channel.
    pub const GREET: u8 = 2;
    /// The end of a channel and its objects, or of every channel.
    pub const CLOSE: u8 = 3;
    /// A new object. This kind and the later ones are sealed.
    pub const ALLOC: u8 = 4;
    /// The end of an object.
    pub const DEALLOC: u8 = 5;
    /// Accesses whose positions count in widths.
    pub const ELEMENTS: u8 = 6;
    /// Accesses whose positions count in bytes.
    pub const BYTES: u8 = 7;
}

/// What a reply's head says of its packet. After a missed deadline the whole reply is zeros.
pub mod status {
    /// The reply follows.
    pub const SERVED: u32 = 1;
    /// The packet is malformed, names no open channel, or failed authentication.
    pub const REJECTED: u32 = 2;
    /// The device has no room for another channel.
    pub const CROWDED: u32 = 3;
}

/// What a sealed record says of its request. Each is a bit, so that they can be gathered.
pub mod outcome {
    /// The object is not this channel's, or the access is not within it.
    pub const REFUSED: u32 = 1;
    /// There is no room for the object.
    pub const NO_ROOM: u32 = 2;
}

/// The channel with which [`kind::CLOSE`] names them all. No channel has this number.
pub const EVERY_CHANNEL: u32 = 0;

/// A packet's first block. It is in the clear, and a sealed packet's tag covers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    /// One of [`kind`].
    pub kind: u8,
    /// The records in a sealed packet.
    pub count: u8,
    /// The blocks after this one.
    pub blocks: u16,
    /// The device's number for the channel.
    pub channel: u32,
    /// The bytes of data in each record.
    pub width: u32,
    /// Zero, or in a reply one of [`status`].
    pub status: u32,
}

impl Head {
    /// For a packet with `len` bytes in the clear.
    #[inline(always)]
    pub fn clear(kind: u8, channel: u32, len: usize) -> Self {
        Self { kind, channel, blocks: len.div_ceil(BLOCK_LEN) as u16, ..Self::default() }
    }

    /// For a packet with records and a tag, if they fit in one.
    #[inline(always)]
    pub fn sealed(kind: u8, count: usize, width: usize) -> Option<Self> {
        if !(1..=MAX_ACCESSES).contains(&count) || width > MAX_BLOCKS * BLOCK_LEN {
            return None;
        }
        let blocks = (count * record_words(width)).div_ceil(4) + 1;
        let (count, width) = (count as u8, width as u32);
        (blocks < MAX_BLOCKS).then_some(Self {
            kind,
            count,
            blocks: blocks as u16,
            width,
            ..Self::default()
        })
    }

    /// The head at the start of a packet's bytes.
    #[inline(always)]
    pub fn read(packet: &[u8]) -> Option<Self> {
        packet.first_chunk::<BLOCK_LEN>().map(|head| bytemuck::cast(*head))
    }

    /// The blocks in the whole packet. The hardware reads only the low bits, so every head has a length.
    #[inline(always)]
    pub fn packet_blocks(self) -> usize {
        1 + usize::from(self.blocks) % MAX_BLOCKS
    }
}

/// The words of a record with `width` bytes of data.
#[inline(always)]
pub fn record_words(width: usize) -> usize {
    RECORD_HEAD_WORDS + width.div_ceil(4)
}
