//! Types that hold secrets, and the two calls at which data becomes secret or public.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::hint::black_box;
use core::ops::{BitAndAssign, BitOrAssign, Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// A secret yes or no. It has no `Debug`, no `PartialEq` and no way into an `if`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Verdict(u8);

impl Verdict {
    /// No.
    pub const NO: Self = Self(0);

    /// Yes.
    pub const YES: Self = Self(1);

    /// Whether two secret words are equal.
    #[inline(always)]
    pub fn equal(a: u32, b: u32) -> Self {
        // Only zero gains its top bit by a borrow. In 32 bits, loops of this make tight vectors.
        let difference = a ^ b;
        Self(((difference.wrapping_sub(1) & !difference) >> 31) as u8)
    }
}

impl BitAndAssign for Verdict {
    #[inline(always)]
    fn bitand_assign(&mut self, other: Self) {
        self.0 &= other.0;
    }
}

impl BitOrAssign for Verdict {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// Marks bytes as secret.
///
/// Under Valgrind's memcheck they become undefined, so it reports each branch and address that
/// depends on them. Elsewhere this costs a few idle instructions. It is always compiled in, so the
/// code that is checked is the code that is shipped.
#[inline]
pub fn classify(bytes: &mut [u8]) {
    memcheck(0x4d43_0001, bytes);
}

/// Marks bytes that were computed from secrets as public, for the reason given.
#[inline]
pub fn declassify(bytes: &mut [u8], _reason: &'static str) {
    memcheck(0x4d43_0002, bytes);
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn memcheck(request: usize, bytes: &mut [u8]) {
    let arguments = [request, bytes.as_mut_ptr() as usize, bytes.len(), 0, 0, 0];
    // SAFETY: the rotations add up to two whole turns, so a processor changes only the flags.
    // Valgrind recognises the sequence, reads `arguments` and writes `rdx`.
    unsafe {
        core::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") 0usize => _, options(nostack),
        );
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline]
fn memcheck(_request: usize, bytes: &mut [u8]) {
    black_box(bytes);
}

/// Overwrites secrets with zeros, even if nothing reads them again.
#[inline]
pub fn wipe<T: Pod>(secrets: &mut [T]) {
    // `zeroize` stores one element at a time, which is too slow for megabytes on every cycle.
    bytemuck::fill_zeroes(secrets);
    black_box(secrets);
}

/// An allocation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("out of memory")]
pub struct OutOfMemory;

/// A vector of secrets with a public length. It never leaves a copy behind: it does not
/// reallocate, and wipes what it lets go of.
pub struct SecretVec<T: Pod>(Vec<T>);

impl<T: Pod> SecretVec<T> {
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

impl<T: Pod> Deref for SecretVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Pod> DerefMut for SecretVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T: Pod> Drop for SecretVec<T> {
    fn drop(&mut self) {
        self.clear();
    }
}
