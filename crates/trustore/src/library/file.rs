//! A file on the device.

use core::hint::black_box;

use zeroize::Zeroizing;

use super::{Access, Client, ClientError, ObjectId, Operation, Span, Transport};

/// Bytes of a fixed capacity, which start as zeros. The host sees the length of each read or write, but
/// not its offset, or which of the two it is. One that passes the end does nothing, and is
/// [`Error::Refused`](crate::Error::Refused).
///
/// Use it only with the client that made it.
pub struct File {
    object: ObjectId,
    capacity: u32,
}

impl File {
    /// Allocates `capacity` bytes.
    pub fn new<T: Transport>(
        client: &mut Client<T>,
        capacity: u32,
    ) -> Result<Self, ClientError<T::Error>> {
        Ok(Self { object: client.alloc(capacity)?, capacity })
    }

    /// Its bytes.
    pub fn capacity(&self) -> u32 {
        self.capacity
    }

    /// Fills `bytes` from an offset.
    pub fn read_at<T: Transport>(
        &self,
        client: &mut Client<T>,
        offset: u32,
        bytes: &mut [u8],
    ) -> Result<(), ClientError<T::Error>> {
        self.access(client, Operation::Read, offset, bytes)
    }

    /// Writes `bytes` at an offset.
    pub fn write_at<T: Transport>(
        &self,
        client: &mut Client<T>,
        offset: u32,
        bytes: &[u8],
    ) -> Result<(), ClientError<T::Error>> {
        self.access(client, Operation::Write, offset, &mut Zeroizing::new(bytes.to_vec()))
    }

    /// Reads or writes, for a caller that must hide which from a host that watches its code. Afterwards
    /// `bytes` has what the file held there.
    pub fn access<T: Transport>(
        &self,
        client: &mut Client<T>,
        operation: Operation,
        offset: u32,
        bytes: &mut [u8],
    ) -> Result<(), ClientError<T::Error>> {
        // No piece can start at the last position, so the device refuses all of them or none.
        let is_past_end = u64::from(offset) + bytes.len() as u64 > self.capacity.into();
        let mut position = offset;
        let past_end = black_box(u32::from(is_past_end).wrapping_neg());
        for piece in bytes.chunks_mut(Span::MAX_WIDTH) {
            let access = Access { operation, object: self.object, position: position | past_end };
            client.access(Span::Bytes(piece.len()), &[access], piece)?;
            position = position.wrapping_add(piece.len() as u32);
        }
        Ok(())
    }

    /// Wipes and frees it.
    pub fn free<T: Transport>(self, client: &mut Client<T>) -> Result<(), ClientError<T::Error>> {
        client.dealloc(self.object)
    }
}
