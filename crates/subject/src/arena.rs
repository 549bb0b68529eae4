//! A heap that can be searched.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const CAPACITY: usize = 256 << 20;

/// An allocator that never reuses memory, so whatever was freed unwiped stays there to be found.
#[repr(C, align(4096))]
pub struct Arena {
    bytes: UnsafeCell<[u8; CAPACITY]>,
    used: AtomicUsize,
}

// SAFETY: `used` hands each byte to one owner.
unsafe impl Sync for Arena {}

impl Arena {
    /// An empty heap, for a `static`.
    #[expect(clippy::new_without_default, reason = "it is too large for any stack")]
    pub const fn new() -> Self {
        Self { bytes: UnsafeCell::new([0; CAPACITY]), used: AtomicUsize::new(0) }
    }

    /// All memory that was ever handed out.
    pub fn span(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.bytes.get().cast(), self.used.load(SeqCst))
    }

    /// Whether these bytes stand anywhere, in a live block or a freed one. No other thread may
    /// write to the heap meanwhile.
    pub fn contains(&self, needle: &[u8]) -> bool {
        let span = self.span();
        // SAFETY: the index is in the span, which started as zeros. The read is volatile, because
        // the bytes belong to others.
        let byte = |at: usize| unsafe { span.cast::<u8>().add(at).read_volatile() };
        // Horspool's search, since unoptimised code is too slow to try every place.
        let mut skips = [needle.len(); 256];
        for (skip, &value) in (1..needle.len()).rev().zip(needle) {
            skips[usize::from(value)] = skip;
        }
        let mut end = needle.len();
        while end <= span.len() {
            let last = byte(end - 1);
            if last == needle[needle.len() - 1]
                && (end - needle.len()..end).zip(needle).all(|(at, want)| byte(at) == *want)
            {
                return true;
            }
            end += skips[last as usize];
        }
        false
    }
}

// SAFETY: blocks are aligned, lie inside `bytes`, and never overlap.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // With no division, which the disassembly check would reject.
        let start = |used: usize| (used + layout.align() - 1) & !(layout.align() - 1);
        let end = |used| start(used).checked_add(layout.size()).filter(|end| *end <= CAPACITY);
        match self.used.fetch_update(SeqCst, SeqCst, end) {
            Ok(used) if layout.align() <= align_of::<Self>() => {
                self.bytes.get().cast::<u8>().wrapping_add(start(used))
            }
            _ => std::ptr::null_mut(),
        }
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}
