//! The figures that *The Circle Game* gives in its text and tables. It ran on other hardware.

/// The entries in its dictionary.
pub const ENTRIES: u64 = 1 << 26;

/// What it reports for one scheme on one platform.
pub struct Reported {
    /// The scheme and the platform.
    pub name: &'static str,
    /// Batch sizes, and their seconds.
    pub batches: &'static [(usize, f64)],
    /// The highest arrival rate that it sustained.
    pub breakdown: f64,
}

/// Cuckoo-on-a-Carousel and Cuckoo-on-ORAM. TrustZone ran with 10 bits, and SGX with 14.
pub const SCHEMES: [Reported; 4] = [
    Reported { name: "carousel, SGX", batches: &[(2000, 0.282)], breakdown: 3720.0 },
    Reported { name: "carousel, TrustZone", batches: &[(2000, 1.83)], breakdown: 1025.0 },
    Reported { name: "ORAM, SGX", batches: &[(1, 0.001)], breakdown: 1000.0 },
    Reported { name: "ORAM, TrustZone", batches: &[(1, 0.009), (2000, 18.0)], breakdown: 111.0 },
];

/// Table I's seconds on TrustZone and on SGX, for 116 MB.
pub fn floor(pattern: &str) -> Option<[f64; 2]> {
    match pattern {
        "calls-only" => Some([0.05584, 0.00037]),
        "one-read-a-page" => Some([0.15906, 0.00067]),
        "every-byte" => Some([0.23444, 0.01032]),
        _ => None,
    }
}

/// Table II's bits for an entry.
pub fn bits_an_entry(representation: &str, fpr_bits: u8) -> Option<f64> {
    let bits = f64::from(fpr_bits);
    match representation {
        "differences" => Some(1.02 * (bits + 2.0)),
        "bloom" => Some(1.44 * bits),
        "cuckoo" => Some(1.03 * (bits + 2.0)),
        _ => None,
    }
}
