//! HTTP and WebSocket, driven by hand.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use circlegame::session::{Connecting, Session};
use circlegame::{Error, Policy, Reason, Server, Unavailable, UnixTime};
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use crate::support::{items, listed, policy};

pub(crate) const ANY_PORT: &str = "127.0.0.1:0";

/// A server, in this process or another.
pub(crate) trait Located {
    fn at(&self) -> SocketAddr;
}

impl Located for Server {
    fn at(&self) -> SocketAddr {
        self.address()
    }
}

impl Located for SocketAddr {
    fn at(&self) -> SocketAddr {
        *self
    }
}

pub(crate) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(Duration::from_secs(60), wait).await.unwrap();
}

pub(crate) async fn http_get(server: &impl Located, path: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(server.at()).await.unwrap(), String::new());
    stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: x\r\n\r\n").as_bytes()).await.unwrap();
    stream.read_to_string(&mut reply).await.unwrap();
    reply
}

pub(crate) async fn http_status(server: &impl Located, path: &str) -> u16 {
    http_get(server, path).await[9..12].parse().unwrap()
}

/// `name` has its labels, but not the prefix.
pub(crate) async fn metric(server: &impl Located, name: &str) -> u64 {
    let (page, start) = (http_get(server, "/metrics").await, format!("circlegame_{name} "));
    page.lines().find_map(|line| line.strip_prefix(&start)).expect(name).parse().unwrap()
}

pub(crate) async fn counted(server: &impl Located, name: &str, reason: &str) -> u64 {
    metric(server, &format!("{name}_total{{reason=\"{reason}\"}}")).await
}

/// The HTTP status of an upgrade to WebSocket.
pub(crate) async fn upgrade(server: &impl Located, path: &str, authorization: Option<&str>) -> u16 {
    let mut request = format!("ws://{}{path}", server.at()).into_client_request().unwrap();
    if let Some(value) = authorization {
        request.headers_mut().insert("authorization", value.parse().unwrap());
    }
    match connect_async(request).await {
        Ok((_, response)) => response.status().as_u16(),
        Err(tungstenite::Error::Http(response)) => response.status().as_u16(),
        Err(error) => panic!("{error}"),
    }
}

pub(crate) struct Raw(pub(crate) WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Raw {
    pub(crate) async fn dial(server: &impl Located) -> Self {
        Self(connect_async(format!("ws://{}", server.at())).await.unwrap().0)
    }

    pub(crate) async fn dial_with(server: &impl Located, token: &str) -> Self {
        let mut request = format!("ws://{}", server.at()).into_client_request().unwrap();
        request.headers_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
        Self(connect_async(request).await.unwrap().0)
    }

    pub(crate) async fn session(server: &impl Located) -> (Self, Session) {
        Self::session_under(server, policy()).await
    }

    pub(crate) async fn session_under(server: &impl Located, policy: Policy) -> (Self, Session) {
        Self::dial(server).await.open(policy).await
    }

    pub(crate) async fn open(self, policy: Policy) -> (Self, Session) {
        let (mut raw, now) = (self, UnixTime::now());
        let (connecting, hello) = Connecting::new(policy);
        raw.send(hello).await;
        let (attested, greeting) = connecting.attest(&raw.next().await, now, &[1; 96]).unwrap();
        raw.send(greeting).await;
        let session = attested.finish(&raw.next().await, now).unwrap();
        (raw, session)
    }

    pub(crate) async fn send(&mut self, message: Vec<u8>) {
        self.0.send(Message::binary(message)).await.unwrap();
    }

    pub(crate) async fn next(&mut self) -> Vec<u8> {
        self.0.next().await.unwrap().unwrap().into_data().into()
    }

    /// The pong shows that the server has taken every frame before it, and replied to none.
    pub(crate) async fn ping(&mut self) {
        self.0.send(Message::Ping([].as_slice().into())).await.unwrap();
        assert!(self.0.next().await.unwrap().unwrap().is_pong());
    }

    /// Waits for the server to close the connection, with no further message.
    pub(crate) async fn ends(&mut self) {
        let last = timeout(Duration::from_secs(60), self.0.next()).await.unwrap();
        assert!(!matches!(last, Some(Ok(Message::Binary(_)))));
    }
}

/// A session that retries nothing.
pub(crate) struct Asker(pub(crate) Raw, pub(crate) Session);

impl Asker {
    pub(crate) async fn new(server: &impl Located) -> Self {
        let (raw, session) = Raw::session(server).await;
        Self(raw, session)
    }

    pub(crate) async fn ask(&mut self, numbers: Range<u64>) {
        self.0.send(self.1.ask(&items(numbers), UnixTime::now()).unwrap().1).await;
    }

    /// Asks for an item that every test's list holds, and one that none does.
    pub(crate) async fn expect_answers(&mut self) {
        for (n, is_listed) in [(0, true), (1 << 40, false)] {
            self.ask(n..n + 1).await;
            assert_eq!(self.hear().await, Ok(vec![is_listed]));
        }
    }

    /// The next reply's answers, or the reason that its request or the session was refused.
    pub(crate) async fn hear(&mut self) -> Result<Vec<bool>, Reason> {
        match self.1.receive(&self.0.next().await, UnixTime::now()).and_then(|r| r.answers) {
            Ok(answers) => Ok(listed(&answers)),
            Err(Error::Unavailable(Unavailable::Refused(reason))) => Err(reason),
            Err(error) => panic!("{error}"),
        }
    }
}
