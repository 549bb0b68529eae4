//! The ORAM library's cost against bucket size and utilisation.

use anyhow::{Result, ensure};
use circlegame_benches::OramCost;
use circlegame_oram::{AccessError, Config, Error, Eviction, Oram, OutOfBounds, Path, Storage};

use crate::harness::{Harness, repeat};

const BLOCK_LEN: usize = 64;

/// Each bucket size, with bounds on the utilisation that give trees of different heights.
const SHAPES: [(usize, &[u8]); 6] = [
    (1, &[13, 26, 51]),
    (2, &[7, 13, 26, 51]),
    (3, &[9, 17, 34, 67]),
    (4, &[7, 13, 26, 51]),
    (5, &[10, 21, 41, 81]),
    (8, &[7, 13, 26, 51]),
];

/// Background eviction starts above this many blocks in a stash.
const THRESHOLD: u32 = 80;

pub(crate) fn run(harness: &mut Harness) -> Result<()> {
    for (bucket_blocks, bounds) in SHAPES {
        for &percent in bounds {
            let id = format!("library/bucket-{bucket_blocks}/up-to-{percent}-percent");
            if !harness.wants(&id) {
                continue;
            }
            let mut config = Config::new(harness.settings.oram_blocks, BLOCK_LEN);
            (config.bucket_blocks, config.utilisation_percent) = (bucket_blocks, percent);
            config.eviction = Eviction::Above(THRESHOLD);
            let overflow = AccessError::<OutOfBounds>::Oram(Error::Overflow);
            match cost(harness, &id, &config) {
                Err(error) if error.downcast_ref() == Some(&overflow) => {
                    harness
                        .results
                        .notes
                        .push(format!("{id} has no figure: its stash overflowed."));
                }
                cost => harness.results.oram.push(cost?),
            }
        }
    }
    Ok(())
}

fn cost(harness: &mut Harness, id: &str, config: &Config) -> Result<OramCost> {
    let storage =
        CountingStorage { bytes: vec![0; config.storage_len()? as usize], read: 0, levels: 0 };
    let mut oram = Oram::new(config, &[1; 32], storage)?;
    let contents = |address: u32| bytemuck::cast::<_, [u8; BLOCK_LEN]>([!address; BLOCK_LEN / 4]);
    for address in 0..config.blocks {
        oram.write(address, &contents(address))?;
    }

    oram.storage_mut().read = 0;
    let (mut accesses, mut block) = (0_u64, [0; BLOCK_LEN]);
    let mut access = || {
        // Every block in turn, which loads the stash the most.
        let address = (accesses * 7919 % u64::from(config.blocks)) as u32;
        accesses += 1;
        oram.read(address, &mut block)?;
        ensure!(block == contents(address), "a block is wrong");
        Ok(())
    };
    let time = harness.measure(id, |times| repeat(times, &mut access))?;
    let CountingStorage { read, levels, .. } = *oram.storage();
    let slots = ((1 << levels) - 1) * config.bucket_blocks;
    Ok(OramCost {
        bucket_blocks: config.bucket_blocks,
        utilisation: f64::from(config.blocks) / slots as f64,
        overhead: read as f64 / (accesses as f64 * BLOCK_LEN as f64),
        time,
    })
}

/// Counts what is read from it.
struct CountingStorage {
    bytes: Vec<u8>,
    read: u64,
    /// The longest path, which is the data tree's.
    levels: usize,
}

impl Storage for CountingStorage {
    type Error = OutOfBounds;

    fn read(&mut self, path: &Path, buckets: &mut [u8]) -> Result<(), OutOfBounds> {
        self.read += buckets.len() as u64;
        self.levels = self.levels.max(path.offsets().len());
        self.bytes.read(path, buckets)
    }

    fn write(&mut self, offset: u64, bucket: &[u8]) -> Result<(), OutOfBounds> {
        self.bytes.write(offset, bucket)
    }
}
