//! What the host sees is what the options say that it sees.

use circlegame_oram::{Config, Eviction, Path, Protection};

use crate::{recursion, watched};

const BLOCKS: u32 = 64;
const ACCESSES: u32 = 2000;

/// The paths for one address again and again, and for each address in turn.
fn repeated_and_distinct(config: &Config) -> [Vec<Path>; 2] {
    [0, 1].map(|stride| {
        let mut oram = watched(config, 1);
        (0..ACCESSES).for_each(|i| oram.write(i * stride % BLOCKS, &[1; 4]).unwrap());
        std::mem::take(&mut oram.storage_mut().paths)
    })
}

/// Pearson's test, at five standard deviations.
fn is_uniform(values: impl Iterator<Item = u32>, range: u32) -> bool {
    let mut counts = vec![0.0; range as usize];
    values.for_each(|value| counts[value as usize] += 1.0);
    let expected = counts.iter().sum::<f64>() / f64::from(range);
    let statistic: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    statistic < f64::from(range - 1) + 5.0 * f64::from(2 * (range - 1)).sqrt()
}

#[test]
fn leaves_are_uniform_and_unrelated_to_the_last() {
    let mut config = Config::new(BLOCKS, 4);
    config.recursion = recursion(4, 16);
    for paths in repeated_and_distinct(&config) {
        for (tree, range) in [(0, 64), (1, 16)] {
            let leaves: Vec<_> =
                paths.iter().filter(|p| p.tree() == tree).map(Path::leaf).collect();
            assert_eq!(leaves.len(), ACCESSES as usize);
            assert!(is_uniform(leaves.iter().copied(), range));
            for lag in [1, BLOCKS as usize] {
                assert!(is_uniform(leaves.iter().zip(&leaves[lag..]).map(|(a, b)| a ^ b), range));
            }
        }
    }
    assert!(!is_uniform((0..ACCESSES).map(|i| i % 48), 64));
}

#[test]
fn only_eviction_at_a_threshold_shows_whether_addresses_repeat() {
    let counts = |eviction| {
        let mut config = Config::new(BLOCKS, 4);
        (config.bucket_blocks, config.utilisation_percent, config.eviction) = (2, 50, eviction);
        repeated_and_distinct(&config).map(|paths| paths.len() as u32)
    };
    assert_eq!(counts(Eviction::Never), [ACCESSES; 2]);
    assert_eq!(counts(Eviction::Every(4)), [ACCESSES + ACCESSES / 4; 2]);
    let [repeated, distinct] = counts(Eviction::Above(1));
    assert!(repeated == ACCESSES && distinct > ACCESSES + 100, "{repeated} and {distinct}");
}

#[test]
fn only_plain_storage_shows_the_blocks() {
    for protection in [Protection::Plain, Protection::Encrypted, Protection::Authenticated] {
        let mut config = Config::new(BLOCKS, 4);
        config.protection = protection;
        let mut oram = watched(&config, 2);
        oram.write(5, b"mark").unwrap();
        let is_shown = oram.storage().bytes.windows(4).any(|bytes| bytes == b"mark");
        assert_eq!(is_shown, protection == Protection::Plain);
    }
}
