//! clamd's protocol, so that mail servers and upload scanners need no change.
//!
//! Each connection has a thread, since the readers of archives block.

mod verdicts;
mod wire;

use std::io::{self, Seek};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, ensure};
use circlegame::FileHasher;
use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::IO_TIMEOUT;
use super::listener::{Listener, Stream};
use crate::live_target::LiveTarget;
use crate::scan::archive::keeping_position;
use crate::scan::hashing::{self, Settings};
use crate::scan::records::Records;
use verdicts::Verdicts;
use wire::Connection;

const VERSION: &str = concat!("circlegame ", env!("CARGO_PKG_VERSION"));
const COMMANDS: &str = "SCAN CONTSCAN MULTISCAN ALLMATCHSCAN INSTREAM FILDES PING VERSION \
                        VERSIONCOMMANDS RELOAD IDSESSION END";

/// The scans at work, each of which holds buffers. Further ones wait.
const MAX_SCANS: usize = 16;

struct Scanner {
    target: Arc<LiveTarget>,
    settings: Settings,
    runtime: Handle,
    scans: Semaphore,
}

pub(super) async fn serve(listener: Listener, opens_archives: bool, target: Arc<LiveTarget>) {
    let settings = Settings { hasher: FileHasher::new(), opens_archives, opens_mail: true };
    let (runtime, scans) = (Handle::current(), Semaphore::new(MAX_SCANS));
    let scanner = Arc::new(Scanner { target, settings, runtime, scans });
    let serve = listener.run(|stream, place| {
        let scanner = scanner.clone();
        thread::Builder::new().spawn(move || drop((scanner.converse(stream), place))).ok();
    });
    serve.await;
}

impl Scanner {
    fn converse(&self, stream: Stream) -> io::Result<()> {
        let peer = stream.tcp().map(|tcp| tcp.peer_addr()).transpose()?;
        let is_local = peer.is_none_or(|peer| peer.ip().to_canonical().is_loopback());
        let mut connection = Connection::new(stream.into_blocking()?);
        while let Some(command) = connection.next_command()? {
            let (word, argument) = split(&command);
            match word {
                b"IDSESSION" => connection.start_session(),
                b"END" => break,
                b"PING" => connection.reply("PONG")?,
                b"VERSION" => connection.reply(&self.version())?,
                b"VERSIONCOMMANDS" => {
                    connection.reply(&format!("{}| COMMANDS: {COMMANDS}", self.version()))?
                }
                // The dictionary is followed without being told.
                b"RELOAD" => connection.reply("RELOADING")?,
                b"INSTREAM" => {
                    let mut chunks = connection.chunks();
                    let verdicts = self.scan(|settings| {
                        let records = hashing::stream("stream", &mut chunks, settings)?;
                        Ok(chunks.finish().map(|()| records)?)
                    });
                    // The next command's start is lost with the rest of the stream.
                    if chunks.is_too_long() {
                        // Clients know this line.
                        return connection.refuse("INSTREAM size limit exceeded. ERROR");
                    } else if chunks.finish().is_err() {
                        return connection.refuse(&Verdicts::line(verdicts, b"stream"));
                    }
                    connection.reply(&Verdicts::line(verdicts, b"stream"))?;
                }
                b"FILDES" => {
                    let Some((name, file)) = connection.next_file()? else {
                        return connection.refuse("no file descriptor came with FILDES. ERROR");
                    };
                    let verdicts = self.scan(|settings| hash_open_file(&name, file, settings));
                    connection.reply(&Verdicts::line(verdicts, name.as_bytes()))?;
                }
                b"SCAN" | b"CONTSCAN" | b"MULTISCAN" | b"ALLMATCHSCAN" => {
                    let verdicts = self.scan(|settings| hash_path(argument, is_local, settings));
                    match verdicts {
                        Ok(each) if word != b"SCAN" && !connection.is_in_session() => {
                            each.report(argument, |line| connection.reply(line))?;
                        }
                        verdicts => connection.reply(&Verdicts::line(verdicts, argument))?,
                    }
                }
                _ => return connection.refuse("UNKNOWN COMMAND"),
            }
        }
        Ok(())
    }

    /// As clamd has it, with the dictionary's version and date in place of its database's.
    fn version(&self) -> String {
        let dictionary = self.runtime.block_on(self.target.ready());
        let (version, built_at) = dictionary.map_or((0, 0), |it| (it.version(), it.built_at().0));
        let date = Timestamp::from_second(built_at as i64).unwrap_or_default();
        format!("{VERSION}/{version}/{}", date.strftime("%a %b %e %T %Y"))
    }

    /// Hashes first, so that the server sees neither how long that takes nor how much it finds.
    fn scan(&self, hash: impl FnOnce(&Settings) -> Result<Records>) -> Result<Verdicts> {
        let turn = self.runtime.block_on(async { timeout(IO_TIMEOUT, self.scans.acquire()).await });
        let _turn = turn.ok().context("the agent is busy")?;
        let records = hash(&self.settings)?;
        self.runtime.block_on(Verdicts::ask(records, &self.target))
    }
}

fn split(command: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = command.splitn(2, |byte| *byte == b' ');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

/// The agent reads with its own rights, so only a client on this machine may name a path.
fn hash_path(path: &[u8], is_local: bool, settings: &Settings) -> Result<Records> {
    ensure!(is_local, "a client on another machine must stream its files");
    #[cfg(unix)]
    let path = Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path));
    #[cfg(not(unix))]
    let path = Path::new(str::from_utf8(path)?);
    ensure!(path.is_absolute(), "the path is not absolute");
    Ok(hashing::paths(&[path.into()], Some(settings), None)?)
}

/// The client shares the place in the file, which is often its end, and may go on from there.
fn hash_open_file(name: &str, file: std::fs::File, settings: &Settings) -> Result<Records> {
    ensure!(file.metadata()?.is_file(), "it is no regular file");
    Ok(keeping_position(file, |file| {
        file.rewind()?;
        hashing::stream(name, file, settings)
    })?)
}
