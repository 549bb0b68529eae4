//! Attacks on the dictionary's chunks and tags.

use circlegame_core::header::DictionaryError;
use circlegame_ta::Fault;
use circlegame_ta::boundary::Call;

use super::Scene;
use crate::fixtures::versions;
use crate::stage::Chunk;

/// A cycle over altered chunks fails, and takes the batch with it.
#[track_caller]
fn expect_bad_cycle(scene: &mut Scene, alter: impl FnOnce(&mut Vec<Chunk>)) {
    let mut chunks = scene.chunks.clone();
    alter(&mut chunks);
    scene.admit();
    assert_eq!(scene.stage.turn(&chunks), Err(Fault::BadChunk));
    assert_eq!(scene.stage.post(Call::Collect, [&[], &[]]), Ok(Vec::new()));
    assert_eq!(scene.stage.turn(&scene.chunks), Err(Fault::OutOfOrder));
}

pub(super) fn flip(scene: &mut Scene) {
    // The last chunk matters most: the verdicts exist by the time that it is checked.
    for at in [0, 1, scene.chunks.len() - 1] {
        expect_bad_cycle(scene, |chunks| chunks[at].bytes[0] ^= 1);
        expect_bad_cycle(scene, |chunks| *chunks[at].bytes.last_mut().unwrap() ^= 0x80);
        expect_bad_cycle(scene, |chunks| chunks[at].tag[15] ^= 1);
    }
    scene.expect_service(1);
}

pub(super) fn drop_repeat_and_reorder(scene: &mut Scene) {
    // Full chunks stand in for full ones, so that only their tags can give them away.
    expect_bad_cycle(scene, |chunks| drop(chunks.drain(2..4)));
    expect_bad_cycle(scene, |chunks| chunks[2] = chunks[0].clone());
    expect_bad_cycle(scene, |chunks| chunks.swap(0, 2));
    expect_bad_cycle(scene, |chunks| chunks.rotate_left(2));
    expect_bad_cycle(scene, |chunks| chunks[0].tag = chunks[2].tag.clone());
    expect_bad_cycle(scene, |chunks| chunks[0].bytes = chunks[2].bytes.clone());
    scene.expect_service(1);
}

pub(super) fn stop_short(scene: &mut Scene) {
    let chunks = scene.chunks.clone();
    let (most, last) = chunks.split_at(chunks.len() - 1);
    scene.admit();
    assert_eq!(scene.stage.turn(most), Ok(Vec::new()));
    assert_eq!(scene.stage.post(Call::Collect, [&[], &[]]), Ok(Vec::new()));
    // A latecomer would miss most of the cycle.
    let late = scene.ask();
    assert_eq!(scene.stage.admit(scene.guest.id, &late), Err(Fault::Full));
    let mail = scene.stage.turn(last).unwrap();
    scene.expect_answers(mail, 1);

    scene.stage.admit(scene.guest.id, &late).unwrap();
    let mail = scene.cycle();
    scene.expect_answers(mail, 1);
}

pub(super) fn mix_two_dictionaries(scene: &mut Scene) {
    let mut other = scene.stage.begin(&versions()[2]).unwrap();
    scene.stage.tag(&mut other).unwrap();
    expect_bad_cycle(scene, |chunks| chunks[3] = other[3].clone());
    expect_bad_cycle(scene, |chunks| *chunks = other);

    // Tags from an earlier load are worthless, even of the same dictionary.
    let reloaded = scene.stage.serve(&versions()[1]).unwrap();
    let stale = std::mem::replace(&mut scene.chunks, reloaded);
    expect_bad_cycle(scene, |chunks| *chunks = stale);
    scene.expect_service(1);
}

pub(super) fn alter_while_loading(scene: &mut Scene) {
    type Alteration = fn(&mut Vec<Chunk>);
    let alterations: [(Alteration, _); 4] = [
        (|chunks| chunks[0].bytes[9] ^= 1, DictionaryError::Altered),
        (|chunks| chunks.swap(0, 2), DictionaryError::Altered),
        (|chunks| chunks[2].bytes = versions()[2].chunks(2, 1).into(), DictionaryError::Altered),
        (|chunks| drop(chunks.pop()), DictionaryError::Cut),
    ];
    for (alter, error) in alterations {
        let mut forged = scene.stage.begin(&versions()[1]).unwrap();
        alter(&mut forged);
        scene.stage.tag(&mut forged).unwrap();
        assert_eq!(scene.stage.switch(), Err(Fault::Dictionary(error)));
        assert_eq!(scene.stage.switch(), Err(Fault::OutOfOrder));
        expect_bad_cycle(scene, |chunks| *chunks = forged);
    }

    // A second tag for one place would reuse a nonce.
    let mut chunks = scene.stage.begin(&versions()[1]).unwrap();
    scene.stage.tag(&mut chunks).unwrap();
    assert_eq!(scene.stage.tag(&mut chunks[..1]), Err(Fault::Malformed));
    scene.expect_service(1);
}
