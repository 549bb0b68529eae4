//! The firmware: the device's logic from `circlegame-trustore`, on the hardware in `../rtl`.

#![no_std]
#![no_main]

extern crate alloc;

mod board;
mod cipher;
mod heap;

use circlegame_trustore::device::Device;
use circlegame_trustore::wire::{Block, Head, MAX_BLOCKS, kind};

// It starts by wiping the RAM, which after a missed deadline still holds the channels' keys.
core::arch::global_asm!(
    ".section .start, \"ax\"",
    ".globl start",
    "start:",
    "la a0, ram_start",
    "la a1, ram_end",
    "1: sw zero, (a0)",
    "addi a0, a0, 4",
    "bne a0, a1, 1b",
    "la sp, stack_end",
    "j {main}",
    main = sym main,
);

extern "C" fn main() -> ! {
    // SAFETY: nothing has allocated, and this is the only call of either.
    let (store, mut mailbox) = unsafe {
        heap::start();
        board::take()
    };
    store.fill(0);
    mailbox.blocks().fill([0; 4]);
    let mut device = Device::new(board::key_pair(), store);
    loop {
        mailbox.wait_for_turn();
        if let kind::GREET | kind::CLOSE = serve(&mut device, mailbox.blocks()) {
            // Their deadlines leave time to erase what is left of keys.
            wipe_free_stack();
            cipher::forget_key();
        }
    }
}

/// Returns the packet's kind. Out of line, so that its secrets lie in the free part of the stack.
#[inline(never)]
fn serve(device: &mut Device<cipher::AesCore, &mut [u32]>, packet: &mut [Block; MAX_BLOCKS]) -> u8 {
    device.serve(packet, &mut board::draw_entropy);
    bytemuck::cast::<_, Head>(packet[0]).kind
}

#[inline(always)]
fn wipe_free_stack() {
    // SAFETY: the stack starts the RAM, and nothing lives below its pointer.
    unsafe {
        core::arch::asm!(
            "la {at}, ram_start",
            "2: sw zero, ({at})",
            "addi {at}, {at}, 4",
            "bltu {at}, sp, 2b",
            at = out(reg) _,
        );
    }
}

/// The deadline then passes, which restarts the device.
#[panic_handler]
fn hang(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
