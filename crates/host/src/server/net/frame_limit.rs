//! Limits the WebSocket frames that carry next to nothing: pings, pongs and tiny fragments.
//!
//! It sits below the WebSocket library, which joins fragments without ever showing them.

use std::io::{self, Cursor};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::OpCode;

/// The error of a read that went past the limit.
pub(super) const EXCEEDED: io::ErrorKind = io::ErrorKind::QuotaExceeded;

/// The most tokens that a connection has, and those that it starts with. Each frame takes one.
const BURST: u64 = 256;

/// The time that earns a token.
const REFILL: Duration = Duration::from_millis(50);

/// The bytes of a message that earn a token. The shortest request pays for itself and a ping.
const BYTES_PER_TOKEN: u64 = 32;

const MAX_HEADER_LEN: usize = 14;

/// A stream whose reads fail once its peer has sent too many such frames.
pub(super) struct FrameLimit<S> {
    pub(super) inner: S,
    bucket: TokenBucket,
}

impl<S> FrameLimit<S> {
    pub(super) fn new(inner: S) -> Self {
        Self { inner, bucket: TokenBucket::new(Instant::now()) }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for FrameLimit<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.inner).poll_read(context, buffer))?;
        let outcome = self.bucket.count(&buffer.filled()[start..], Instant::now());
        Poll::Ready(outcome.inspect_err(|_| buffer.set_filled(start)))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for FrameLimit<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}

/// It follows the frames' headers through a stream.
struct TokenBucket {
    tokens: u64,
    refilled: Instant,
    /// The start of a header that a read cut off.
    header: Vec<u8>,
    /// The bytes before the next header.
    payload_left: u64,
}

impl TokenBucket {
    fn new(now: Instant) -> Self {
        Self { tokens: BURST, refilled: now, header: Vec::new(), payload_left: 0 }
    }

    /// Takes the stream's next bytes.
    fn count(&mut self, mut bytes: &[u8], now: Instant) -> io::Result<()> {
        let periods = now.duration_since(self.refilled).div_duration_f64(REFILL) as u32;
        self.refilled += REFILL * periods;
        self.earn(periods.into());
        loop {
            let skipped = self.payload_left.min(bytes.len() as u64);
            self.payload_left -= skipped;
            bytes = &bytes[skipped as usize..];

            let held = self.header.len();
            self.header.extend_from_slice(&bytes[..bytes.len().min(MAX_HEADER_LEN)]);
            let mut cursor = Cursor::new(&self.header);
            let parsed = FrameHeader::parse(&mut cursor).map_err(io::Error::other)?;
            let Some((header, len)) = parsed else { return Ok(()) };
            bytes = &bytes[cursor.position() as usize - held..];
            self.header.clear();

            self.payload_left = len;
            if matches!(header.opcode, OpCode::Data(_)) {
                self.earn(len / BYTES_PER_TOKEN);
            }
            self.tokens = self.tokens.checked_sub(1).ok_or(EXCEEDED)?;
        }
    }

    fn earn(&mut self, tokens: u64) {
        self.tokens = BURST.min(self.tokens + tokens);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PING: u8 = 0x89;
    const BINARY: u8 = 0x82;
    const FRAGMENT: u8 = 0x00;

    /// Its payload would read as many empty pongs.
    fn frame(kind: u8, len: u16) -> Vec<u8> {
        let mut frame = match len {
            ..126 => vec![kind, 0x80 | len as u8],
            _ => [[kind, 0xfe], len.to_be_bytes()].concat(),
        };
        frame.extend([0; 4].into_iter().chain([0x8a, 0].into_iter().cycle().take(len.into())));
        frame
    }

    #[test]
    fn the_count_is_the_same_wherever_reads_end() {
        let pings = frame(PING, 125).repeat(BURST as usize - 3);
        let stream = [frame(BINARY, 9000), frame(FRAGMENT, 0), frame(FRAGMENT, 31), pings].concat();
        for read_len in (1..20).chain([stream.len()]) {
            let now = Instant::now();
            let mut bucket = TokenBucket::new(now);
            stream.chunks(read_len).for_each(|read| bucket.count(read, now).unwrap());
            assert_eq!(bucket.count(&frame(PING, 0), now).unwrap_err().kind(), EXCEEDED);
        }
    }

    #[test]
    fn requests_and_time_earn_frames_up_to_the_burst() {
        let mut now = Instant::now();
        let mut bucket = TokenBucket::new(now);
        bucket.count(&[frame(BINARY, 85), frame(PING, 0)].concat().repeat(1000), now).unwrap();
        bucket.count(&frame(FRAGMENT, 32).repeat(1000), now).unwrap();
        for _ in 0..1000 {
            now += REFILL;
            bucket.count(&frame(PING, 0), now).unwrap();
        }
        now += Duration::from_hours(1);
        bucket.count(&frame(PING, 0).repeat(BURST as usize), now).unwrap();
        assert!(bucket.count(&frame(PING, 0), now).is_err());
    }
}
