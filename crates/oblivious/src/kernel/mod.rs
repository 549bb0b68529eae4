//! The choice of instruction set. Each kernel is one implementation of [`Simd`].

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod portable;
mod simd;

pub(crate) use simd::{Simd, butterfly, pass, unrolled, with_radix};

/// A set of vector instructions that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(pub(crate) Choice);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Portable(Opaque<portable::Portable>),
    #[cfg(target_arch = "x86_64")]
    Avx2(Opaque<avx2::Avx2>),
    #[cfg(target_arch = "x86_64")]
    Avx512(Opaque<avx512::Avx512>),
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    Neon(Opaque<neon::Neon>),
}

/// Hides which kernel it holds, and with that the plain arrays and integers that the kernel's
/// vectors and masks are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Opaque<S>(S);

impl<S: Simd> Opaque<S> {
    #[inline(always)]
    pub(crate) fn simd(self) -> impl Simd {
        self.0
    }
}

/// Evaluates `$body` with `$simd` bound to the kernel's implementation of [`Simd`].
macro_rules! with_simd {
    ($kernel:expr, $simd:ident => $body:expr) => {
        match $kernel.0 {
            $crate::kernel::Choice::Portable(opaque) => {
                let $simd = opaque.simd();
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::kernel::Choice::Avx2(opaque) => {
                let $simd = opaque.simd();
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::kernel::Choice::Avx512(opaque) => {
                let $simd = opaque.simd();
                $body
            }
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            $crate::kernel::Choice::Neon(opaque) => {
                let $simd = opaque.simd();
                $body
            }
        }
    };
}
pub(crate) use with_simd;

impl Kernel {
    /// Plain Rust, for any processor.
    pub const PORTABLE: Self = Self(Choice::Portable(Opaque(portable::Portable)));

    /// The name of every kernel, whether or not it can run here.
    pub const NAMES: &[&str] = &["portable", "avx2", "avx512", "neon"];

    /// The kernels that can run here, slowest first.
    ///
    /// Inside SGX, where `cpuid` is illegal, these are the ones that the build's target features
    /// promise.
    pub fn available() -> impl Iterator<Item = Self> {
        let vector = [
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Opaque).map(Choice::Avx2),
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Opaque).map(Choice::Avx512),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Some(Choice::Neon(Opaque(neon::Neon))),
        ];
        [Self::PORTABLE].into_iter().chain(vector.into_iter().flat_map(|c: Option<_>| c.map(Self)))
    }

    /// The fastest kernel that can run here.
    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self::PORTABLE)
    }

    /// The kernel of that name, if it can run here.
    pub fn named(name: &str) -> Option<Self> {
        Self::available().find(|kernel| kernel.name() == name)
    }

    /// The kernel of that name if it is built, for a platform that cannot ask the processor.
    ///
    /// # Safety
    /// The processor must have the kernel's instructions, and their registers must be enabled.
    pub unsafe fn assume(name: &str) -> Option<Self> {
        match name {
            #[cfg(target_arch = "x86_64")]
            "avx2" => Some(Self(Choice::Avx2(Opaque(avx2::Avx2(()))))),
            #[cfg(target_arch = "x86_64")]
            "avx512" => Some(Self(Choice::Avx512(Opaque(avx512::Avx512(()))))),
            _ => Self::named(name),
        }
    }

    /// The most vectors that one of its passes keeps in registers.
    pub(crate) fn radix(self) -> usize {
        fn of<S: Simd>(_: S) -> usize {
            S::RADIX
        }
        with_simd!(self, simd => of(simd))
    }

    /// One of [`Self::NAMES`].
    pub fn name(self) -> &'static str {
        with_simd!(self, simd => simd.name())
    }
}
