//! The paged engine's queries join at any chunk, and leave one cycle later.

use std::collections::VecDeque;

use circlegame_audit::fixtures::{item, policy, represented};
use circlegame_audit::stage::{Heard, Stage};
use circlegame_core::{Engine, Representation};
use circlegame_sim::Sim;
use circlegame_ta::Fault;
use circlegame_ta::boundary::Next;

const ENTRIES: u64 = 40_000;

fn paged(budget: usize) -> Stage {
    let mut stage = Stage::new(&Sim::new().memory_budget(budget), policy().allow_paged());
    stage.engine = Engine::PAGED;
    stage
}

#[test]
fn each_frame_leaves_exactly_one_cycle_after_it_joined() {
    for (&representation, fpr_bits) in Representation::ALL.iter().zip([30, 4, 30, 30]) {
        // So small that places are used again.
        let mut stage = paged(400 << 10);
        let chunks = stage.serve(&represented(ENTRIES, representation, fpr_bits)).unwrap();
        let (mut guest, capacity) = (stage.connect(), u64::from(stage.status().room));
        let (mut due, mut asked) = (VecDeque::new(), 0);
        assert!(chunks.len() >= 4);
        for step in 0..7 * chunks.len() {
            let count =
                (step as u64 * 389 % 700).min(stage.status().room.into()).max(u64::from(step == 0));
            if step < 6 * chunks.len() && count > 0 {
                // Few enough items that frames in flight share some, and half of them members.
                let questions: Vec<_> =
                    (asked..asked + count).map(|i| item(ENTRIES - 450 + i * i % 907)).collect();
                assert_eq!(stage.admit(guest.id, &guest.ask(&questions)), Ok(Vec::new()));
                due.push_back(step + chunks.len() - 1);
                asked += count;
            }
            let Next::Turn(next) = stage.status().next else { break };
            assert_eq!(next as usize, step % chunks.len());
            let mail = stage.turn(&chunks[next as usize..][..1]).unwrap();
            assert_eq!(mail.len(), usize::from(due.pop_front_if(|due| *due == step).is_some()));
            for (_, message) in mail {
                assert!(matches!(stage.hear(&mut guest, &message), Heard::Answers(1)));
            }
        }
        assert!(due.is_empty() && asked > capacity, "{representation}: {asked} of {capacity}");
        assert_eq!(stage.status().next, Next::Idle);
    }
}

#[test]
fn a_bad_chunk_drops_every_query_however_far_it_has_come() {
    let mut stage = paged(2 << 20);
    let chunks = stage.serve(&represented(ENTRIES, Representation::Differences, 30)).unwrap();
    let (mut guest, last) = (stage.connect(), chunks.len() - 1);
    stage.admit(guest.id, &guest.ask(&[item(0)])).unwrap();
    stage.turn(&chunks[..last]).unwrap();
    stage.admit(guest.id, &guest.ask(&[item(1)])).unwrap();
    let mut bad = chunks[last].clone();
    bad.bytes[0] ^= 1;
    assert_eq!(stage.turn(&[bad]), Err(Fault::BadChunk));
    assert_eq!(stage.turn(&chunks[last..]), Err(Fault::OutOfOrder));

    stage.admit(guest.id, &guest.ask(&[item(2), item(ENTRIES)])).unwrap();
    let [(_, message)] = stage.turn(&chunks).unwrap().try_into().unwrap();
    assert!(matches!(stage.hear(&mut guest, &message), Heard::Answers(1)));
}
