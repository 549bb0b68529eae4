//! Erases secrets that are no longer needed.

use alloc::vec::Vec;
use core::hint::black_box;
use core::ops::{Deref, DerefMut};

use bytemuck::Zeroable;

/// Overwrites secrets with zeros, even if nothing reads them again.
#[inline]
pub fn wipe<T: Copy + Zeroable>(secrets: &mut [T]) {
    // `zeroize` stores one element at a time, which is too slow for megabytes on every cycle.
    bytemuck::fill_zeroes(secrets);
    black_box(secrets);
}

/// An allocation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("out of memory")]
pub struct OutOfMemory;

/// A vector of secrets with a public length. It never leaves a copy behind: it does not
/// reallocate, and wipes what it lets go of. To guard the items too, make them
/// [`Secret`](super::Secret).
pub struct SecretVec<T: Copy + Zeroable>(Vec<T>);

impl<T: Copy + Zeroable> SecretVec<T> {
    /// An empty vector that can hold `capacity` items, and no more.
    pub fn with_capacity(capacity: usize) -> Result<Self, OutOfMemory> {
        let mut items = Vec::new();
        items.try_reserve_exact(capacity).map_err(|_| OutOfMemory)?;
        Ok(Self(items))
    }

    /// A full vector of `len` zeros.
    pub fn zeroed(len: usize) -> Result<Self, OutOfMemory> {
        let mut items = Self::with_capacity(len)?;
        items.reset(len);
        Ok(items)
    }

    /// Replaces the contents with `len` zeros.
    pub fn reset(&mut self, len: usize) {
        self.clear();
        self.extend(core::iter::repeat_n(T::zeroed(), len));
    }

    /// Appends items.
    ///
    /// # Panics
    /// If they exceed the room that was reserved.
    pub fn extend(&mut self, items: impl ExactSizeIterator<Item = T>) {
        assert!(items.len() <= self.0.capacity() - self.0.len(), "no room was reserved");
        self.0.extend(items);
    }

    /// Wipes the contents, and keeps the room.
    pub fn clear(&mut self) {
        wipe(&mut self.0);
        self.0.clear();
    }
}

impl<T: Copy + Zeroable> Deref for SecretVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Copy + Zeroable> DerefMut for SecretVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T: Copy + Zeroable> Drop for SecretVec<T> {
    fn drop(&mut self) {
        self.clear();
    }
}
