//! A list on several servers.

use std::time::Duration;

use circlegame_client::{Client, ClientBuilder, Error, Identifier, Reason, ShardError};
use circlegame_core::Shard;
use circlegame_protocol::message::Description;
use futures_util::future::join_all;

use super::mock::{Mock, OnConnect, OnFrame, ask, eventually};
use crate::fixtures::{items, key, policy, shard, signed, version};

async fn fleet<const N: usize>(served: [Description; N]) -> (Vec<Mock>, ClientBuilder) {
    let mocks = join_all(served.map(Mock::start)).await;
    let first = Client::builder(mocks[0].url(), policy());
    let builder = mocks[1..].iter().map(Mock::url).fold(first, ClientBuilder::shard);
    (mocks, builder)
}

async fn fault<const N: usize>(served: [Description; N]) -> ShardError {
    match fleet(served).await.1.connect().await {
        Err(Error::Shards(error)) => error,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn every_shard_hears_every_query_and_only_the_home_is_believed() {
    let (mocks, builder) = fleet([2, 0, 1].map(|index| shard(index, 3, 1))).await;
    mocks[1].state().served.max_queries = 33;
    assert_eq!(ask(&builder.connect().await.unwrap()).await, [1]);
    let digests: Vec<_> = items(0..200).iter().map(|item| *item.digest()).collect();
    assert!(mocks.iter().all(|mock| mock.state().asked == digests));
    assert_eq!(ask(&fleet([shard(0, 1, 1)]).await.1.connect().await.unwrap()).await, [1]);
}

#[tokio::test]
async fn a_set_that_is_not_whole_is_refused() {
    use ShardError::*;
    let of_3 = |index| shard(index, 3, 1);
    assert!(matches!(fault([of_3(0)]).await, Missing { index: 1, count: 3, .. }));
    assert!(matches!(fault([of_3(1), shard(0, 3, 2)]).await, Missing { index: 2, .. }));
    assert!(matches!(fault([0, 1, 1].map(of_3)).await, Repeated { index: 1, .. }));
    assert!(matches!(fault([0, 1, 2, 0].map(of_3)).await, Repeated { index: 0, .. }));
    assert!(matches!(fault([shard(0, 2, 1), version(1)]).await, Unsharded));
    assert!(matches!(fault([version(1), version(1)]).await, Unsharded));
}

#[tokio::test]
async fn a_set_that_stops_being_whole_fails_every_query() {
    let fails = async |client: &Client| {
        for item in items(95..105) {
            let error = client.query(&item).await.unwrap_err();
            assert!(matches!(error, Error::Shards(_)) && !error.is_transient(), "{error:?}");
        }
    };
    let mock = Mock::start(version(1)).await;
    let client = mock.client().await;
    mock.state().served = shard(0, 2, 2);
    fails(&client).await;

    for next in [shard(0, 2, 1), shard(1, 3, 2), version(2)] {
        let (mocks, builder) = fleet([shard(0, 2, 1), shard(1, 2, 1)]).await;
        let client = builder.connect().await.unwrap();
        mocks[1].state().served = next;
        fails(&client).await;
    }
}

#[tokio::test]
async fn queries_wait_for_an_update_to_reach_every_shard() {
    let (mocks, builder) = fleet([shard(0, 2, 2), shard(1, 2, 1)]).await;
    let client = builder.connect().await.unwrap();
    mocks[1].state().on_frame = [OnFrame::Refuse(Reason::BUSY), OnFrame::Close].into();
    let update = async {
        eventually(|| mocks[1].state().asked.len() >= 400).await;
        mocks[1].state().served = shard(1, 2, 2);
    };
    assert_eq!(tokio::join!(ask(&client), update).0, [2]);
}

#[tokio::test]
async fn a_replica_that_lags_is_left_for_one_that_has_the_update() {
    let (mocks, builder) = fleet([shard(0, 2, 2), shard(1, 2, 1)]).await;
    let client = builder.connect().await.unwrap();
    mocks[1].state().on_connect =
        [OnConnect::Serve(shard(1, 2, 1)), OnConnect::Serve(shard(1, 2, 2))].into();
    assert_eq!(ask(&client).await, [2]);
    assert_eq!((mocks[0].state().sessions, mocks[1].state().sessions), (1, 3));
}

#[tokio::test]
async fn two_builds_fail_at_the_deadline_whatever_kind_is_asked() {
    let rebuilt = signed(&key(1), |header| {
        header.extensions.push(Shard::new(1, 2, [9; 16]).unwrap().to_extension());
    });
    let (_mocks, builder) = fleet([shard(0, 2, 1), rebuilt]).await;
    let client = builder.timeout(Duration::from_secs(2)).connect().await.unwrap();
    let asked = [Identifier::sha256(&[0; 32]), Identifier::md5(&[0; 16])];
    for outcome in join_all(asked.iter().map(|item| client.query(item))).await {
        assert!(matches!(outcome, Err(Error::Shards(ShardError::Mismatched { oldest: 1, .. }))));
    }
}
