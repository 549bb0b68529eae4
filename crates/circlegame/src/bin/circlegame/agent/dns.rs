//! The agent's DNS listeners.

mod zone;

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use hickory_proto::rr::Name;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, UdpSocket};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::IO_TIMEOUT;
use super::listener::{Listener, Stream};
use crate::live_target::LiveTarget;
use zone::Zone;

/// A question takes under 300 bytes, and its options and padding not many more.
const MAX_QUERY_LEN: usize = 1232;

/// Questions over UDP that wait for their answers. Further ones get SERVFAIL.
const MAX_WAITING: usize = 4096;

pub(super) fn parse_zone(text: &str) -> Result<Name> {
    let mut zone = Name::from_utf8(text)?;
    zone.set_fqdn(true);
    ensure!(!zone.is_root(), "give a name such as dbl.test");
    Ok(zone)
}

/// Binds one port for both UDP and TCP.
pub(super) async fn bind(address: &str) -> Result<(UdpSocket, Listener)> {
    let both = async {
        let tcp = TcpListener::bind(address).await?;
        io::Result::Ok((UdpSocket::bind(tcp.local_addr()?).await?, Listener::from_tcp(tcp)?))
    };
    both.await.with_context(|| format!("cannot listen on {address}"))
}

pub(super) async fn serve(udp: UdpSocket, tcp: Listener, name: Name, target: Arc<LiveTarget>) {
    let zone = Arc::new(Zone { name, target });
    let over_tcp = tcp.run(|stream, place| {
        let connection = serve_connection(stream, zone.clone());
        tokio::spawn(async move { drop((connection.await, place)) });
    });
    tokio::join!(over_tcp, serve_datagrams(udp.into(), &zone));
}

async fn serve_datagrams(socket: Arc<UdpSocket>, zone: &Arc<Zone>) {
    let places = Arc::new(Semaphore::new(MAX_WAITING));
    let mut buffer = [0; MAX_QUERY_LEN];
    loop {
        let Ok((len, peer)) = socket.recv_from(&mut buffer).await else { continue };
        let (socket, zone, query) = (socket.clone(), zone.clone(), buffer[..len].to_vec());
        let place = places.clone().try_acquire_owned();
        let has_place = place.is_ok();
        let exchange = async move {
            if let Some(reply) = zone.reply(&query, has_place).await {
                socket.send_to(&reply, peer).await.ok();
            }
            drop(place);
        };
        if has_place { drop(tokio::spawn(exchange)) } else { exchange.await }
    }
}

async fn serve_connection(stream: Stream, zone: Arc<Zone>) -> io::Result<()> {
    let mut stream = stream.into_async();
    let mut buffer = [0; MAX_QUERY_LEN];
    loop {
        let len = timeout(IO_TIMEOUT, stream.read_u16()).await??;
        let query = buffer.get_mut(..len.into()).ok_or(io::ErrorKind::InvalidData)?;
        timeout(IO_TIMEOUT, stream.read_exact(query)).await??;
        let reply = zone.reply(query, true).await.ok_or(io::ErrorKind::InvalidData)?;
        stream.write_all(&[&(reply.len() as u16).to_be_bytes()[..], &reply].concat()).await?;
    }
}
