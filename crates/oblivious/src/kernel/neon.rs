//! The NEON kernel: a line is four registers, and a mask is all ones or all zeros in each lane.

use core::arch::aarch64::*;
use core::arch::asm;

use super::Simd;
use crate::{Line, Secret};

/// This module is built only for targets that always have NEON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Neon;

type Quarter = uint32x4_t;
type V = [Quarter; 4];

#[inline(always)]
fn blend(mut mask: Quarter, yes: Quarter, no: Quarter) -> Quarter {
    // SAFETY: the instruction touches only the registers named.
    unsafe {
        asm!(
            "bsl {mask:v}.16b, {yes:v}.16b, {no:v}.16b",
            mask = inout(vreg) mask, yes = in(vreg) yes, no = in(vreg) no,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    mask
}

/// Evaluates an expression for each quarter of its arguments.
macro_rules! quarters {
    (|$($name:ident),*| $body:expr) => {
        // SAFETY: the target has NEON, and nothing here touches memory.
        unsafe { [
            { $(let $name = $name[0];)* $body }, { $(let $name = $name[1];)* $body },
            { $(let $name = $name[2];)* $body }, { $(let $name = $name[3];)* $body },
        ] }
    };
}

/// Methods that work on each quarter alone.
macro_rules! operations {
    ($($name:ident($($argument:ident),*) = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: V),*) -> V {
            quarters!(|$($argument),*| $body)
        }
    )*};
}

#[inline(always)]
fn signed(quarter: Quarter) -> int32x4_t {
    bytemuck::cast(quarter)
}

impl Simd for Neon {
    type Vector = V;
    type Mask = V;
    /// For each byte, the number of the byte that it takes.
    type Shuffle = V;

    const RADIX: usize = 4;

    fn name(self) -> &'static str {
        "neon"
    }

    #[inline(never)]
    fn enter(self, pass: impl FnOnce()) {
        pass();
    }

    operations! {
        add(a, b) = vaddq_u32(a, b);
        sub(a, b) = vsubq_u32(a, b);
        mul(a, b) = vmulq_u32(a, b);
        and(a, b) = vandq_u32(a, b);
        or(a, b) = vorrq_u32(a, b);
        shl(a, counts) = vshlq_u32(a, signed(counts));
        shr(a, counts) = vshlq_u32(a, vnegq_s32(signed(counts)));
        less(a, b) = vcltq_s32(signed(a), signed(b));
        equal(a, b) = vceqq_u32(a, b);
    }

    #[inline(always)]
    fn select(self, mask: V, yes: V, no: V) -> V {
        let quarter = |i: usize| blend(mask[i], yes[i], no[i]);
        [quarter(0), quarter(1), quarter(2), quarter(3)]
    }

    #[inline(always)]
    fn load_public(self, line: &Line) -> V {
        bytemuck::cast(*line)
    }

    #[inline(always)]
    fn store(self, line: &mut Secret<Line>, vector: V) {
        *line = Secret::new(bytemuck::cast(vector));
    }

    #[inline(always)]
    fn splat(self, word: u32) -> V {
        [bytemuck::cast([word; 4]); 4]
    }

    #[inline(always)]
    fn order(self, a: V, b: V) -> [V; 2] {
        [
            quarters!(|a, b| vreinterpretq_u32_s32(vminq_s32(signed(a), signed(b)))),
            quarters!(|a, b| vreinterpretq_u32_s32(vmaxq_s32(signed(a), signed(b)))),
        ]
    }

    #[inline(always)]
    fn pack(self, mask: V) -> Secret<u16> {
        let [a, b, c, d] = self.and(mask, self.load_public(&Line::BITS));
        // SAFETY: the target has NEON, and nothing here touches memory.
        Secret::new(unsafe { vaddvq_u32(vorrq_u32(vorrq_u32(a, b), vorrq_u32(c, d))) as u16 })
    }

    #[inline(always)]
    fn unpack_public(self, bits: u16) -> V {
        let (bits, each) = (self.splat(bits.into()), self.load_public(&Line::BITS));
        quarters!(|bits, each| vtstq_u32(bits, each))
    }

    #[inline(always)]
    fn shuffle(self, lanes: V) -> V {
        let first_bytes = self.mul(self.and(lanes, self.splat(15)), self.splat(0x0404_0404));
        self.add(first_bytes, self.splat(0x0302_0100))
    }

    #[inline(always)]
    fn permute(self, vector: V, shuffle: &V) -> V {
        let table: uint8x16x4_t = bytemuck::cast(vector);
        quarters!(|shuffle| vreinterpretq_u32_u8(vqtbl4q_u8(table, vreinterpretq_u8_u32(shuffle))))
    }
}
