//! The units of `trustore.sv`, but for the cipher.

use core::arch::asm;

use circlegame_noise::{Entropy, KeyPair};
use circlegame_trustore::wire::{Block, MAX_BLOCKS};

const MAILBOX: *mut [Block; MAX_BLOCKS] = 0x2000_0000 as _;
const STORE: *mut u32 = 0x3000_0000 as _;
const TURN: *mut u32 = 0x5000_0000 as _;
const STORE_WORDS: *const u32 = 0x5000_0004 as _;
const ENTROPY: *const u32 = 0x6000_0000 as _;

unsafe extern "C" {
    /// The secret half, and then the public one.
    #[link_name = "key_pair"]
    safe static KEY_PAIR: [[u8; 32]; 2];
}

/// It is the processor's turn for as long as it has this.
pub(crate) struct Mailbox(());

/// The store and the mailbox.
///
/// # Safety
/// Call it once.
pub(crate) unsafe fn take() -> (&'static mut [u32], Mailbox) {
    // SAFETY: the hardware has that many words there, and nothing else uses them.
    let store =
        unsafe { core::slice::from_raw_parts_mut(STORE, STORE_WORDS.read_volatile() as usize) };
    (store, Mailbox(()))
}

impl Mailbox {
    pub(crate) fn blocks(&mut self) -> &mut [Block; MAX_BLOCKS] {
        // SAFETY: the host changes them only within `wait_for_turn`, which ends this borrow.
        unsafe { &mut *MAILBOX }
    }

    /// Lets the reply go, and waits for the next packet.
    pub(crate) fn wait_for_turn(&mut self) {
        // SAFETY: the register is there. The compiler takes this to read and write all memory, so it
        // moves no access to the mailbox across it.
        unsafe { asm!("sw zero, ({0})", "lw {0}, ({0})", inout(reg) TURN => _, options(nostack)) };
    }
}

pub(crate) fn key_pair() -> KeyPair {
    KeyPair { secret: KEY_PAIR[0].into(), public: KEY_PAIR[1] }
}

pub(crate) fn draw_entropy(entropy: &mut Entropy) {
    for word in entropy.as_chunks_mut().0 {
        // SAFETY: the register is there.
        *word = unsafe { ENTROPY.read_volatile() }.to_le_bytes();
    }
}
