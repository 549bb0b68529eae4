//! Clients that stall or never read, to run beside `circlegame load` against a server on this
//! machine.

use std::io::{ErrorKind, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use circlegame_client::session::{Connecting, Session};
use circlegame_client::{Identifier, Policy, UnixTime};
use ring::rand::{SystemRandom, generate};
use tungstenite::{Message, WebSocket};

const USAGE: &str = "usage: crowd PORT PROVIDER.pub STALLING FLOODING RATE SECONDS";

/// The queries in each frame of a flood.
const FRAME_QUERIES: usize = 4000;

type PlainSocket = WebSocket<TcpStream>;

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let [port, provider, stalling, flooding, rate, seconds] = &args[..] else { bail!(USAGE) };
    let key = fs::read_to_string(provider).with_context(|| format!("cannot read {provider}"))?;
    let policy = Policy::new(key.parse()?).allow_simulated();
    let server = LocalServer { port: port.parse().context(USAGE)?, policy };
    let (stalling, flooding) = (stalling.parse().context(USAGE)?, flooding.parse().context(USAGE)?);
    let (rate, seconds) = (rate.parse().context(USAGE)?, seconds.parse().context(USAGE)?);
    ensure!(flooding > 0 && rate > 0, "FLOODING and RATE must be above zero");

    let flooders = (0..flooding).map(|_| server.session()).collect::<Result<_>>()?;
    // Last, so that the server's time limits have not yet removed them.
    let _stalled: Vec<_> = (0..stalling).map(|n| server.stall(n)).collect::<Result<_>>()?;
    println!("{stalling} clients stall, and {flooding} never read");
    let (sent, dropped) = flood(flooders, rate, Duration::from_secs(seconds))?;
    println!("they sent {sent} queries in {seconds} s, and the server dropped {dropped} of them");
    Ok(())
}

struct LocalServer {
    port: u16,
    policy: Policy,
}

impl LocalServer {
    fn connect(&self) -> Result<TcpStream> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        Ok(stream)
    }

    fn upgrade(&self) -> Result<PlainSocket> {
        Ok(tungstenite::client(format!("ws://127.0.0.1:{}", self.port), self.connect()?)?.0)
    }

    fn session(&self) -> Result<(PlainSocket, Session)> {
        let (mut socket, now) = (self.upgrade()?, UnixTime::now());
        let mut exchange = |message| {
            socket.send(Message::binary(message))?;
            socket.read().map(Message::into_data)
        };
        let random = || generate::<[u8; 32]>(&SystemRandom::new()).ok().context("no randomness");
        let entropy = [random()?.expose(), random()?.expose(), random()?.expose()];
        let (connecting, hello) = Connecting::new(self.policy.clone());
        let (attested, greeting) =
            connecting.attest(&exchange(hello)?, now, entropy.as_flattened().try_into()?)?;
        let session = attested.finish(&exchange(greeting)?, now)?;
        Ok((socket, session))
    }

    /// Stops before the HTTP request, before the hello, or one byte short of a long frame.
    fn stall(&self, number: usize) -> Result<TcpStream> {
        match number % 3 {
            0 => self.connect(),
            1 => Ok(self.upgrade()?.into_inner()),
            _ => {
                const LEN: u16 = 64_000;
                let mut stream = self.session()?.0.into_inner();
                // A final binary frame with a 16-bit length, and a mask of zeros.
                let head = [&[0x82, 0xfe][..], &LEN.to_be_bytes(), &[0; 4]].concat();
                let frame = [head, vec![0; usize::from(LEN) - 1]].concat();
                stream.write_all(&frame)?;
                Ok(stream)
            }
        }
    }
}

/// The clients take turns to send, and one whose socket is full misses its turn. Returns the
/// queries that were sent, and the clients that the server dropped.
fn flood(
    mut clients: Vec<(PlainSocket, Session)>,
    rate: u64,
    span: Duration,
) -> Result<(u64, usize)> {
    clients.iter().try_for_each(|(socket, _)| socket.get_ref().set_nonblocking(true))?;
    let queries = vec![Identifier::sha256(&[1; 32]); FRAME_QUERIES];
    let (start, count, mut sent) = (Instant::now(), clients.len(), 0);
    for turn in 0.. {
        let due = Duration::from_secs_f64((turn * FRAME_QUERIES) as f64 / rate as f64);
        if due.max(start.elapsed()) >= span || clients.is_empty() {
            break;
        }
        thread::sleep(due.saturating_sub(start.elapsed()));
        let place = turn % clients.len();
        let (socket, session) = &mut clients[place];
        let mut outcome = socket.flush();
        if outcome.is_ok() {
            let queries = &queries[..FRAME_QUERIES.min(session.max_queries())];
            outcome = socket.send(Message::binary(session.ask(queries, UnixTime::now())?.1));
            sent += queries.len() as u64;
        }
        match outcome {
            Err(tungstenite::Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => {}
            Err(_) => _ = clients.swap_remove(place),
            Ok(()) => {}
        }
    }
    thread::sleep(span.saturating_sub(start.elapsed()));
    Ok((sent, count - clients.len()))
}
