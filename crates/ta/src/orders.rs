//! What the application tells a host that holds its ORAM trees. All of it is public.

use alloc::vec::Vec;

use circlegame_core::Engine;

use crate::boundary::{LABEL_LEN, MAX_REPLY_LEN, SessionId, deliveries, label_delivery};

/// The most that one reply asks the host to bring.
pub const MAX_FETCH_LEN: usize = 960 << 10;

/// Orders are a delivery to this session, which is no client's.
const HOST: SessionId = SessionId(0);

/// An order starts with its kind, a length and a number.
pub(crate) const ORDER_LEN: usize = 16;

const RESERVE: u32 = 1;
const STORE: u32 = 2;
const FETCH: u32 = 3;
const CHUNK: u32 = 4;

/// Whether an engine keeps trees on the host, and so needs [`Call::Fill`](crate::boundary::Call).
pub fn has_trees(engine: Engine) -> bool {
    matches!(engine, Engine::ORAM | Engine::ORAM_PAPER)
}

/// One thing for the host to do. What it fetches goes, in order, in the next call of the same kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order<'a> {
    /// Set this many zeros aside for the trees.
    Reserve(u64),
    /// Store a bucket at this offset.
    Store(u64, &'a [u8]),
    /// Fetch the bucket at this offset, of this length.
    Fetch(u64, usize),
    /// Fetch this chunk's tag, and then the chunk.
    Chunk(u64),
}

/// Splits a reply's payload into its orders, and the deliveries for clients.
pub fn orders(payload: &[u8]) -> (impl Iterator<Item = Order<'_>> + Clone, &[u8]) {
    let (mut orders, rest) = match deliveries(payload).next() {
        Some((HOST, orders)) => (orders, &payload[LABEL_LEN + orders.len()..]),
        _ => (&[][..], payload),
    };
    let next = move || {
        let head;
        (head, orders) = orders.split_first_chunk::<ORDER_LEN>()?;
        let [kind, len, low, high]: [u32; 4] = bytemuck::cast(*head);
        let (len, number) = (len as usize, u64::from(high) << 32 | u64::from(low));
        match kind {
            RESERVE => Some(Order::Reserve(number)),
            STORE => orders.split_off(..len).map(|bucket| Order::Store(number, bucket)),
            FETCH => Some(Order::Fetch(number, len)),
            CHUNK => Some(Order::Chunk(number)),
            _ => None,
        }
    };
    (core::iter::from_fn(next), rest)
}

/// Appends orders to a reply, as one delivery.
pub(crate) struct Orders<'a> {
    reply: &'a mut Vec<u8>,
    /// Where the first order starts.
    start: usize,
}

impl<'a> Orders<'a> {
    pub(crate) fn new(reply: &'a mut Vec<u8>) -> Self {
        label_delivery(reply, HOST, 0);
        Self { start: reply.len(), reply }
    }

    pub(crate) fn has_room(&self, len: usize) -> bool {
        self.reply.len() + len <= MAX_REPLY_LEN
    }

    /// Adds an order, for which there is room.
    pub(crate) fn push(&mut self, order: Order) {
        let (kind, len, number, bucket) = match order {
            Order::Reserve(len) => (RESERVE, 0, len, &[][..]),
            Order::Store(offset, bucket) => (STORE, bucket.len(), offset, bucket),
            Order::Fetch(offset, len) => (FETCH, len, offset, &[][..]),
            Order::Chunk(index) => (CHUNK, 0, index, &[][..]),
        };
        let head = [kind, len as u32, number as u32, (number >> 32) as u32];
        self.reply.extend_from_slice(bytemuck::bytes_of(&head));
        self.reply.extend_from_slice(bucket);
        let total = (self.reply.len() - self.start) as u32;
        self.reply[self.start - size_of::<u32>()..self.start].copy_from_slice(&total.to_le_bytes());
    }
}
