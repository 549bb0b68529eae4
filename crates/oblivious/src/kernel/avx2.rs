//! The AVX2 kernel: a line is two registers, and a mask is the top bit of each lane.

use core::arch::asm;
use core::arch::x86_64::*;

use super::Simd;
use crate::{Line, Secret};

/// Exists only on a processor with AVX2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Avx2(pub(super) ());

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        cpufeatures::new!(features, "avx2");
        features::get().then_some(Self(()))
    }
}

#[target_feature(enable = "avx2")]
#[inline(never)]
fn enter(pass: impl FnOnce()) {
    pass();
}

#[target_feature(enable = "avx2")]
#[inline]
fn blend(mask: __m256i, yes: __m256i, no: __m256i) -> __m256i {
    let result;
    // SAFETY: the instruction touches only the registers named.
    unsafe {
        asm!(
            "vblendvps {result}, {no}, {yes}, {mask}",
            result = lateout(ymm_reg) result, mask = in(ymm_reg) mask,
            no = in(ymm_reg) no, yes = in(ymm_reg) yes,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    result
}

/// Applies an intrinsic to both halves of its arguments.
macro_rules! halves {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: used only in methods of `Avx2`, which proves that the processor has AVX2.
        unsafe { [$function($($argument[0]),*), $function($($argument[1]),*)] }
    };
}

/// Methods that are one intrinsic on each half.
macro_rules! operations {
    ($($name:ident($($argument:ident),*) = $function:ident($($passed:ident),*);)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: V),*) -> V {
            halves!($function($($passed),*))
        }
    )*};
}

type V = [__m256i; 2];

impl Simd for Avx2 {
    type Vector = V;
    type Mask = V;
    /// Lane numbers within a half, and a mask of the lanes that read the upper half.
    type Shuffle = (V, V);

    const RADIX: usize = 4;

    fn name(self) -> &'static str {
        "avx2"
    }

    #[inline(always)]
    fn enter(self, pass: impl FnOnce()) {
        // SAFETY: `self` proves that the processor has AVX2.
        unsafe { enter(pass) }
    }

    operations! {
        add(a, b) = _mm256_add_epi32(a, b);
        sub(a, b) = _mm256_sub_epi32(a, b);
        mul(a, b) = _mm256_mullo_epi32(a, b);
        and(a, b) = _mm256_and_si256(a, b);
        or(a, b) = _mm256_or_si256(a, b);
        shl(a, counts) = _mm256_sllv_epi32(a, counts);
        shr(a, counts) = _mm256_srlv_epi32(a, counts);
        less(a, b) = _mm256_cmpgt_epi32(b, a);
        equal(a, b) = _mm256_cmpeq_epi32(a, b);
        select(mask, yes, no) = blend(mask, yes, no);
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
        halves!(_mm256_set1_epi32([word.cast_signed(); 2]))
    }

    #[inline(always)]
    fn order(self, a: V, b: V) -> [V; 2] {
        [halves!(_mm256_min_epi32(a, b)), halves!(_mm256_max_epi32(a, b))]
    }

    #[inline(always)]
    fn pack(self, mask: V) -> Secret<u16> {
        let [low, high] = halves!(_mm256_movemask_ps(bytemuck::cast::<V, [__m256; 2]>(mask)));
        Secret::new((low | high << 8) as u16)
    }

    #[inline(always)]
    fn unpack_public(self, bits: u16) -> V {
        self.shl(
            self.splat(bits.into()),
            self.sub(self.splat(31), self.load_public(&Line::COUNTING)),
        )
    }

    #[inline(always)]
    fn shuffle(self, lanes: V) -> (V, V) {
        (lanes, self.shl(lanes, self.splat(28)))
    }

    #[inline(always)]
    fn permute(self, vector: V, (lanes, upper): &(V, V)) -> V {
        let low = halves!(_mm256_permutevar8x32_epi32([vector[0]; 2], lanes));
        let high = halves!(_mm256_permutevar8x32_epi32([vector[1]; 2], lanes));
        self.select(*upper, high, low)
    }
}
