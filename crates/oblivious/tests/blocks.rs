//! Each kernel's stash against the textbook eviction, on which the bound on overflow rests.

use circlegame_oblivious::blocks::{Stash, StashShape, exchange, field};
use circlegame_oblivious::{Kernel, Line, Secret};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const TEST: &str = "a test checks the result";

/// The blocks in each bucket, from the leaf up, when each goes as deep as it can.
fn textbook(shape: StashShape, leaves: &[u32], path: u32) -> Vec<usize> {
    let mut placed = 0;
    let fill = |height| {
        let allowed = leaves.iter().filter(|&leaf| (leaf ^ path) >> height == 0).count();
        let here = shape.bucket_blocks.min(allowed - placed);
        placed += here;
        here
    };
    (0..shape.levels).map(fill).collect()
}

/// Evicts, checks the path, and returns the names on it.
fn evict(stash: &mut Stash, shape: StashShape, leaves: &[u32], path: u32) -> Vec<u32> {
    stash.evict(path);
    let (z, mut all) = (shape.bucket_blocks, Vec::new());
    for (height, expected) in textbook(shape, leaves, path).into_iter().enumerate() {
        let mut bucket = vec![0; shape.bucket_words()];
        stash.store_bucket(height, Secret::expose_into(&mut bucket, TEST));
        let slots: Vec<_> = (0..z).filter(|&slot| bucket[slot] != 0).collect();
        assert_eq!(slots.len(), expected);
        for slot in slots {
            let (name, leaf) = (bucket[slot], bucket[z + slot]);
            assert!(leaf == leaves[name as usize - 1] && (leaf ^ path) >> height == 0);
            assert!((2..2 + shape.block_words).all(|plane| bucket[plane * z + slot] == !name));
            all.push(name);
        }
    }
    all
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn eviction_is_greedy(
        (block_words, bucket_blocks, levels) in (1..20usize, 1..=8usize, 1..=31usize),
        draws in prop::collection::vec((any::<u32>(), 0..31u32), 2..700),
        path: u32,
    ) {
        let shape = StashShape { block_words, bucket_blocks, levels, stash_blocks: draws.len() };
        let mask = (1 << (levels - 1)) - 1;
        let leaves: Vec<_> = draws.iter().map(|(bits, near)| (path ^ bits >> near) & mask).collect();
        for kernel in Kernel::available() {
            let (mut stash, mut held) = (Stash::new(kernel, shape).unwrap(), 0);
            // The second eviction finds blocks on the path already.
            for end in [leaves.len() / 2, leaves.len()] {
                for (name, &leaf) in (1..).zip(&leaves[..end]).skip(held) {
                    let block = vec![Secret::new(!name); block_words];
                    let overflow = stash.put(Secret::new(name), Secret::new(leaf), &block);
                    prop_assert_eq!(overflow.word().expose(TEST), 0);
                }
                held = end;
                let on_path = evict(&mut stash, shape, &leaves[..end], path & mask);
                prop_assert_eq!(on_path.len() + stash.blocks().expose(TEST) as usize, end);
            }
            for name in 1..=leaves.len() as u32 + 1 {
                let mut block = vec![1; block_words];
                stash.take(Secret::new(name), Secret::expose_into(&mut block, TEST));
                let expected = if name as usize <= leaves.len() { !name } else { 0 };
                prop_assert_eq!(block, vec![expected; block_words]);
            }
        }
    }

    #[test]
    fn words_and_fields_are_found(words: [[u32; 16]; 3], bit in 0..1600u32, new: u32) {
        let (index, word) = (bit as usize / 32, |i| *words.as_flattened().get(i).unwrap_or(&0));
        for kernel in Kernel::available() {
            let mut lines = words.map(Line);
            let pair = u64::from(word(index + 1)) << 32 | u64::from(word(index));
            prop_assert_eq!(field(kernel, Secret::slice(&lines), Secret::new(bit)).expose(TEST), (pair >> (bit % 32)) as u32);
            let hidden = Secret::expose_into(&mut lines, TEST);
            let old = exchange(kernel, hidden, Secret::new(index as u32), Secret::new(new));
            prop_assert_eq!(old.expose(TEST), word(index));
            for (i, &now) in lines.iter().flat_map(|line| &line.0).enumerate() {
                prop_assert_eq!(now, if i == index { new } else { word(i) });
            }
        }
    }
}
