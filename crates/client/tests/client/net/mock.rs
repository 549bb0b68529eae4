//! A server on loopback that speaks the protocol without a trusted application.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use circlegame_client::{Client, ClientBuilder, Reason};
use circlegame_core::Digest;
use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::Envelope;
use circlegame_protocol::handshake::Responder;
use circlegame_protocol::message::{Description, Greeting, Message, Offer, Refusal, VERSIONS};
use circlegame_protocol::{Evidence, EvidenceType};
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::accept_hdr_async;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};
use tokio_tungstenite::tungstenite::{self, http};

use crate::fixtures::{answer, items, policy, versions};

pub(crate) async fn ask(client: &Client) -> Vec<u64> {
    versions(&client.query_all(&items(0..200)).await.unwrap())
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
pub(crate) enum OnConnect {
    Status(u16),
    Refuse(Reason),
    Close,
    Hang,
    /// Serves this from now on.
    Serve(Description),
}

/// What to do about a frame.
pub(crate) enum OnFrame {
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

pub(crate) struct MockState {
    pub(crate) served: Description,
    pub(crate) evidence: EvidenceType,
    /// One for each of the next connections.
    pub(crate) on_connect: VecDeque<OnConnect>,
    /// One for each of the next frames.
    pub(crate) on_frame: VecDeque<OnFrame>,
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
    state: Arc<Mutex<MockState>>,
    /// Closes every session.
    pub(crate) hang_up: Arc<Notify>,
}

impl Mock {
    pub(crate) async fn start(served: Description) -> Self {
        Self::start_with(served, None).await
    }

    pub(crate) async fn start_with(served: Description, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = MockState {
            served,
            evidence: EvidenceType::SIMULATED,
            on_connect: VecDeque::new(),
            on_frame: VecDeque::new(),
            requests: Vec::new(),
            sessions: 0,
            open: 0,
            asked: Vec::new(),
        };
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

    pub(crate) fn state(&self) -> MutexGuard<'_, MockState> {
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
        let fault = self.state().on_connect.pop_front();
        match &fault {
            Some(OnConnect::Close) => return None,
            Some(OnConnect::Hang) => pending().await,
            Some(OnConnect::Serve(next)) => self.state().served = next.clone(),
            _ => {}
        }
        let upgrade = |request: &Request, response: Response| {
            self.state().requests.push(request.clone());
            let Some(OnConnect::Status(status)) = fault else { return Ok(response) };
            Err(http::Response::builder().status(status).body(None).unwrap())
        };
        let (mut sink, stream) = accept_hdr_async(stream, upgrade).await.ok()?.split();
        let mut send = async |bytes: Vec<u8>| sink.send(bytes.into()).await.ok();
        let mut stream = stream.filter_map(|message| {
            std::future::ready(message.ok().filter(tungstenite::Message::is_binary))
        });
        let mut receive = async || Some(stream.next().await?.into_data().to_vec());

        let hello = receive().await?;
        if let Some(OnConnect::Refuse(reason)) = fault {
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
            let step =
                if is_draining { Some(OnFrame::Drain) } else { self.state().on_frame.pop_front() };
            let reply = match step.unwrap_or(OnFrame::Answer) {
                OnFrame::Answer => self.answer(&mut channel, &mut frame),
                OnFrame::Refuse(reason) => Refusal { request, reason }.encode(),
                OnFrame::Drain => {
                    is_draining = true;
                    Refusal { request, reason: Reason::DRAINING }.encode()
                }
                OnFrame::EndSession(reason) => Refusal { request: None, reason }.encode(),
                OnFrame::Close => return None,
                OnFrame::Hang => pending().await,
                OnFrame::Serve(next) => {
                    self.state().served = next;
                    self.answer(&mut channel, &mut frame)
                }
            };
            send(reply).await?;
        }
    }

    fn answer(&self, channel: &mut Channel, frame: &mut [u8]) -> Vec<u8> {
        let MockState { served, asked, .. } = &mut *self.state();
        answer(served, channel, frame, asked)
    }
}
