//! A server on loopback that speaks the protocol without a trusted application.

use std::collections::{HashSet, VecDeque};
use std::future::pending;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use circlegame_client::{Answer, Client, ClientBuilder, Engine, Identifier, Policy, Reason};
use circlegame_core::header::{Header, SignedHeader, sha256};
use circlegame_core::{DictionaryInfo, Digest};
use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::{Envelope, FrameType, Target};
use circlegame_protocol::handshake::Responder;
use circlegame_protocol::message::{Description, Greeting, Message, Offer, Refusal, VERSIONS};
use circlegame_protocol::{Evidence, EvidenceType};
use circlegame_provider::{Builder, SecretKey, Signer};
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::accept_hdr_async;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};
use tokio_tungstenite::tungstenite::{self, http};

/// The items below this are listed.
const LISTED: u8 = 100;

pub(crate) fn items(numbers: Range<u8>) -> Vec<Identifier> {
    numbers.map(|n| Identifier::sha256(&[n; 32])).collect()
}

/// Checks the answers to `items(0..200)`, and returns the version of each run of them.
pub(crate) fn versions(answers: &[Answer]) -> Vec<u64> {
    assert!(answers.iter().map(Answer::is_listed).eq((0..200).map(|n| n < LISTED)));
    let mut versions: Vec<_> = answers.iter().map(Answer::dictionary_version).collect();
    versions.dedup();
    versions
}

pub(crate) async fn ask(client: &Client) -> Vec<u64> {
    versions(&client.query_all(&items(0..200)).await.unwrap())
}

pub(crate) fn key(number: u8) -> SecretKey {
    format!("circlegame-secret-key 1 {number:064x} apps").parse().unwrap()
}

pub(crate) fn policy() -> Policy {
    Policy::new(key(1).public_key()).allow_simulated()
}

pub(crate) fn version(version: u64) -> Description {
    signed(&key(1), |header| header.version = version)
}

/// `items(0..200)` takes four frames of this.
pub(crate) fn signed(key: &SecretKey, change: impl FnOnce(&mut Header)) -> Description {
    let bytes = Builder::with_seed([1; 32]).add_all(items(0..1)).unwrap().into_bytes(key).unwrap();
    let mut fields = SignedHeader::parse(&bytes).unwrap().fields().clone();
    fields.version = 1;
    change(&mut fields);
    let mut header = fields.to_unsigned(key.public_key().ed25519()).unwrap();
    header.extend(key.sign(&header).unwrap());
    Description { header, engine: Engine::ROUTED, oblivious: true, max_queries: 50 }
}

pub(crate) async fn eventually(holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            sleep(Duration::from_millis(2)).await;
        }
    };
    timeout(Duration::from_secs(60), wait).await.unwrap();
}

/// What to do about a new connection, in place of serving it.
pub(crate) enum Door {
    Status(u16),
    Refuse(Reason),
    Close,
    Hang,
    /// Serves this from now on.
    Serve(Description),
}

/// What to do about a frame.
pub(crate) enum Step {
    Answer,
    Refuse(Reason),
    /// Refuses this frame and every later one on its connection.
    Drain,
    EndSession(Reason),
    Close,
    /// Neither reads nor writes again, and leaves the socket open.
    Hang,
    /// Serves this from now on.
    Serve(Description),
}

pub(crate) struct State {
    pub(crate) served: Description,
    pub(crate) evidence: EvidenceType,
    /// One for each of the next connections.
    pub(crate) doors: VecDeque<Door>,
    /// One for each of the next frames.
    pub(crate) steps: VecDeque<Step>,
    /// The head of each request for an upgrade.
    pub(crate) requests: Vec<Request>,
    pub(crate) sessions: usize,
    pub(crate) open: usize,
    /// The queries that were answered.
    pub(crate) asked: Vec<Digest>,
}

#[derive(Clone)]
pub(crate) struct Mock {
    pub(crate) port: u16,
    state: Arc<Mutex<State>>,
    /// Closes every session.
    pub(crate) hang_up: Arc<Notify>,
}

impl Mock {
    pub(crate) async fn start(served: Description) -> Self {
        Self::start_with(served, None).await
    }

    pub(crate) async fn start_with(served: Description, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (doors, steps, requests, asked) = Default::default();
        let evidence = EvidenceType::SIMULATED;
        let state = State { served, evidence, doors, steps, requests, sessions: 0, open: 0, asked };
        let port = listener.local_addr().unwrap().port();
        let mock = Self { port, state: Arc::new(state.into()), hang_up: Arc::default() };
        let handle = mock.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (mock, tls) = (mock.clone(), tls.clone());
                stream.set_nodelay(true).unwrap();
                tokio::spawn(async move {
                    mock.state().open += 1;
                    match tls {
                        Some(tls) => mock.serve(tls.accept(stream).await.ok()?).await,
                        None => mock.serve(stream).await,
                    };
                    mock.state().open -= 1;
                    Some(())
                });
            }
        });
        handle
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn url(&self) -> String {
        format!("ws://127.0.0.1:{}", self.port)
    }

    pub(crate) fn builder(&self) -> ClientBuilder {
        Client::builder(self.url(), policy())
    }

    pub(crate) async fn client(&self) -> Client {
        self.builder().connect().await.unwrap()
    }

    #[allow(clippy::result_large_err, reason = "the callback's type is tungstenite's")]
    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> Option<()> {
        let door = self.state().doors.pop_front();
        match &door {
            Some(Door::Close) => return None,
            Some(Door::Hang) => pending().await,
            Some(Door::Serve(next)) => self.state().served = next.clone(),
            _ => {}
        }
        let upgrade = |request: &Request, response: Response| {
            self.state().requests.push(request.clone());
            let Some(Door::Status(status)) = door else { return Ok(response) };
            Err(http::Response::builder().status(status).body(None).unwrap())
        };
        let (mut sink, stream) = accept_hdr_async(stream, upgrade).await.ok()?.split();
        let mut send = async |bytes: Vec<u8>| sink.send(bytes.into()).await.ok();
        let mut stream = stream.filter_map(|message| {
            std::future::ready(message.ok().filter(tungstenite::Message::is_binary))
        });
        let mut receive = async || Some(stream.next().await?.into_data().to_vec());

        let hello = receive().await?;
        if let Some(Door::Refuse(reason)) = door {
            return send(Refusal { request: None, reason }.encode()).await;
        }
        // A key for each session, so that only a client that attests again can go on.
        let responder = Responder::new([self.state().sessions as u8; 32].into());
        let evidence = Evidence { kind: self.state().evidence, data: Vec::new() };
        send(Offer { version: VERSIONS[0], channel_key: *responder.key(), evidence }.encode())
            .await?;
        let greeting = Greeting::decode(&receive().await?).unwrap();
        let served = self.state().served.clone();
        let (mut channel, welcome) =
            responder.welcome(&hello, &greeting, &served, &[3; 96]).ok()?;
        self.state().sessions += 1;
        send(welcome.encode()).await?;

        let mut is_draining = false;
        loop {
            let mut frame = tokio::select! {
                frame = receive() => frame?,
                () = self.hang_up.notified() => return None,
            };
            let request = Some(Envelope::peek(&frame).unwrap().request);
            let step = if is_draining { Some(Step::Drain) } else { self.state().steps.pop_front() };
            let reply = match step.unwrap_or(Step::Answer) {
                Step::Answer => self.answer(&mut channel, &mut frame),
                Step::Refuse(reason) => Refusal { request, reason }.encode(),
                Step::Drain => {
                    is_draining = true;
                    Refusal { request, reason: Reason::DRAINING }.encode()
                }
                Step::EndSession(reason) => Refusal { request: None, reason }.encode(),
                Step::Close => return None,
                Step::Hang => pending().await,
                Step::Serve(next) => {
                    self.state().served = next;
                    self.answer(&mut channel, &mut frame)
                }
            };
            send(reply).await?;
        }
    }

    /// A shard gives the wrong answer about every item whose home is elsewhere.
    fn answer(&self, channel: &mut Channel, frame: &mut [u8]) -> Vec<u8> {
        static LIST: LazyLock<HashSet<Digest>> =
            LazyLock::new(|| items(0..LISTED).iter().map(|item| *item.digest()).collect());
        let State { served, asked, .. } = &mut *self.state();
        let (Envelope { request, count, .. }, plaintext) = channel.open(frame).unwrap();
        let target = Target { header: sha256(&served.header), engine: served.engine };
        let (kind, plaintext) = match target.strip(plaintext) {
            Some(digests) => {
                asked.extend(&*digests);
                let shard =
                    DictionaryInfo::new(SignedHeader::parse(&served.header).unwrap()).shard();
                let is_home =
                    |digest| shard.is_none_or(|shard| shard.home(digest) == shard.index());
                let answers = digests.iter().map(|d| u8::from(LIST.contains(d) == is_home(d)));
                (FrameType::Answers, [0].into_iter().chain(answers).collect())
            }
            None => (FrameType::Changed, served.encode()),
        };
        let mut reply = Vec::new();
        channel.seal(kind, request, count, [&plaintext[..]].into_iter(), &mut reply);
        reply
    }
}
