//! An array on the device.

use alloc::vec;
use core::marker::PhantomData;

use bytemuck::Pod;
use zeroize::Zeroizing;

use super::{Access, Client, ClientError, Error, ObjectId, Operation, Span, Transport};

/// Elements of up to [`Span::MAX_WIDTH`] bytes, which start as zeros. The host cannot tell one index
/// from another, or a read from a write. An index past the end is [`Error::Refused`].
///
/// Use it only with the client that made it.
pub struct Array<E> {
    object: ObjectId,
    element: PhantomData<E>,
}

impl<E: Pod> Array<E> {
    const WIDTH: usize = {
        assert!(size_of::<E>() > 0 && size_of::<E>() <= Span::MAX_WIDTH, "no access has that size");
        size_of::<E>().next_multiple_of(4)
    };

    /// Allocates `len` elements.
    pub fn new<T: Transport>(
        client: &mut Client<T>,
        len: u32,
    ) -> Result<Self, ClientError<T::Error>> {
        let bytes = len.checked_mul(Self::WIDTH as u32).ok_or(Error::NoRoom)?;
        Ok(Self { object: client.alloc(bytes)?, element: PhantomData })
    }

    /// Reads one element.
    pub fn get<T: Transport>(
        &self,
        client: &mut Client<T>,
        index: u32,
    ) -> Result<E, ClientError<T::Error>> {
        let mut element = [E::zeroed()];
        self.access(client, &[(Operation::Read, index)], &mut element).map(|()| element[0])
    }

    /// Writes one element.
    pub fn set<T: Transport>(
        &self,
        client: &mut Client<T>,
        index: u32,
        element: E,
    ) -> Result<(), ClientError<T::Error>> {
        self.access(client, &[(Operation::Write, index)], &mut [element])
    }

    /// Reads and writes many indexes in order, up to 64 in a packet. `elements` has one for each: what
    /// it writes, and afterwards what it found.
    pub fn access<T: Transport>(
        &self,
        client: &mut Client<T>,
        accesses: &[(Operation, u32)],
        elements: &mut [E],
    ) -> Result<(), ClientError<T::Error>> {
        let access = |&(operation, position): &(Operation, u32)| Access {
            operation,
            object: self.object,
            position,
        };
        let mut data = Zeroizing::new(vec![0; elements.len() * Self::WIDTH]);
        for (padded, element) in data.chunks_exact_mut(Self::WIDTH).zip(&*elements) {
            padded[..size_of::<E>()].copy_from_slice(bytemuck::bytes_of(element));
        }
        let outcome =
            client.access_each(Span::Element(Self::WIDTH), accesses.iter().map(access), &mut data);
        for (padded, element) in data.chunks_exact(Self::WIDTH).zip(elements) {
            *element = bytemuck::pod_read_unaligned(&padded[..size_of::<E>()]);
        }
        outcome
    }

    /// Wipes and frees it.
    pub fn free<T: Transport>(self, client: &mut Client<T>) -> Result<(), ClientError<T::Error>> {
        client.dealloc(self.object)
    }
}
