//! Files and passwords, while the dictionary changes.

use circlegame_client::{Error, Identifier, Item, Kind};
use circlegame_protocol::message::Description;

use crate::mock::{Mock, Step, items, key, signed, versions};

fn holding(version: u64, kinds: &[Kind]) -> Description {
    let kinds = kinds.iter().map(|kind| (kind.label().into(), 1)).collect();
    signed(&key(1), |header| (header.version, header.kinds) = (version, kinds))
}

/// The mock lists the first hundred by their SHA-256.
fn files() -> Vec<Item> {
    let others = [Identifier::md5(&[0; 16]), Identifier::sha1(&[0; 20])];
    let file = |sha256| Item::file_hashes(others.iter().cloned().chain([sha256]));
    items(0..200).into_iter().map(file).collect()
}

#[tokio::test]
async fn the_kinds_are_those_of_the_version_that_answers() {
    const ALL: &[Kind] = &[Kind::MD5, Kind::SHA1, Kind::SHA256];
    // Three queries for each item do not divide the fifty of a request.
    for first in [&ALL[..1], ALL, &[Kind::DOMAIN]] {
        let mock = Mock::start(holding(1, first)).await;
        mock.state().steps = [Step::Answer, Step::Serve(holding(2, ALL))].into();
        let answers = mock.client().await.check_all(&files()).await.unwrap();
        assert_eq!(versions(&answers).last(), Some(&2));
    }
}

#[tokio::test]
async fn an_item_that_cannot_be_answered_is_still_sent() {
    let mock = Mock::start(holding(1, &[Kind::SHA256])).await;
    let client = mock.client().await;
    let error = client.check(&Item::password("a")).await.unwrap_err();
    assert!(matches!(error, Error::NoKindFor { .. }));
    assert_eq!(mock.state().asked.len(), 1);
}
