//! Cheap, repeatable noise.

/// Knuth's congruential generator, with its seed.
pub(super) struct Noise(pub u64);

impl Noise {
    /// Between −½ and ½.
    #[inline(always)]
    pub fn draw(&mut self) -> f32 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        ((self.0 >> 48) as f32 + 0.5) / 65_536.0 - 0.5
    }
}
