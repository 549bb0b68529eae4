//! What OP-TEE gives the application.

use circlegame_protocol::device::{Device, hedge};
use circlegame_ta::{ChannelKey, Evidence, Tee, TeeError};
use optee_utee::{ParamIndex, Random, TaSessionBuilder, TeeParams, Uuid};
use zeroize::Zeroizing;

include!(concat!(env!("OUT_DIR"), "/settings.rs"));

/// OP-TEE's system service, and its command that derives a key from the hardware's unique key and
/// the caller's UUID.
const SYSTEM: &str = "3a2f8978-5dc0-11e8-9c2d-fa7ae01bbebc";
const DERIVE_KEY: u32 = 1;

pub(crate) struct Optee {
    /// Mixed into all randomness.
    secret: Zeroizing<[u8; 32]>,
}

impl Optee {
    pub(crate) fn new() -> optee_utee::Result<Self> {
        Ok(Self { secret: derive(b"circlegame randomness 1")? })
    }
}

impl Tee for Optee {
    fn fill_random(&mut self, bytes: &mut [u8]) -> Result<(), TeeError> {
        let mut draw = Zeroizing::new([0; 32]);
        for block in bytes.chunks_mut(32) {
            Random::generate(&mut *draw);
            hedge(&self.secret, &draw, block);
        }
        Ok(())
    }

    fn attest(&mut self, key: &ChannelKey, _: &[u8]) -> Result<Evidence, TeeError> {
        // Every pin depends on this label.
        let seed =
            derive(b"circlegame device key 1").map_err(|error| TeeError(error.raw_code()))?;
        Ok(Device::attest(&seed, &UUID, key))
    }

    fn memory_budget(&self) -> usize {
        HEAP_LEN
    }
}

fn derive(label: &[u8]) -> optee_utee::Result<Zeroizing<[u8; 32]>> {
    let mut key = Zeroizing::new([0; 32]);
    let mut parameters = TeeParams::new()
        .with_memref_in(ParamIndex::Arg0, label)
        .with_memref_out(ParamIndex::Arg1, &mut *key);
    TaSessionBuilder::new(Uuid::parse_str(SYSTEM)?)
        .build()?
        .invoke_command(DERIVE_KEY, &mut parameters)?;
    Ok(key)
}
