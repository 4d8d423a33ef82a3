//! What a matrix product needs of an instruction set.
//!
//! fearless_simd takes AVX-512 only from Ice Lake on. Skylake and Cascade Lake multiply twice as
//! fast with it too, so there the products get it from pulp.

use fearless_simd::{Level, Simd, SimdBase, SimdFloat, f32x16};

use super::{LANES, Lanes};

/// The instructions that the products run on.
#[derive(Clone, Copy)]
pub(super) enum Multiplier {
    Level(Level),
    #[cfg(target_arch = "x86_64")]
    EarlyAvx512(pulp::x86::V4),
}

impl Multiplier {
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let (Level::Avx2(_), Some(avx512)) = (Level::new(), pulp::x86::V4::try_new()) {
            return Self::EarlyAvx512(avx512);
        }
        Self::Level(Level::new())
    }
}

pub(super) trait Registers: Copy {
    /// Whether a line fits in one register.
    const ARE_WIDE: bool;
    type Line: Copy;

    fn load(self, lanes: &Lanes) -> Self::Line;
    fn store(self, line: Self::Line, lanes: &mut Lanes);
    fn splat(self, value: f32) -> Self::Line;
    fn mul_add(self, a: Self::Line, b: Self::Line, sum: Self::Line) -> Self::Line;
}

#[derive(Clone, Copy)]
pub(super) struct Fearless<S>(pub S);

impl<S: Simd> Registers for Fearless<S> {
    const ARE_WIDE: bool = S::f32s::LEN == LANES;
    type Line = f32x16<S>;

    #[inline(always)]
    fn load(self, lanes: &Lanes) -> Self::Line {
        super::load(self.0, lanes)
    }

    #[inline(always)]
    fn store(self, line: Self::Line, lanes: &mut Lanes) {
        line.store_array(lanes);
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Line {
        super::splat(self.0, value)
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Line, b: Self::Line, sum: Self::Line) -> Self::Line {
        a.mul_add(b, sum)
    }
}

/// The bound makes a closure `FnOnce`. Any other kind is called through a shim that is not inlined,
/// and then every instruction becomes a call.
#[cfg(target_arch = "x86_64")]
pub(super) fn vectorise(avx512: pulp::x86::V4, kernel: impl FnOnce()) {
    avx512.vectorize(kernel);
}

#[cfg(target_arch = "x86_64")]
impl Registers for pulp::x86::V4 {
    const ARE_WIDE: bool = true;
    type Line = pulp::f32x16;

    #[inline(always)]
    fn load(self, lanes: &Lanes) -> Self::Line {
        pulp::cast(*lanes)
    }

    #[inline(always)]
    fn store(self, line: Self::Line, lanes: &mut Lanes) {
        *lanes = pulp::cast(line);
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Line {
        self.splat_f32x16(value)
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Line, b: Self::Line, sum: Self::Line) -> Self::Line {
        self.mul_add_f32x16(a, b, sum)
    }
}
