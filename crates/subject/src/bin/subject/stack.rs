//! Measures how deep the stack gets.

#![allow(unsafe_code)]

use std::hint::black_box;

const PAINT: u8 = 0xa5;
const PAINTED_LEN: usize = 1 << 20;

/// The most bytes of stack that `work` uses.
pub(crate) fn depth_of(work: &mut dyn FnMut()) -> usize {
    let bottom = paint();
    work();
    // SAFETY: this is the thread's own stack, which stays mapped below the present frame.
    let is_untouched = |at: &usize| unsafe { bottom.add(*at).read_volatile() } == PAINT;
    PAINTED_LEN - (0..PAINTED_LEN).take_while(is_untouched).count()
}

#[inline(never)]
fn paint() -> *const u8 {
    let frame = [black_box(PAINT); PAINTED_LEN];
    black_box(frame.as_ptr())
}
