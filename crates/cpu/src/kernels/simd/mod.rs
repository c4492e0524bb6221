//! The choice of instructions at run time.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod vectors;

use fearless_simd::Fallback;
#[cfg(target_arch = "aarch64")]
use fearless_simd::Neon;
#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx2, Avx512};

use crate::instructions::InstructionSet;
use vectors::Traits;
pub(super) use vectors::{Accuracy, Vectors};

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

/// A loop of at most ten rounds, written out. The compiler leaves a loop with a long body rolled,
/// and the arrays that it indexes then lie in memory rather than in registers.
macro_rules! unrolled {
    (for $index:ident in 0..$count:ident $body:block) => {{
        const { assert!($count <= 10) };
        unrolled!($index, $count, $body, 0 1 2 3 4 5 6 7 8 9)
    }};
    ($index:ident, $count:ident, $body:block, $($value:literal)*) => {{
        $(if const { $value < $count } {
            let $index: usize = std::convert::identity($value);
            $body
        })*
    }};
}
pub(super) use unrolled;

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

    /// The most vectors of columns that the matrix kernel takes at once.
    pub(super) fn widest_panel(self) -> usize {
        self.traits().widest_panel
    }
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

/// `pointer`, with the compiler made to forget how it was computed, so that it stays in a register.
#[inline(always)]
pub(super) fn opaque<T>(pointer: *const T) -> *const T {
    #[cfg(target_arch = "x86_64")]
    {
        let mut address = pointer.addr();
        // SAFETY: the assembly is only a comment.
        unsafe {
            std::arch::asm!(
                "/* {} */",
                inout(reg) address,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        pointer.with_addr(address)
    }
    #[cfg(not(target_arch = "x86_64"))]
    pointer
}
