//! How clamd frames its commands, streams and replies.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::time::{Duration, Instant};

use socket2::Socket;

use crate::agent::IO_TIMEOUT;

/// A word and a path.
const MAX_COMMAND_LEN: u64 = 8 << 10;

const CUT_SHORT: &str = "the stream is cut short";

const MAX_STREAM_LEN: u64 = 1 << 30;

/// The bytes that earn a stream one more second. It holds a place among the scans while it comes.
const LEAST_RATE: u64 = 64 << 10;

/// How long a refused client may go on sending, so that it does not lose the reply to a reset.
const LINGER: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    input: BufReader<Receiver>,
    /// What ended the last command, and so ends its replies.
    terminator: u8,
    /// The commands so far, less the one that started a session.
    commands: u64,
    is_in_session: bool,
}

/// Reads bytes, and keeps a file descriptor that comes with them.
struct Receiver {
    socket: Socket,
    files: VecDeque<File>,
}

/// The contents of an `INSTREAM`, which come in chunks with their lengths.
pub(super) struct Chunks<'a> {
    input: &'a mut BufReader<Receiver>,
    left_in_chunk: u64,
    /// With all of the present chunk.
    total: u64,
    /// When its first bytes were wanted.
    start: Option<Instant>,
    /// Once it has ended, rightly or not.
    end: Option<Result<(), &'static str>>,
}

impl Connection {
    pub(super) fn new(socket: Socket) -> Self {
        let input = BufReader::new(Receiver { socket, files: VecDeque::new() });
        Self { input, terminator: b'\n', commands: 0, is_in_session: false }
    }

    /// `None` when the conversation is over. Outside a session, that is after one command.
    pub(super) fn next_command(&mut self) -> io::Result<Option<Vec<u8>>> {
        if self.commands > 0 && !self.is_in_session {
            return Ok(None);
        }
        let waiting = self.input.fill_buf()?;
        let (is_prefixed, limit) = match waiting.first() {
            None => return Ok(None),
            Some(b'z' | b'n') => (true, MAX_COMMAND_LEN),
            // The old form has no prefix and needs no end, so it is whatever has come.
            Some(_) => (false, waiting.len() as u64),
        };
        self.terminator = if waiting[0] == b'z' { 0 } else { b'\n' };
        self.commands += 1;
        let mut command = Vec::new();
        self.input.by_ref().take(limit).read_until(self.terminator, &mut command)?;
        let is_whole = command.pop_if(|end| [self.terminator, 0].contains(end)).is_some();
        if !is_prefixed {
            command.pop_if(|end| *end == b'\r');
            return Ok(Some(command));
        }
        match is_whole {
            true => Ok(Some(command.split_off(1))),
            false => self.refuse("the command is cut short or too long. ERROR").map(|()| None),
        }
    }

    /// From now on it takes many commands, and each reply has its command's number.
    pub(super) fn start_session(&mut self) {
        if !std::mem::replace(&mut self.is_in_session, true) {
            self.commands = 0;
        }
    }

    pub(super) fn is_in_session(&self) -> bool {
        self.is_in_session
    }

    pub(super) fn chunks(&mut self) -> Chunks<'_> {
        Chunks { input: &mut self.input, left_in_chunk: 0, total: 0, start: None, end: None }
    }

    /// The file that follows `FILDES` with one byte, and its name in the reply.
    pub(super) fn next_file(&mut self) -> io::Result<Option<(String, File)>> {
        self.input.read_exact(&mut [0])?;
        let name = format!("fd[{}]", self.commands);
        Ok(self.input.get_mut().files.pop_front().map(|file| (name, file)))
    }

    pub(super) fn reply(&mut self, line: &str) -> io::Result<()> {
        let number =
            if self.is_in_session { format!("{}: ", self.commands) } else { String::new() };
        let reply = [number.as_bytes(), line.as_bytes(), &[self.terminator]].concat();
        self.input.get_mut().socket.write_all(&reply)
    }

    /// Replies, and ends the conversation.
    pub(super) fn refuse(&mut self, line: &str) -> io::Result<()> {
        self.reply(line)?;
        let socket = &mut self.input.get_mut().socket;
        socket.shutdown(Shutdown::Write)?;
        socket.set_read_timeout(Some(LINGER))?;
        let start = Instant::now();
        while start.elapsed() < LINGER && socket.read(&mut [0; 1 << 14])? > 0 {}
        Ok(())
    }
}

impl Read for Receiver {
    #[cfg(unix)]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

        let mut space = [std::mem::MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let buffers = &mut [io::IoSliceMut::new(buffer)];
        let received = recvmsg(&self.socket, buffers, &mut control, RecvFlags::empty())?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(files) = message {
                self.files.extend(files.map(File::from));
            }
        }
        // A read ends at each descriptor, so a client that keeps to the protocol has one waiting.
        if self.files.len() > 1 {
            return Err(io::Error::other("a file descriptor came without FILDES"));
        }
        Ok(received.bytes)
    }

    #[cfg(not(unix))]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.read(buffer)
    }
}

impl Chunks<'_> {
    /// Fails unless it has been read to its proper end.
    pub(super) fn finish(&self) -> io::Result<()> {
        self.end.unwrap_or(Err(CUT_SHORT)).map_err(io::Error::other)
    }

    pub(super) fn is_too_long(&self) -> bool {
        self.total > MAX_STREAM_LEN
    }

    fn read_next(&mut self, buffer: &mut [u8]) -> Result<usize, &'static str> {
        let earned = Duration::from_secs((self.total - self.left_in_chunk) / LEAST_RATE);
        if self.start.get_or_insert_with(Instant::now).elapsed() > IO_TIMEOUT + earned {
            return Err("the stream comes too slowly");
        }
        if self.left_in_chunk == 0 {
            let mut len = [0; 4];
            self.input.read_exact(&mut len).map_err(|_| CUT_SHORT)?;
            self.left_in_chunk = u32::from_be_bytes(len).into();
            self.total += self.left_in_chunk;
            if self.is_too_long() {
                return Err("the stream is too long");
            } else if self.left_in_chunk == 0 {
                return Ok(0);
            }
        }
        let len = self.input.by_ref().take(self.left_in_chunk).read(buffer);
        let len = len.ok().filter(|len| *len > 0).ok_or(CUT_SHORT)?;
        self.left_in_chunk -= len as u64;
        Ok(len)
    }
}

impl Read for Chunks<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.end.is_none() && !buffer.is_empty() {
            match self.read_next(buffer) {
                Ok(len @ 1..) => return Ok(len),
                end => self.end = Some(end.map(drop)),
            }
        }
        self.end.unwrap_or(Ok(())).map(|()| 0).map_err(io::Error::other)
    }
}
