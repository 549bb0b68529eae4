//! The paged engine's queries join at any chunk, and leave one cycle later.

use std::collections::VecDeque;

use circlegame_audit::fixtures::{item, policy, represented};
use circlegame_audit::manual::{ManualHost, Received};
use circlegame_core::{Engine, Representation};
use circlegame_sim::Sim;
use circlegame_ta::Fault;
use circlegame_ta::boundary::{ChunkRun, Need, Next};

const ENTRIES: u64 = 40_000;

fn paged(budget: usize) -> ManualHost {
    let mut host = ManualHost::new(&Sim::new().memory_budget(budget), policy().allow_paged());
    host.engine = Engine::PAGED;
    host
}

#[test]
fn each_frame_leaves_exactly_one_cycle_after_it_joined() {
    for (&representation, fpr_bits) in Representation::ALL.iter().zip([30, 4, 30, 30]) {
        // So small that places are used again.
        let mut host = paged(400 << 10);
        let chunks = host.serve(&represented(ENTRIES, representation, fpr_bits)).unwrap();
        let (mut client, capacity) = (host.connect(), u64::from(host.status().room));
        let (mut due, mut asked) = (VecDeque::new(), 0);
        assert!(chunks.len() >= 4);
        for step in 0..7 * chunks.len() {
            let count =
                (step as u64 * 389 % 700).min(host.status().room.into()).max(u64::from(step == 0));
            if step < 6 * chunks.len() && count > 0 {
                // Few enough items that frames in flight share some, and half of them members.
                let questions: Vec<_> =
                    (asked..asked + count).map(|i| item(ENTRIES - 450 + i * i % 907)).collect();
                assert_eq!(host.admit(client.id, &client.ask(&questions)), Ok(Vec::new()));
                due.push_back(step + chunks.len() - 1);
                asked += count;
            }
            let Next::Step(Need::Chunks(ChunkRun { first: next, .. })) = host.status().next else {
                break;
            };
            assert_eq!(next as usize, step % chunks.len());
            let deliveries = host.turn(&chunks[next as usize..][..1]).unwrap();
            assert_eq!(
                deliveries.len(),
                usize::from(due.pop_front_if(|due| *due == step).is_some())
            );
            for (_, message) in deliveries {
                assert!(matches!(host.receive(&mut client, &message), Received::Answers(1)));
            }
        }
        assert!(due.is_empty() && asked > capacity, "{representation}: {asked} of {capacity}");
        assert_eq!(host.status().next, Next::Idle);
    }
}

#[test]
fn a_bad_chunk_drops_every_query_however_far_it_has_come() {
    let mut host = paged(2 << 20);
    let chunks = host.serve(&represented(ENTRIES, Representation::Differences, 30)).unwrap();
    let (mut client, last) = (host.connect(), chunks.len() - 1);
    host.admit(client.id, &client.ask(&[item(0)])).unwrap();
    host.turn(&chunks[..last]).unwrap();
    host.admit(client.id, &client.ask(&[item(1)])).unwrap();
    let mut bad = chunks[last].clone();
    bad.bytes[0] ^= 1;
    assert_eq!(host.turn(&[bad]), Err(Fault::BadChunk));
    assert_eq!(host.turn(&chunks[last..]), Err(Fault::OutOfOrder));

    host.admit(client.id, &client.ask(&[item(2), item(ENTRIES)])).unwrap();
    let [(_, message)] = host.turn(&chunks).unwrap().try_into().unwrap();
    assert!(matches!(host.receive(&mut client, &message), Received::Answers(1)));
}
