//! The real trusted application, host and client, on the simulated device.

use std::time::Instant;

use circlegame::{Engine, Identifier, Local, Sim, TrustOre};
use circlegame_audit::fixtures::{dictionary, item, policy};

use crate::rig::{Rig, UNEVEN_STORE};

const ENTRIES: u64 = 5000;

#[test]
#[ignore = "needs the simulator"]
fn it_loads_a_dictionary_and_answers_hits_and_misses_alike() {
    let start = Instant::now();
    let rig = Rig::both();
    rig.set(UNEVEN_STORE);
    let backend = TrustOre::new(Sim::new(), rig.clone()).unwrap();
    let dictionary = dictionary(0..ENTRIES, 1, 30);
    let mut local = Local::start(dictionary, &backend, Engine::TRUSTORE, policy()).unwrap();
    let load: u32 = rig.traces().iter().map(|trace| trace.cycles()).sum();

    let [hits, misses] = [(0, true), (ENTRIES, false)].map(|(first, is_listed)| {
        let questions: Vec<Identifier> = (first..first + ENTRIES).step_by(50).map(item).collect();
        let answers = local.query_all(&questions).unwrap();
        assert_eq!(answers.iter().filter(|it| it.is_listed() == is_listed).count(), 100);
        rig.traces()
    });
    assert!(!hits.is_empty() && hits == misses);

    let (cycles, seconds) =
        (hits.iter().map(|it| it.cycles()).sum::<u32>(), start.elapsed().as_secs());
    // A simulator that runs a million cycles a second then needs under two minutes.
    assert!(load + 2 * cycles < 100_000_000);
    println!(
        "{ENTRIES} entries loaded in {load} cycles, and 100 queries took {cycles}. It all took {seconds} s."
    );
}
