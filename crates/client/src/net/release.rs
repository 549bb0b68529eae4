//! Brings the keys of secret dictionaries to the trusted applications that wait for them.

use futures_util::SinkExt;
use futures_util::future::join_all;

use super::ClientBuilder;
use super::connection::{attest, exchange};
use super::endpoint::{Endpoint, WebSocket};
use crate::session::Connecting;
use crate::{DictionaryInfo, DictionaryKeys, Error, Policy, Reason, Unavailable, UnixTime};

impl ClientBuilder {
    /// Gives each trusted application that waits for the key of a secret dictionary its key, if
    /// both pass the policy. It returns when none waits, so call it again for each restart and each
    /// new build. A server that fails does not hold up the others.
    ///
    /// On a server with several dictionaries, it reaches each one whose name the policy accepts.
    ///
    /// Any build whose key is among `keys` gets it. [`DictionaryKeys::only_newest`] holds back the
    /// keys of older versions, as `circlegame release-key` does.
    ///
    /// `on_release` is called as each key is sent, since a host can withhold the receipt.
    pub async fn release_keys(
        &self,
        keys: &DictionaryKeys,
        on_release: impl Fn(&DictionaryInfo),
    ) -> Result<(), Error> {
        let endpoints = self.endpoints()?;
        let on_release = &on_release;
        let servers = endpoints
            .iter()
            .map(|to| self.retry_connecting(move || self.release_all(to, keys, on_release)));
        let errors = join_all(servers).await.into_iter().filter_map(Result::err);
        Error::worst(errors).map_or(Ok(()), Err)
    }

    /// Tries each name that the policy accepts. One that fails does not hold up the others.
    async fn release_all(
        &self,
        endpoint: &Endpoint,
        keys: &DictionaryKeys,
        on_release: impl Fn(&DictionaryInfo),
    ) -> Result<(), Error> {
        let mut outcomes = Vec::new();
        for policy in self.policy.for_each_name() {
            outcomes.push(self.release_named(endpoint, &policy, keys, &on_release).await);
        }
        // A rotated key may bear a name that no dictionary has, so one known name is enough.
        let is_known = |outcome: &Result<(), Error>| {
            !matches!(
                outcome,
                Err(Error::Unavailable(Unavailable::Refused(Reason::UNKNOWN_DICTIONARY)))
            )
        };
        if outcomes.iter().any(is_known) {
            outcomes.retain(is_known);
        }
        Error::worst(outcomes.into_iter().filter_map(Result::err)).map_or(Ok(()), Err)
    }

    /// Makes one connection for each trusted application that waits, until none does.
    async fn release_named(
        &self,
        endpoint: &Endpoint,
        policy: &Policy,
        keys: &DictionaryKeys,
        on_release: impl Fn(&DictionaryInfo),
    ) -> Result<(), Error> {
        loop {
            let mut socket = endpoint.dial().await?;
            let outcome = self.release_one(&mut socket, policy, keys, &on_release).await;
            SinkExt::close(&mut socket).await.ok();
            if let Err(Error::Unavailable(Unavailable::Refused(Reason::NO_KEY_WANTED))) = outcome {
                return Ok(());
            }
            outcome?;
        }
    }

    async fn release_one(
        &self,
        socket: &mut WebSocket,
        policy: &Policy,
        keys: &DictionaryKeys,
        on_release: impl Fn(&DictionaryInfo),
    ) -> Result<(), Error> {
        let (attested, welcome) = attest(socket, Connecting::for_release(policy.clone())).await?;
        let (released, frame) = attested.release(&welcome, keys, UnixTime::now())?;
        on_release(released.dictionary());
        released.confirm(&exchange(socket, frame).await?)
    }
}
