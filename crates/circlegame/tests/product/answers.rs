//! One conformance suite for every pair of representation and engine, through the whole trusted
//! application.

use circlegame::Representation;
use circlegame::backend::{Fault, Kernel};
use circlegame::{Builder, Dictionary, Engine, HostError, Identifier, LocalError, Sim};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::sizes::{encoding, reference};
use crate::support::{builder, dictionary, item, items, listed, start};

fn pairs() -> Vec<(Representation, Engine)> {
    let with_engines = |&representation: &Representation| {
        representation.engines().iter().map(move |&engine| (representation, engine))
    };
    Representation::ALL.iter().flat_map(with_engines).collect()
}

#[track_caller]
fn conforms(dictionary: &Dictionary, engine: Engine, sim: Sim, queries: &[Identifier]) {
    let answers = start(dictionary, engine, sim).unwrap().query_all(queries).unwrap();
    let representation = dictionary.info().representation().unwrap();
    assert!(listed(&answers) == reference(dictionary, queries), "{representation} on {engine}");
}

/// The entries at which a cuckoo region outgrows one chunk, and a paired one two, for slots
/// of 32, 16 and 12 bits.
const CHUNK_EDGES: [u64; 3] = [23_860, 47_720, 63_627];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_pair_and_kernel_equals_the_reference_and_misses_no_member(
        (entries, fpr_bits) in prop_oneof![
            (1..3000u64, 1..=30u8),
            (0..3usize, 0..3u64).prop_map(|(i, step)| (CHUNK_EDGES[i] + step - 1, [30, 14, 10][i])),
        ],
        // Around a vector, a page of differences, a page of positions, and a frame.
        batch in prop::sample::select(&[1u64, 15, 16, 17, 257, 511, 512, 1023, 1024, 4090, 4091][..]),
        // A stride of zero makes all queries equal.
        stride in prop::sample::select(&[0u64, 1, 7919][..]),
        seed: [u8; 32],
    ) {
        let numbers: Vec<_> = (0..batch).map(|i| (i * stride + u64::from(seed[0])) % (2 * entries)).collect();
        let queries: Vec<_> = numbers.iter().copied().map(item).collect();
        for (representation, engine) in pairs() {
            let builder = Builder::with_seed(seed).fpr_bits(fpr_bits).representation(representation);
            let dictionary = dictionary(builder.add_all(items(0..entries)).unwrap());
            let expected = reference(&dictionary, &queries);
            prop_assert!(numbers.iter().zip(&expected).all(|(n, listed)| *listed || *n >= entries));
            // An ORAM takes one query at a time, so a longer batch shows no more.
            let most = if engine.info().unwrap().uses_storage { 100 } else { usize::MAX };
            let queries = &queries[..queries.len().min(most)];
            if engine == Engine::default() {
                for kernel in Kernel::available() {
                    let sim = Sim::new().kernel(kernel);
                    // The second has too little memory for a resident table.
                    for sim in [sim, sim.memory_budget(1 << 20)] {
                        conforms(&dictionary, engine, sim, queries);
                    }
                }
            } else {
                conforms(&dictionary, engine, Sim::new(), queries);
            }
        }
    }
}

#[test]
fn the_edges_above_are_chunk_edges() {
    for (entries, fpr_bits) in CHUNK_EDGES.into_iter().zip([30, 14, 10]) {
        let layout = |entries| {
            encoding(&dictionary(
                builder(entries).fpr_bits(fpr_bits).representation(Representation::Cuckoo),
            ))
            .layout()
        };
        assert!(layout(entries).region_len >= layout(entries).chunk_len.into());
        assert_eq!([layout(entries - 600).chunks(), layout(entries + 1).chunks()], [4, 8]);
    }
}

#[test]
fn every_pair_answers_batch_after_batch_beyond_a_small_budget() {
    for (representation, engine) in pairs() {
        let dictionary = dictionary(builder(5000).fpr_bits(10).representation(representation));
        let small = |kib: usize| start(&dictionary, engine, Sim::new().memory_budget(kib << 10));
        let mut local = if engine == Engine::ORAM_PAPER {
            // Its stashes alone outgrow the smallest TEE.
            let error = small(900).unwrap_err().to_string();
            assert!(error.starts_with("the oram-paper engine needs"), "{error}");
            small(4000).unwrap()
        } else {
            small(900).unwrap()
        };
        let most = if engine == Engine::ORAM_PAPER { 300 } else { local.max_batch() as u64 + 100 };
        for queries in [items(0..most), items(4990..5010), Vec::new(), vec![item(7); 3]] {
            let answers = listed(&local.query_all(&queries).unwrap());
            assert!(answers == reference(&dictionary, &queries), "{representation} on {engine}");
        }
    }
}

#[test]
fn an_oram_with_too_little_memory_for_its_positions_finds_every_member() {
    let dictionary = dictionary(builder(130_000));
    let queries: Vec<_> = (0..140_000).step_by(397).map(item).collect();
    conforms(&dictionary, Engine::ORAM, Sim::new().memory_budget(640 << 10), &queries);
}

#[test]
fn other_pairs_are_refused_by_name() {
    for &representation in Representation::ALL {
        let dictionary = dictionary(builder(10).representation(representation));
        let engines = Engine::TABLE.iter().map(|info| info.engine);
        for engine in engines.filter(|e| !representation.engines().contains(e)) {
            let error = start(&dictionary, engine, Sim::new()).unwrap_err();
            let expected = Fault::Mismatch(engine, representation);
            assert!(matches!(error, LocalError::Host(HostError::Refused(f)) if f == expected));
            assert!(
                expected
                    .to_string()
                    .contains(&format!("{engine} engine cannot serve a {representation}"))
            );
        }
    }
}

#[test]
fn every_member_of_several_segments_comes_back() {
    let entries = (2 << 20) + 3;
    let members: Vec<_> = (0..entries).step_by(4001).map(item).collect();
    for &representation in Representation::ALL {
        let dictionary = dictionary(builder(entries).fpr_bits(10).representation(representation));
        let mut local = start(&dictionary, representation.engines()[0], Sim::new()).unwrap();
        assert!(!listed(&local.query_all(&members).unwrap()).contains(&false), "{representation}");
    }
}
