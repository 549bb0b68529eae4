//! The leaves that the host sees are uniform, whether queries repeat or not.

use circlegame_audit::fixtures::{item, policy, represented};
use circlegame_audit::manual::{ManualHost, Received};
use circlegame_audit::recorder::Recorder;
use circlegame_audit::statistics::is_uniform;
use circlegame_core::{Engine, Representation};

const QUERIES: u64 = 1000;

/// For each region, the offset of the last bucket of each path that is fetched.
fn leaves(stride: u64) -> [Vec<u64>; 4] {
    let mut host = ManualHost::new(&Recorder::default(), policy());
    host.engine = Engine::ORAM;
    host.serve(&represented(3000, Representation::Cuckoo, 10)).unwrap();
    let (mut client, region_len) = (host.connect(), host.store.bytes.len() as u64 / 4);
    let questions: Vec<_> = (0..QUERIES).map(|i| item(i * stride)).collect();
    host.admit(client.id, &client.ask(&questions)).unwrap();

    let (mut leaves, mut deliveries) = (<[Vec<u64>; 4]>::default(), Vec::new());
    while let Some((call, payload)) = host.next_call(&[]) {
        deliveries.extend(host.send(call, [&payload, &[]]).unwrap());
        let offsets: Vec<_> = host.store.asked.iter().map(|bucket| bucket.offset).collect();
        for path in offsets.chunk_by(|a, b| a / region_len == b / region_len) {
            leaves[(path[0] / region_len) as usize].push(path[path.len() - 1] % region_len);
        }
    }
    assert!(matches!(host.receive(&mut client, &deliveries[0].1), Received::Answers(1)));
    leaves
}

#[test]
fn leaves_are_uniform_for_repeated_and_for_distinct_queries() {
    const LEAVES: usize = 16;
    for regions in [leaves(0), leaves(1)] {
        for (region, leaves) in regions.iter().enumerate() {
            assert_eq!(leaves.len(), QUERIES as usize);
            assert!(is_uniform(leaves.iter(), LEAVES));
            // Nor does a leaf tell of the one before, or of another region's.
            assert!(is_uniform(leaves.windows(2), LEAVES * LEAVES));
            assert!(is_uniform(leaves.iter().zip(&regions[(region + 1) % 4]), LEAVES * LEAVES));
        }
    }
    assert!(!is_uniform((0..QUERIES).map(|i| i % 12), LEAVES));
}
