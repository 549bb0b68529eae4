//! The ORAM library alone, with the options that the engines leave off or reach only at sizes that
//! memcheck cannot run.

use std::error::Error;

use circlegame_oblivious::{classify, declassify};
use circlegame_oram::{Config, Eviction, Kernel, Oram, Recursion};

/// Writes and reads secret blocks at secret addresses.
pub(crate) fn run(kernel: Kernel) -> Result<(), Box<dyn Error>> {
    let (mut config, mut recursion) = (Config::new(64, 8), Recursion::default());
    (recursion.positions_per_block, recursion.private_positions) = (4, 2);
    (config.kernel, config.recursion, config.cached_levels) = (kernel, Some(recursion), 2);
    (config.super_block, config.eviction) = (2, Eviction::Every(3));
    let mut oram = Oram::new(&config, &[1; 32], vec![0; config.storage_len()? as usize])?;
    for number in (0..10).map(|i| i * 5) {
        let (mut address, mut block) = ([number], [number; 8]);
        classify(&mut address);
        classify(&mut block);
        oram.write(address[0].into(), &block)?;
        block.fill(0);
        oram.read(address[0].into(), &mut block)?;
        declassify(&mut block, "the check is over");
        assert_eq!(block, [number; 8]);
    }

    // Storage that fails ends an access halfway.
    let mut oram = Oram::new(&config, &[1; 32], Vec::new())?;
    let mut address = [7];
    classify(&mut address);
    assert!((0..4).any(|_| oram.write(address[0].into(), &[0; 8]).is_err()));
    Ok(())
}
