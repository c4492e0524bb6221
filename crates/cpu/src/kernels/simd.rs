//! The choice of instructions at run time, and what kernels need beyond `fearless_simd`.

use fearless_simd::Fallback;
#[cfg(target_arch = "aarch64")]
use fearless_simd::Neon;
use fearless_simd::prelude::*;
#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx2, Avx512, f32x16};

use crate::InstructionSet;

/// Proof that the processor has an instruction set.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Processor {
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    Scalar(Fallback),
}

/// Compiles `$body` once for each instruction set, and runs the one of `$processor`. Whatever it
/// calls must be `#[inline(always)]` to be compiled with those instructions.
macro_rules! vectorized {
    ($processor:expr, |$simd:ident| $body:expr) => {{
        use fearless_simd::Simd;
        use $crate::kernels::Processor;
        match $processor {
            #[cfg(target_arch = "x86_64")]
            Processor::Avx512($simd) => Simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            Processor::Avx2($simd) => Simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            Processor::Neon($simd) => Simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            ),
            Processor::Scalar($simd) => Simd::vectorize(
                $simd,
                #[inline(always)]
                || $body,
            ),
        }
    }};
}
pub(super) use vectorized;

impl Processor {
    /// `None` if the processor lacks `set`.
    pub(crate) fn new(set: InstructionSet) -> Option<Self> {
        match set {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => fearless_simd::Level::new().as_avx512().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => fearless_simd::Level::new().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => fearless_simd::Level::new().as_neon().map(Self::Neon),
            InstructionSet::Scalar => Some(Self::Scalar(Fallback::new())),
            _ => None,
        }
    }

    fn traits(self) -> Traits {
        fn of<S: Vectors>(_: S) -> Traits {
            S::TRAITS
        }
        vectorized!(self, |simd| of(simd))
    }

    pub(crate) fn instructions(self) -> InstructionSet {
        self.traits().instructions
    }

    /// The floats in a vector.
    pub(crate) fn lanes(self) -> usize {
        self.traits().lanes
    }

    pub(crate) fn has_fast_integers(self) -> bool {
        self.traits().fast_integers
    }

    pub(super) fn widest_panel(self) -> usize {
        self.traits().widest_panel
    }
}

/// What shapes the kernels for an instruction set.
pub(super) struct Traits {
    instructions: InstructionSet,
    lanes: usize,
    /// How many vectors of sums the registers hold for each of six rows.
    pub(super) widest_panel: usize,
    /// Whether 16-bit products are faster than f32 ones.
    pub(super) fast_integers: bool,
}

/// An instruction set, as kernels use it.
pub(super) trait Vectors: Simd {
    const TRAITS: Traits;
    const LANES: usize = Self::f32s::LEN;

    #[inline(always)]
    fn splat(self, value: f32) -> Self::f32s {
        Self::f32s::splat(self, value)
    }

    /// # Safety
    /// A vector's worth of floats at `from` can be read.
    #[inline(always)]
    unsafe fn load(self, from: *const f32) -> Self::f32s {
        // SAFETY: the caller vouches for the memory, a vector is as many floats with no other
        // data, and `self` proves that the processor has its instructions.
        unsafe { from.cast::<Self::f32s>().read_unaligned() }
    }

    /// # Safety
    /// A vector's worth of floats at `to` can be written.
    #[inline(always)]
    unsafe fn store(self, to: *mut f32, value: Self::f32s) {
        const { assert!(size_of::<Self::f32s>() == 4 * Self::LANES) };
        const { assert!(Self::TRAITS.lanes == Self::LANES) };
        // SAFETY: the caller vouches for the memory.
        unsafe { to.cast::<Self::f32s>().write_unaligned(value) }
    }

    /// Takes each lane of `a` and `b` as two i16, and adds both products to the i32 in `sums`.
    /// The integers travel as the bits of floats, so that one kernel serves both formats.
    #[inline(always)]
    fn add_pair_products(self, sums: Self::f32s, a: Self::f32s, b: Self::f32s) -> Self::f32s {
        let products = a.bitcast::<Self::i16s>().pairwise_dot_product(b.bitcast::<Self::i16s>());
        (sums.bitcast::<Self::i32s>() + products).bitcast()
    }
}

#[cfg(target_arch = "x86_64")]
impl Vectors for Avx512 {
    const TRAITS: Traits = Traits {
        instructions: InstructionSet::Avx512,
        lanes: 16,
        widest_panel: 4,
        fast_integers: true,
    };

    #[inline(always)]
    fn add_pair_products(self, sums: Self::f32s, a: Self::f32s, b: Self::f32s) -> Self::f32s {
        use std::arch::x86_64::__m512;

        // LLVM splits the intrinsic into a multiplication and an addition, which is slower.
        #[inline]
        #[target_feature(enable = "avx512f,avx512vnni")]
        fn fused(mut sums: __m512, a: __m512, b: __m512) -> __m512 {
            // SAFETY: the instruction touches only these registers, and VNNI is enabled.
            unsafe {
                std::arch::asm!(
                    "vpdpwssd {}, {}, {}",
                    inout(zmm_reg) sums, in(zmm_reg) a, in(zmm_reg) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sums
        }
        // SAFETY: an `Avx512` proves AVX-512 with VNNI.
        f32x16::simd_from(self, unsafe { fused(sums.into(), a.into(), b.into()) })
    }
}

#[cfg(target_arch = "x86_64")]
impl Vectors for Avx2 {
    const TRAITS: Traits = Traits {
        instructions: InstructionSet::Avx2,
        lanes: 8,
        widest_panel: 2,
        fast_integers: true,
    };
}

#[cfg(target_arch = "aarch64")]
impl Vectors for Neon {
    const TRAITS: Traits = Traits {
        instructions: InstructionSet::Neon,
        lanes: 4,
        widest_panel: 3,
        fast_integers: false,
    };
}

impl Vectors for Fallback {
    const TRAITS: Traits = Traits {
        instructions: InstructionSet::Scalar,
        lanes: 4,
        widest_panel: 2,
        fast_integers: false,
    };
}

/// Asks for the cache line at `address` to be brought into the second-level cache. Any address
/// will do.
#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
