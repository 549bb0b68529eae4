//! The library, as a user and as a hostile host see it.

mod leaks;
mod map;
mod tampering;

use circlegame_oram::{Config, Oram, OutOfBounds, Path, Recursion, Storage};

/// Storage that remembers which paths were read.
struct Watched {
    bytes: Vec<u8>,
    paths: Vec<Path>,
}

impl Storage for Watched {
    type Error = OutOfBounds;

    fn read(&mut self, path: &Path, buckets: &mut [u8]) -> Result<(), OutOfBounds> {
        self.paths.push(*path);
        self.bytes.read(path, buckets)
    }

    fn write(&mut self, offset: u64, bucket: &[u8]) -> Result<(), OutOfBounds> {
        self.bytes.write(offset, bucket)
    }
}

fn watched(config: &Config, seed: u8) -> Oram<Watched> {
    let bytes = vec![0; config.storage_len().unwrap() as usize];
    Oram::new(config, &[seed; 32], Watched { bytes, paths: Vec::new() }).unwrap()
}

fn recursion(positions_per_block: u32, private_positions: u32) -> Option<Recursion> {
    let mut recursion = Recursion::default();
    recursion.positions_per_block = positions_per_block;
    recursion.private_positions = private_positions;
    Some(recursion)
}
