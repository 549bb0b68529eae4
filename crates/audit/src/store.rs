//! ORAM trees in the hands of a host that forgets nothing.

use std::collections::HashMap;

use circlegame_ta::orders::{Order, orders};

use crate::stage::Chunk;

/// A bucket, or a chunk after its tag, that the application has asked for.
#[derive(Clone, Debug)]
pub struct Piece {
    /// Where a bucket lies.
    pub offset: Option<u64>,
    /// What the host will bring.
    pub bytes: Vec<u8>,
    /// What a bucket's place held before it was last written.
    pub older: Option<Vec<u8>>,
}

/// The trees of one load.
#[derive(Clone, Default)]
pub struct Store {
    /// Every bucket.
    pub bytes: Vec<u8>,
    /// What goes in the next call. An attack changes it.
    pub asked: Vec<Piece>,
    older: HashMap<u64, Vec<u8>>,
}

impl Store {
    /// The payload of the next call.
    pub fn payload(&self) -> Vec<u8> {
        self.asked.iter().map(|piece| &piece.bytes[..]).collect::<Vec<_>>().concat()
    }

    /// Carries out a reply's orders. Returns whether it had any, and the deliveries for clients.
    pub fn obey<'a>(&mut self, reply: &'a [u8], chunks: &[Chunk]) -> (bool, &'a [u8]) {
        let (orders, deliveries) = orders(reply);
        self.asked.clear();
        let count = orders.map(|order| self.carry_out(order, chunks)).count();
        (count > 0, deliveries)
    }

    /// A host that has lost track, as a fuzzer does, skips what it cannot do.
    fn carry_out(&mut self, order: Order, chunks: &[Chunk]) -> Option<()> {
        match order {
            Order::Reserve(len) => self.bytes = vec![0; len as usize],
            Order::Store(offset, bucket) => {
                let stored = self.bytes.get_mut(offset as usize..offset as usize + bucket.len())?;
                self.older.insert(offset, stored.to_vec());
                stored.copy_from_slice(bucket);
            }
            Order::Fetch(offset, len) => {
                let bytes = self.bytes.get(offset as usize..offset as usize + len)?.to_vec();
                let older = self.older.get(&offset).cloned();
                self.asked.push(Piece { offset: Some(offset), bytes, older });
            }
            Order::Chunk(index) => {
                let Chunk { tag, bytes } = chunks.get(index as usize)?;
                self.asked.push(Piece {
                    offset: None,
                    bytes: [&tag[..], bytes].concat(),
                    older: None,
                });
            }
        }
        Some(())
    }
}
