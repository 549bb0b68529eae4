//! Attacks on the ORAM engine's trees.

use circlegame_core::Engine;
use circlegame_core::header::DictionaryError;
use circlegame_ta::Fault;
use circlegame_ta::boundary::{Call, Next};

use super::Scene;
use crate::fixtures::versions;
use crate::store::Piece;

/// The application has dropped its trees and the queries in flight, and takes nothing more.
#[track_caller]
fn expect_discarded(scene: &mut Scene) {
    assert_eq!(scene.stage.step(), Err(Fault::OutOfOrder));
    assert_eq!(scene.stage.post(Call::Collect, [&[], &[]]), Err(Fault::OutOfOrder));
    let frame = scene.ask();
    assert_eq!(scene.stage.admit(scene.guest.id, &frame), Err(Fault::OutOfOrder));
}

/// The paths that are asked for after a few honest steps are altered, and that ends the trees.
/// The honest paths do not bring them back.
#[track_caller]
fn expect_bad_path(scene: &mut Scene, alter: impl FnOnce(&mut Vec<Piece>)) {
    scene.admit();
    for _ in 0..3 {
        assert_eq!(scene.stage.step(), Ok(Vec::new()));
    }
    let honest = scene.stage.store.asked.clone();
    alter(&mut scene.stage.store.asked);
    assert_eq!(scene.stage.step(), Err(Fault::BadPath));
    scene.stage.store.asked = honest;
    expect_discarded(scene);
}

fn reload(scene: &mut Scene) {
    scene.chunks = scene.stage.serve(&versions()[1]).unwrap();
}

/// A path's top bucket has been written many times by the load.
pub(super) fn replay(scene: &mut Scene) {
    expect_bad_path(scene, |asked| asked[0].bytes = asked[0].older.take().unwrap());
    reload(scene);
    scene.expect_service(1);
}

/// The last bucket is a leaf, which seldom holds what a query needs and may never have been
/// written.
pub(super) fn alter(scene: &mut Scene) {
    expect_bad_path(scene, |asked| asked.last_mut().unwrap().bytes[0] ^= 1);
    reload(scene);
    expect_bad_path(scene, |asked| asked[0].bytes.fill(0));
}

pub(super) fn swap(scene: &mut Scene) {
    // Two levels of one path, and then two regions' paths.
    expect_bad_path(scene, |asked| asked.swap(0, 1));
    reload(scene);
    expect_bad_path(scene, |asked| {
        let half = asked.len() / 2;
        asked.rotate_left(half);
    });
}

pub(super) fn use_the_trees_of_an_earlier_load(scene: &mut Scene) {
    let stale = scene.stage.store.clone();
    reload(scene);
    scene.stage.store = stale;
    scene.admit();
    assert_eq!(scene.stage.walk(), Err(Fault::BadPath));
    expect_discarded(scene);
}

pub(super) fn abandon(scene: &mut Scene) {
    expect_bad_path(scene, Vec::clear);
    reload(scene);

    // No other call gets round a path that is due, or has it asked for again.
    scene.admit();
    scene.stage.step().unwrap();
    let first = scene.chunks[0].clone();
    assert_eq!(scene.stage.turn(&[first]), Err(Fault::OutOfOrder));
    assert_eq!(scene.stage.switch(), Err(Fault::OutOfOrder));
    assert_eq!(scene.stage.call(Call::Fill, [&[], &[]]), Err(Fault::OutOfOrder));
    assert_eq!(scene.stage.call(Call::Collect, [&[], &[]]), Ok(Vec::new()));
    scene.stage.call(Call::Close(scene.guest.id), [&[], &[]]).unwrap();
    assert_eq!(scene.stage.status().next, Next::Walk);
    assert_eq!(scene.stage.walk(), Ok(Vec::new()));
    scene.guest = scene.stage.connect();
    scene.expect_service(1);
}

pub(super) fn meddle_with_a_load(scene: &mut Scene) {
    let tagged = |scene: &mut Scene, flip: u8| {
        let mut chunks = scene.stage.begin(&versions()[2]).unwrap();
        chunks[0].bytes[0] ^= flip;
        scene.stage.tag(&mut chunks).unwrap();
        chunks
    };
    let forged = tagged(scene, 1);
    assert_eq!(scene.stage.fill(&forged), Err(DictionaryError::Altered.into()));

    // A region's second chunk is altered only after the commitment was checked.
    let mut chunks = tagged(scene, 0);
    chunks[1].bytes[0] ^= 1;
    assert_eq!(scene.stage.fill(&chunks), Err(Fault::BadChunk));
    assert_eq!(scene.stage.switch(), Err(Fault::OutOfOrder));

    // Trees that are empty or half full would read as clear.
    for (steps, is_altered) in [(0, false), (9, false), (9, true)] {
        let chunks = tagged(scene, 0);
        (0..steps).for_each(|_| assert_eq!(scene.stage.fill_some(&chunks), Ok(false)));
        if is_altered {
            scene.stage.staged.asked[0].bytes[0] ^= 1;
            assert_eq!(scene.stage.fill_some(&chunks), Err(Fault::BadPath));
        }
        assert_eq!(scene.stage.switch(), Err(Fault::OutOfOrder));
    }
    scene.expect_service(1);
}

pub(super) fn load_under_queries(scene: &mut Scene) {
    scene.admit();
    scene.stage.step().unwrap();
    assert_eq!(scene.stage.serve(&versions()[2]).err(), Some(Fault::OutOfOrder));
    let mail = scene.cycle();
    scene.expect_answers(mail, 1);

    // The trees that were filled meanwhile are whole.
    scene.stage.switch().unwrap();
    scene.guest = scene.stage.connect();
    scene.expect_service(2);

    // A carousel's memory leaves no room to fill trees beside it, and it goes on serving.
    scene.stage.engine = Engine::ROUTED;
    scene.chunks = scene.stage.serve(&versions()[2]).unwrap();
    scene.stage.engine = Engine::ORAM;
    assert!(matches!(scene.stage.serve(&versions()[2]), Err(Fault::NoRoom { .. })));
    scene.guest = scene.stage.connect();
    scene.expect_service(2);
}
