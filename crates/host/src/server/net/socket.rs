//! A WebSocket whose buffers, writes and tiny frames are bounded.

use std::time::{Duration, Instant};

use axum::body::Bytes;
use circlegame_protocol::frame::MAX_FRAME_LEN;
use circlegame_protocol::message::Reason;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt;
use tokio::task::coop::consume_budget;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::frame_limit::{self, FrameLimit};

const BUFFER_LEN: usize = 16 << 10;

/// How long a closing socket waits for the client to close its end.
const LINGER: Duration = Duration::from_secs(1);

/// Why a connection ends.
#[derive(Clone, Copy, Debug)]
pub(super) enum ConnectionEnd {
    Gone,
    /// The client should hear why.
    Refused(Reason),
    /// With the label of the limit.
    TimedOut(&'static str),
}

impl From<Reason> for ConnectionEnd {
    fn from(reason: Reason) -> Self {
        Self::Refused(reason)
    }
}

pub(super) struct ServerSocket {
    stream: WebSocketStream<FrameLimit<TokioIo<Upgraded>>>,
    write_timeout: Duration,
    /// When the client last sent a ping, or else connected.
    pub(super) pinged_at: Instant,
}

impl ServerSocket {
    pub(super) async fn new(upgraded: Upgraded, write_timeout: Duration) -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(BUFFER_LEN)
            .write_buffer_size(BUFFER_LEN)
            .max_write_buffer_size(1 << 20)
            .max_frame_size(Some(MAX_FRAME_LEN))
            .max_message_size(Some(MAX_FRAME_LEN));
        let limited = FrameLimit::new(TokioIo::new(upgraded));
        let stream = WebSocketStream::from_raw_socket(limited, Role::Server, Some(config));
        Self { stream: stream.await, write_timeout, pinged_at: Instant::now() }
    }

    /// The next message, of at most `max_len` bytes. It is safe to cancel.
    pub(super) async fn receive(&mut self, max_len: usize) -> Result<Bytes, ConnectionEnd> {
        loop {
            // One read can bring hundreds of messages, and Tokio counts only reads towards a turn.
            consume_budget().await;
            match self.stream.next().await {
                Some(Ok(Message::Binary(bytes))) if bytes.len() <= max_len => return Ok(bytes),
                Some(Ok(Message::Binary(_)) | Err(Error::Capacity(_))) => {
                    return Err(Reason::TOO_LARGE.into());
                }
                Some(Ok(Message::Ping(_))) => {
                    self.pinged_at = Instant::now();
                    // Flush the pong now, or pongs would pile up for a client that never reads.
                    self.send([]).await?;
                }
                Some(Ok(Message::Pong(_))) => {}
                Some(Ok(Message::Text(_) | Message::Frame(_))) => {
                    return Err(Reason::BAD_MESSAGE.into());
                }
                Some(Err(Error::Io(error))) if error.kind() == frame_limit::EXCEEDED => {
                    return Err(Reason::BAD_MESSAGE.into());
                }
                Some(Ok(Message::Close(_)) | Err(_)) | None => return Err(ConnectionEnd::Gone),
            }
        }
    }

    /// Sends the messages, in as few writes as it can.
    pub(super) async fn send(
        &mut self,
        messages: impl IntoIterator<Item = Vec<u8>>,
    ) -> Result<(), ConnectionEnd> {
        let write = async {
            for message in messages {
                self.stream.feed(Message::binary(message)).await?;
            }
            self.stream.flush().await
        };
        let written = timeout(self.write_timeout, write).await;
        written.map_err(|_| ConnectionEnd::TimedOut("write"))?.map_err(|_| ConnectionEnd::Gone)
    }

    /// Reads on for a moment, since closing with bytes unread resets the connection, which can
    /// cost the client the last messages.
    pub(super) async fn close(mut self) {
        let close = async {
            SinkExt::close(&mut self.stream).await.ok();
            let raw = &mut self.stream.get_mut().inner;
            raw.shutdown().await?;
            tokio::io::copy(raw, &mut tokio::io::sink()).await
        };
        timeout(LINGER, close).await.ok();
    }
}
