//! The ORAM trees that a host holds for the application.

use circlegame_oblivious::blocks::prefetch;
use circlegame_ta::Fault;
use circlegame_ta::boundary::HEAD_LEN;
use circlegame_ta::orders::{MAX_FETCH_LEN, Order, orders};
use memmap2::MmapMut;

use super::Tagged;
use crate::{HostError, MAX_CALL_LEN};

const _: () = assert!(HEAD_LEN + MAX_FETCH_LEN <= MAX_CALL_LEN);

/// The zeros that are written at a time, so that a load does not hold queries up for long.
const CLEARING_LEN: usize = 4 << 20;

/// Encrypted buckets, and those that the application has asked for.
#[derive(Default)]
pub(super) struct Trees {
    /// Anonymous pages, like a dictionary's, so that old trees go back to the system.
    pages: Option<MmapMut>,
    /// The bytes that have been written once, so that no query waits for a page fault.
    cleared: usize,
    /// The payload of the next call.
    pub(super) fetched: Vec<u8>,
    /// Whether the last reply had no orders.
    pub(super) is_at_rest: bool,
}

impl Trees {
    /// Zeroes some more of the space that was reserved. False once there is none left.
    pub(super) fn clear_some(&mut self) -> bool {
        let rest = &mut self.pages.as_deref_mut().unwrap_or_default()[self.cleared..];
        let len = rest.len().min(CLEARING_LEN);
        rest[..len].fill(0);
        self.cleared += len;
        len > 0
    }

    fn reserve(&mut self, len: u64) -> Result<(), Fault> {
        let pages = usize::try_from(len).ok().and_then(|len| MmapMut::map_anon(len).ok());
        self.pages = Some(pages.ok_or(Fault::NoStorage(len >> 20))?);
        self.cleared = 0;
        Ok(())
    }

    fn bucket(&mut self, offset: u64, len: usize) -> Result<&mut [u8], HostError> {
        extent(&mut self.pages, offset, len)
    }
}

fn extent(pages: &mut Option<MmapMut>, offset: u64, len: usize) -> Result<&mut [u8], HostError> {
    let bytes = pages.as_deref_mut().unwrap_or_default();
    let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get_mut(offset..));
    rest.and_then(|rest| rest.get_mut(..len)).ok_or(HostError::BadReply)
}

impl Tagged {
    /// Carries out a reply's orders, and returns its deliveries for clients.
    pub(super) fn obey<'a>(&mut self, reply: &'a [u8]) -> Result<&'a [u8], HostError> {
        let (orders, deliveries) = orders(reply);
        let Self { dictionary, tags, trees, .. } = self;
        trees.is_at_rest = orders.clone().next().is_none();
        trees.fetched.clear();
        // Buckets lie far apart, so their cache misses had better overlap.
        for order in orders.clone() {
            if let Order::Fetch(offset, len) = order {
                prefetch(trees.bucket(offset, len)?);
            }
        }
        for order in orders {
            match order {
                Order::Reserve(len) => trees.reserve(len)?,
                Order::Store(offset, bucket) => {
                    trees.bucket(offset, bucket.len())?.copy_from_slice(bucket);
                }
                Order::Fetch(offset, len) => {
                    trees.fetched.extend_from_slice(extent(&mut trees.pages, offset, len)?);
                }
                Order::Chunk(index) => {
                    let tag = tags.get(index as usize).ok_or(HostError::BadReply)?;
                    trees.fetched.extend_from_slice(tag);
                    trees.fetched.extend_from_slice(dictionary.chunks(index, 1));
                }
            }
            if trees.fetched.len() > MAX_FETCH_LEN {
                return Err(HostError::BadReply);
            }
        }
        Ok(deliveries)
    }
}
