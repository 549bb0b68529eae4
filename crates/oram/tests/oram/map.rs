//! Whatever its options, an ORAM behaves as a plain map.

use std::collections::BTreeMap;

use circlegame_oram::{AccessError, Config, Error, Eviction, Kernel, Machine, Oram, Protection};
use fastrand::Rng;

use crate::{recursion, watched};

fn matches_a_map(config: &Config, accesses: u32, seed: u8) {
    let (mut oram, mut map) = (watched(config, seed), BTreeMap::new());
    let (mut rng, zeros) = (Rng::with_seed(seed.into()), vec![0; config.block_len]);
    let random = std::iter::repeat_with(|| (rng.u32(..config.blocks), rng.bool(), rng.u64(..)));
    let sweep = (0..config.blocks).map(|address| (address, false, 0));
    for (address, is_write, contents) in random.take(accesses as usize).chain(sweep) {
        let mut block = zeros.clone();
        Rng::with_seed(contents).fill(&mut block);
        if is_write {
            oram.write(address, &block).unwrap_or_else(|error| panic!("{error} in {config:?}"));
            map.insert(address, block);
        } else {
            oram.read(address, &mut block).unwrap_or_else(|error| panic!("{error} in {config:?}"));
            assert_eq!(&block, map.get(&address).unwrap_or(&zeros), "{address} in {config:?}");
        }
    }
}

#[test]
fn with_each_option_on_and_off() {
    let mut seed = 0;
    for protection in [Protection::Plain, Protection::Encrypted, Protection::Authenticated] {
        for eviction in [Eviction::Never, Eviction::Every(3), Eviction::Above(0)] {
            for switches in 0..8 {
                let mut config = Config::new(37, 12);
                (config.protection, config.eviction) = (protection, eviction);
                config.recursion = recursion(4, 3).filter(|_| switches & 1 != 0);
                config.super_block = if switches & 2 != 0 { 4 } else { 1 };
                config.cached_levels = if switches & 4 != 0 { 3 } else { 0 };
                seed += 1;
                matches_a_map(&config, 150, seed);
            }
        }
    }
}

#[test]
fn at_each_bucket_size_with_a_crowded_stash_on_each_kernel() {
    for kernel in Kernel::available() {
        for bucket_blocks in 1..=8 {
            let mut config = Config::new(32 * bucket_blocks as u32, 4 * bucket_blocks + 24);
            (config.kernel, config.bucket_blocks) = (kernel, bucket_blocks);
            config.utilisation_percent = 100;
            config.stash_blocks = [32, 64, 130, 200, 300, 700, 111, 111][bucket_blocks - 1];
            matches_a_map(&config, 300, 1);
        }
    }
}

#[test]
fn at_the_edges_of_its_sizes() {
    for (blocks, block_len) in [(1, 4), (2, 4), (3, 4096), (1025, 64)] {
        let mut config = Config::new(blocks, block_len);
        config.recursion = recursion(if blocks < 4 { 2 } else { 1024 }, 1);
        config.cached_levels = if blocks == 2 { u8::MAX } else { 0 };
        matches_a_map(&config, 100, 2);
    }
}

#[test]
fn one_access_reaches_a_whole_super_block() {
    let mut config = Config::new(16, 4);
    config.super_block = 2;
    let mut oram = watched(&config, 3);
    oram.write(6, b"left").unwrap();
    oram.write(7, b"next").unwrap();
    assert_eq!(oram.access(7, |blocks| blocks.to_vec()).unwrap(), b"leftnext");
    assert_eq!(oram.storage().paths.len(), 3);
}

#[test]
fn background_eviction_saves_a_stash_that_would_overflow() {
    let mut config = Config::new(512, 4);
    (config.bucket_blocks, config.utilisation_percent, config.stash_blocks) = (1, 25, 15);
    let mut oram = watched(&config, 4);
    let failure = (0..5000).find_map(|i| oram.write(i % 512, &[1; 4]).err());
    assert_eq!(failure, Some(Error::Overflow.into()));
    assert_eq!(oram.write(0, &[1; 4]), Err(Error::Discarded.into()));

    config.eviction = Eviction::Above(15);
    matches_a_map(&config, 2000, 4);
}

#[test]
fn eviction_that_cannot_help_ends() {
    let mut config = Config::new(8, 4);
    (config.bucket_blocks, config.utilisation_percent, config.super_block) = (1, 100, 8);
    config.eviction = Eviction::Above(0);
    assert_eq!(watched(&config, 5).write(0, &[1; 4]), Err(Error::Overflow.into()));
}

#[test]
fn a_bad_argument_loses_nothing() {
    let mut oram = watched(&Config::new(10, 4), 6);
    oram.write(9, b"kept").unwrap();
    assert_eq!(oram.write(10, b"lost"), Err(Error::Address.into()));
    assert_eq!(oram.write(9, b"too long"), Err(Error::Length.into()));
    assert_eq!(oram.access(9, |block| block.to_vec()).unwrap(), b"kept");
}

#[test]
fn a_failed_or_abandoned_access_discards_the_oram() {
    let config = Config::new(10, 4);
    let mut oram = Oram::new(&config, &[7; 32], Vec::new()).unwrap();
    assert!(matches!(oram.write(0, &[0; 4]), Err(AccessError::Storage(_))));
    assert_eq!(oram.write(0, &[0; 4]), Err(Error::Discarded.into()));

    let mut machine = Machine::new(&config, &[8; 32]).unwrap();
    machine.begin(1).unwrap();
    assert_eq!(machine.begin(1), Err(Error::OutOfOrder));
    assert_eq!(machine.step(), Err(Error::Discarded));
}

#[test]
fn a_bad_configuration_names_its_field() {
    type Change = fn(&mut Config);
    let cases: [(&str, Change); 11] = [
        ("blocks", |c| c.blocks = 0),
        ("block_len", |c| c.block_len = 6),
        ("bucket_blocks", |c| c.bucket_blocks = 9),
        ("utilisation_percent", |c| c.utilisation_percent = 0),
        ("stash_blocks", |c| c.stash_blocks = usize::MAX),
        ("super_block", |c| c.super_block = 3),
        ("positions_per_block", |c| c.recursion = recursion(1, 1)),
        ("private_positions", |c| c.recursion = recursion(2, 0)),
        ("Every", |c| c.eviction = Eviction::Every(0)),
        ("Above", |c| c.eviction = Eviction::Above(112)),
        ("leaves", |c| (c.blocks, c.utilisation_percent) = (1 << 30, 1)),
    ];
    for (field, change) in cases {
        let mut config = Config::new(10, 4);
        change(&mut config);
        let error = Machine::new(&config, &[0; 32]).unwrap_err().to_string();
        assert!(error.contains(field), "{error}");
    }
}
