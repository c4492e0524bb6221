//! The AVX-512 instructions that `fearless_simd` does not offer.
//!
//! The 16-bit ones are written as assembly. LLVM splits the VNNI intrinsic into a slower pair, and
//! the bf16 intrinsics would not inline into code that also runs without bf16.

use std::arch::asm;
use std::arch::x86_64::{
    __m256, __m512, _MM_FROUND_TO_NEG_INF, _mm512_reduce_ps, _mm512_scalef_ps,
};

use fearless_simd::prelude::*;
use fearless_simd::{Avx512, f32x16};

use super::vectors::{Accuracy, Traits, Vectors};
use crate::instructions::InstructionSet;

/// Adds the dot products of pairs in `$a` and `$b` to `$sums`, with `$instruction`.
macro_rules! dot_product {
    ($instruction:literal, $sums:ident, $a:ident, $b:ident) => {{
        #[inline]
        #[target_feature(enable = "avx512f")]
        unsafe fn run(mut sums: __m512, a: __m512, b: __m512) -> __m512 {
            // SAFETY: the instruction touches only these registers, and the caller vouches for it.
            unsafe {
                asm!(
                    concat!($instruction, " {}, {}, {}"),
                    inout(zmm_reg) sums, in(zmm_reg) a, in(zmm_reg) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sums
        }
        run($sums.into(), $a.into(), $b.into())
    }};
}

impl Vectors for Avx512 {
    const TRAITS: Traits = Traits {
        instructions: InstructionSet::Avx512,
        lanes: 16,
        widest_panel: 4,
        fast_integers: true,
    };
    const BF16: bool = true;

    #[inline(always)]
    fn exp2(self, x: Self::f32s, accuracy: Accuracy) -> Self::f32s {
        // SAFETY: an `Avx512` proves AVX-512 F and DQ.
        unsafe {
            let fraction = _mm512_reduce_ps::<_MM_FROUND_TO_NEG_INF>(x.into());
            let mantissa = self.exp2_of_fraction(f32x16::simd_from(self, fraction), accuracy);
            f32x16::simd_from(self, _mm512_scalef_ps(mantissa.into(), x.into()))
        }
    }

    #[inline(always)]
    fn low_halves(a: Self::f32s, b: Self::f32s) -> Self::f32s {
        // One permutation, where narrowing takes three.
        a.bitcast::<Self::u16s>().unzip_low(b.bitcast::<Self::u16s>()).bitcast()
    }

    #[inline(always)]
    fn add_pair_products(self, sums: Self::f32s, a: Self::f32s, b: Self::f32s) -> Self::f32s {
        // SAFETY: an `Avx512` proves AVX-512 with VNNI.
        f32x16::simd_from(self, unsafe { dot_product!("vpdpwssd", sums, a, b) })
    }

    #[inline(always)]
    unsafe fn add_bf16_products(
        self,
        sums: Self::f32s,
        a: Self::f32s,
        b: Self::f32s,
    ) -> Self::f32s {
        // SAFETY: the caller vouches for bf16.
        f32x16::simd_from(self, unsafe { dot_product!("vdpbf16ps", sums, a, b) })
    }

    #[inline(always)]
    unsafe fn store_bf16(self, to: *mut f32, value: Self::f32s) {
        #[inline]
        #[target_feature(enable = "avx512f,avx512vl")]
        unsafe fn run(to: *mut __m256, value: __m512) {
            let rounded;
            // SAFETY: the caller vouches for bf16 and for the memory.
            unsafe {
                asm!(
                    "vcvtneps2bf16 {}, {}",
                    lateout(ymm_reg) rounded, in(zmm_reg) value,
                    options(pure, nomem, nostack, preserves_flags),
                );
                to.write_unaligned(rounded);
            }
        }
        // SAFETY: passed on to the caller.
        unsafe { run(to.cast(), value.into()) }
    }
}
