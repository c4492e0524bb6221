//! The choice of instructions at run time, and what kernels need beyond `fearless_simd`.

use fearless_simd::Fallback;
#[cfg(target_arch = "aarch64")]
use fearless_simd::Neon;
use fearless_simd::prelude::*;
#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx2, Avx512};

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

    /// Whether bf16 products run at twice the rate of f32 ones. They do on AMD's processors, which
    /// alone have SSE4a; Intel's have the instruction, but no faster than f32.
    pub(crate) fn has_fast_bf16(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => {
                is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("sse4a")
            }
            _ => false,
        }
    }

    pub(super) fn widest_panel(self) -> usize {
        self.traits().widest_panel
    }
}

/// What shapes the kernels for an instruction set.
pub(super) struct Traits {
    pub(super) instructions: InstructionSet,
    pub(super) lanes: usize,
    /// How many vectors of sums the registers hold for each of six rows.
    pub(super) widest_panel: usize,
    /// Whether 16-bit products are faster than f32 ones.
    pub(super) fast_integers: bool,
}

/// An instruction set, as kernels use it.
pub(super) trait Vectors: Simd {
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
    /// The processor [has bf16](Processor::has_fast_bf16).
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
    /// The processor [has bf16](Processor::has_fast_bf16), and the memory can be written.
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
