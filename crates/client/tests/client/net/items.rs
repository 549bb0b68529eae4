//! Files and passwords, while the dictionary changes.

use circlegame_client::{Error, Item, Kind};

use super::mock::{Mock, OnFrame};
use crate::fixtures::{files, holding, versions};

#[tokio::test]
async fn the_kinds_are_those_of_the_version_that_answers() {
    const ALL: &[Kind] = &[Kind::MD5, Kind::SHA1, Kind::SHA256];
    // Three queries for each item do not divide the fifty of a request.
    for first in [&ALL[..1], ALL, &[Kind::DOMAIN]] {
        let mock = Mock::start(holding(1, first)).await;
        mock.state().on_frame = [OnFrame::Answer, OnFrame::Serve(holding(2, ALL))].into();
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
