//! Voce's law of a metal that hardens as it yields, and its derivative.
#![no_std]

extern "C" {
    // On the GPU this becomes CUDA's own.
    fn exp(x: f64) -> f64;
}

#[repr(C)]
pub struct Material {
    /// The stress at which hardening levels off, and how fast it does so.
    saturation: f64,
    rate: f64,
    /// The slope that remains.
    hardening: f64,
}

impl Material {
    fn remaining(&self, strain: f64) -> f64 {
        unsafe { exp(-self.rate * strain) }
    }
}

#[no_mangle]
pub extern "C" fn voce_stress(strain: f64, m: &Material) -> f64 {
    m.saturation * (1.0 - m.remaining(strain)) + m.hardening * strain
}

#[no_mangle]
pub extern "C" fn voce_stress_pullback(
    strain: f64,
    m: &Material,
    d_stress: f64,
    d_strain: &mut f64,
    d_m: &mut Material,
) {
    let remaining = m.remaining(strain);
    *d_strain += d_stress * (m.saturation * m.rate * remaining + m.hardening);
    d_m.saturation += d_stress * (1.0 - remaining);
    d_m.rate += d_stress * m.saturation * strain * remaining;
    d_m.hardening += d_stress * strain;
}
