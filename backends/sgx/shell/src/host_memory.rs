//! Every access to the host's memory.
//!
//! All of them are whole, aligned words. On some processors a narrower or unaligned access to
//! memory that the host maps exposes stale data (INTEL-SA-00615 and INTEL-SA-00657).

use core::arch::asm;
use core::arch::x86_64::_mm_lfence;
use core::ops::Range;

use circlegame_ta::enclave::{Descriptor, PARTS};
use circlegame_ta::{Input, MAX_REPLY_LEN};

use crate::Runtime;

const WORD: usize = 8;

/// Bytes that lie wholly outside the enclave. So do the words around them, since an enclave starts
/// and ends on a page.
struct Outside(Range<usize>);

impl Outside {
    fn check<R: Runtime>([address, len]: [u64; 2]) -> Option<Self> {
        let range = address as usize..address.checked_add(len)? as usize;
        // Only the lower half holds a process, which also keeps sums of lengths from overflowing.
        let is_outside = range.end < 1 << 57 && R::is_outside(&range);
        let checked = is_outside.then_some(Self(range));
        // SAFETY: every x86-64 has it. No load may run ahead of the check.
        unsafe { _mm_lfence() };
        checked
    }

    /// Copies from the front, as much as both have, and returns the rest of `private`.
    fn drain_into<'a>(&mut self, private: &'a mut [u8]) -> &'a mut [u8] {
        let (mut to, rest) = private.split_at_mut(private.len().min(self.0.len()));
        while !to.is_empty() {
            let (from, skip) = (self.0.start, self.0.start % WORD);
            let len = if skip == 0 && to.len() >= WORD {
                // SAFETY: the source is outside, and both have that many words.
                unsafe { copy_words(from as *const u8, to.as_mut_ptr(), to.len() / WORD) };
                to.len() / WORD * WORD
            } else {
                let (mut word, len) = ([0; WORD], to.len().min(WORD - skip));
                // SAFETY: the word around a byte that is outside is outside too.
                unsafe { copy_words((from - skip) as *const u8, word.as_mut_ptr(), 1) };
                to[..len].copy_from_slice(&word[skip..][..len]);
                len
            };
            self.0.start += len;
            to = &mut to[len..];
        }
        rest
    }
}

/// In assembly, so that the compiler neither narrows the accesses nor reads the source twice.
///
/// # Safety
/// Each side is either the caller's to use, or outside the enclave, where the worst is a fault.
unsafe fn copy_words(from: *const u8, to: *mut u8, words: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "rep movsq", "lfence",
            inout("rsi") from => _, inout("rdi") to => _, inout("rcx") words => _,
            options(nostack, preserves_flags),
        );
    }
}

/// A call whose every pointer has been copied in and checked.
pub(crate) struct Call {
    parts: [Outside; PARTS],
    reply: Outside,
}

impl Call {
    pub(crate) fn at<R: Runtime>(address: u64) -> Option<Self> {
        let mut bytes = [0; size_of::<Descriptor>()];
        Outside::check::<R>([address, bytes.len() as u64])?.drain_into(&mut bytes);
        // SAFETY: the sizes are equal, and any bytes are a descriptor.
        let [reply, a, b, c]: Descriptor = unsafe { core::mem::transmute(bytes) };
        let is_usable =
            |reply: &Outside| reply.0.len() >= MAX_REPLY_LEN && reply.0.start.is_multiple_of(WORD);
        let parts = [Outside::check::<R>(a)?, Outside::check::<R>(b)?, Outside::check::<R>(c)?];
        Some(Self { parts, reply: Outside::check::<R>(reply).filter(is_usable)? })
    }

    pub(crate) fn answer(self, reply: &[u8]) {
        const _: () = assert!(MAX_REPLY_LEN.is_multiple_of(WORD));
        assert!(reply.len() <= MAX_REPLY_LEN);
        let ((words, tail), to) = (reply.as_chunks::<WORD>(), self.reply.0.start);
        let mut last = [0; WORD];
        last[..tail.len()].copy_from_slice(tail);
        // SAFETY: the destination is outside, and has room for the reply rounded up to a word.
        unsafe {
            copy_words(reply.as_ptr(), to as *mut u8, words.len());
            copy_words(last.as_ptr(), (to + WORD * words.len()) as *mut u8, tail.len().min(1));
        }
    }
}

impl Input for Call {
    fn remaining(&self) -> usize {
        self.parts.iter().map(|part| part.0.len()).sum()
    }

    fn copy_to(&mut self, private: &mut [u8]) {
        self.parts.iter_mut().fold(private, |rest, part| part.drain_into(rest));
    }
}
