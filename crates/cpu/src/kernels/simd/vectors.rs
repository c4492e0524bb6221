//! What kernels need of an instruction set, beyond `fearless_simd`.

#[cfg(target_arch = "x86_64")]
use fearless_simd::Avx2;
use fearless_simd::Fallback;
#[cfg(target_arch = "aarch64")]
use fearless_simd::Neon;
use fearless_simd::prelude::*;

use crate::instructions::InstructionSet;

/// What shapes the kernels for an instruction set.
pub(crate) struct Traits {
    pub(crate) instructions: InstructionSet,
    pub(crate) lanes: usize,
    /// How many vectors of sums the registers hold for each of six rows.
    pub(crate) widest_panel: usize,
    /// Whether 16-bit products are faster than f32 ones.
    pub(crate) fast_integers: bool,
}

/// How exact an approximation must be.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Accuracy {
    /// As exact as f32.
    Full,
    /// As exact as the result of a 16-bit product.
    Half,
}

/// An instruction set, as kernels use it.
pub(crate) trait Vectors: Simd {
    const TRAITS: Traits;
    const LANES: usize = Self::f32s::LEN;
    /// Whether some processors with this set have bf16.
    const BF16: bool = false;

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

    /// The larger of `x` and `bound`. A NaN in `x` stays one.
    #[inline(always)]
    fn at_least(x: Self::f32s, bound: Self::f32s) -> Self::f32s {
        // Where either is NaN, x86 gives the second operand and Arm gives NaN.
        bound.max(x)
    }

    /// The smaller of `x` and `bound`. A NaN in `x` stays one.
    #[inline(always)]
    fn at_most(x: Self::f32s, bound: Self::f32s) -> Self::f32s {
        bound.min(x)
    }

    /// 2ˣ. Past ±58, where every activation has long been flat, it may stay at that value.
    #[inline(always)]
    fn exp2(self, x: Self::f32s, accuracy: Accuracy) -> Self::f32s {
        /// Adding it rounds to an integer, and leaves that plus f32's exponent bias in the low bits.
        const BIASED_ROUNDER: f32 = 12_582_912.0 + 127.0;
        let x = Self::at_most(Self::at_least(x, self.splat(-58.0)), self.splat(58.0));
        let floor = (x - 0.5) + BIASED_ROUNDER;
        let fraction = x - (floor - BIASED_ROUNDER);
        self.exp2_of_fraction(fraction, accuracy) * Self::f32s::from_bits(floor.to_bits() << 23)
    }

    /// 2ˣ for x from 0 to 1, by minimax polynomials with relative errors of 8e-8 and 9e-5.
    #[inline(always)]
    fn exp2_of_fraction(self, x: Self::f32s, accuracy: Accuracy) -> Self::f32s {
        let coefficients: &[f32] = match accuracy {
            Accuracy::Full => {
                &[0.001_867_131_2, 0.009_017_028, 0.055_799_916, 0.240_164_44, 0.693_151_3, 1.0]
            }
            Accuracy::Half => &[0.077_067, 0.227_645, 0.695_117, 1.0],
        };
        let mut sum = self.splat(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            sum = sum.mul_add(x, coefficient);
        }
        sum
    }

    /// The low 16 bits of each lane of `a`, and then of `b`.
    #[inline(always)]
    fn low_halves(a: Self::f32s, b: Self::f32s) -> Self::f32s {
        a.to_bits().narrow(b.to_bits()).bitcast()
    }

    /// Takes each lane of `a` and `b` as two i16, and adds both products to the i32 in `sums`.
    /// The integers travel as the bits of floats, so that one kernel serves both formats.
    #[inline(always)]
    fn add_pair_products(self, sums: Self::f32s, a: Self::f32s, b: Self::f32s) -> Self::f32s {
        let products = a.bitcast::<Self::i16s>().pairwise_dot_product(b.bitcast::<Self::i16s>());
        (sums.bitcast::<Self::i32s>() + products).bitcast()
    }

    /// Takes each lane of `a` and `b` as two bf16, and adds both products to `sums`.
    ///
    /// # Safety
    /// The processor has bf16.
    unsafe fn add_bf16_products(
        self,
        _sums: Self::f32s,
        _a: Self::f32s,
        _b: Self::f32s,
    ) -> Self::f32s {
        unreachable!("{} has no bf16", Self::TRAITS.instructions)
    }

    /// Rounds `value` to bf16, and writes that half of a vector.
    ///
    /// # Safety
    /// The processor has bf16, and the memory can be written.
    unsafe fn store_bf16(self, _to: *mut f32, _value: Self::f32s) {
        unreachable!("{} has no bf16", Self::TRAITS.instructions)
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

    #[inline(always)]
    fn at_least(x: Self::f32s, bound: Self::f32s) -> Self::f32s {
        // Rust's own `max` and `min` drop a NaN.
        x.simd_lt(bound).select(bound, x)
    }

    #[inline(always)]
    fn at_most(x: Self::f32s, bound: Self::f32s) -> Self::f32s {
        x.simd_gt(bound).select(bound, x)
    }
}
