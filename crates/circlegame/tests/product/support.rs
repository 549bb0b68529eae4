//! Made-up lists, and a way to run the command.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use circlegame::{
    Answer, Builder, Dictionary, Engine, Identifier, Local, LocalError, Policy, SecretKey, Sim,
    TrustOre, TrustOrePin,
};
use circlegame_core::header::Header;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

pub(crate) fn hex(n: u64) -> String {
    format!("{n:064x}")
}

pub(crate) fn item(n: u64) -> Identifier {
    let mut hash = [0; 32];
    hash[24..].copy_from_slice(&n.to_be_bytes());
    Identifier::sha256(&hash)
}

pub(crate) fn items(numbers: Range<u64>) -> Vec<Identifier> {
    numbers.map(item).collect()
}

pub(crate) fn listed(answers: &[Answer]) -> Vec<bool> {
    answers.iter().map(Answer::is_listed).collect()
}

pub(crate) fn key() -> SecretKey {
    format!("circlegame-secret-key 1 {} apps", hex(7)).parse().unwrap()
}

pub(crate) fn policy() -> Policy {
    Policy::new(key().public_key()).allow_simulated()
}

/// On any engine, with a device for the one that needs it.
pub(crate) fn start(
    dictionary: &Dictionary,
    engine: Engine,
    sim: Sim,
) -> Result<Local, LocalError> {
    let policy = policy().allow_paged().device(TrustOrePin::SIMULATED);
    Local::start(dictionary.clone(), &TrustOre::model(sim), engine, policy)
}

/// Holds the first `entries` items.
pub(crate) fn builder(entries: u64) -> Builder {
    Builder::with_seed([1; 32]).add_all(items(0..entries)).unwrap()
}

pub(crate) fn dictionary(builder: Builder) -> Dictionary {
    Dictionary::from_bytes(&builder.into_bytes(&key()).unwrap()).unwrap()
}

/// The same body under a header that the builder would not write.
pub(crate) fn resigned(dictionary: &Dictionary, change: impl FnOnce(&mut Header)) -> Vec<u8> {
    let mut header = dictionary.info().header().fields().clone();
    change(&mut header);
    let mut bytes = header.to_unsigned(key().public_key().ed25519()).unwrap();
    bytes.extend(circlegame::Signer::sign(&key(), &bytes).unwrap());
    bytes.extend(bytemuck::cast_slice(dictionary.body()));
    bytes
}

/// An empty folder in which the command runs.
pub(crate) struct Desk(TempDir);

#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Desk {
    /// With the key pair `apps`.
    pub(crate) fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.run("keygen apps").exits(0);
        desk
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn run(&self, words: &str) -> Outcome {
        self.pipe(words, "")
    }

    pub(crate) fn pipe(&self, words: &str, stdin: &str) -> Outcome {
        let mut child = self.spawn(words);
        let mut pipe = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || pipe.write_all(stdin.as_bytes()));
            child.wait_with_output().unwrap()
        });
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
        Outcome { code: output.status.code().unwrap(), stdout, stderr }
    }

    pub(crate) fn serve(&self, file: &str) -> Serving {
        self.serve_at(file, "127.0.0.1:0")
    }

    pub(crate) fn serve_at(&self, file: &str, address: &str) -> Serving {
        let mut child = self.spawn(&format!("serve {file} --listen {address}"));
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let line = lines.find(|line| line.contains("serving at")).unwrap();
        let url = line.split_whitespace().find(|word| word.starts_with("ws://")).expect(&line);
        let target = format!("--server {url} --provider apps.pub --allow-simulated");
        Serving { url: url.into(), target, process: Process(child) }
    }

    /// Starts an agent, with HTTP on a free port.
    pub(crate) fn agent(&self, words: &str) -> Agent {
        let mut child = self.spawn(&format!("agent --listen 127.0.0.1:0 {words}"));
        let (mut log, mut lines) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        while !lines.contains("answering HTTP") {
            assert!(log.read_line(&mut lines).unwrap() > 0, "{lines}");
        }
        let address = |protocol| {
            let (_, rest) =
                lines.split_once(&format!("answering {protocol} at ")).unwrap_or_default();
            rest.lines().next().unwrap_or_default().to_owned()
        };
        let [http, clamd, dns] = ["HTTP", "clamd", "DNS"].map(address);
        Agent { http, clamd, dns, log, process: Process(child) }
    }

    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_circlegame"));
        command.args(words.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub(crate) fn spawn(&self, words: &str) -> Child {
        let mut command = self.command(words);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }
}

impl Outcome {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:?}");
        self
    }

    /// Exits 2, names the cause, and calls nothing clear.
    #[track_caller]
    pub(crate) fn fails_with(self, cause: &str) -> Self {
        assert!(self.stderr.contains(cause) && !self.stdout.contains("clear"), "{self:?}");
        self.exits(2)
    }

    pub(crate) fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn statuses(&self) -> Vec<String> {
        self.json().iter().map(|line| line["status"].as_str().unwrap().into()).collect()
    }
}

/// A server in another process.
pub(crate) struct Serving {
    /// The flags that reach it.
    pub(crate) target: String,
    pub(crate) url: String,
    pub(crate) process: Process,
}

/// An agent in another process, with its addresses.
pub(crate) struct Agent {
    pub(crate) http: String,
    pub(crate) clamd: String,
    pub(crate) dns: String,
    log: BufReader<ChildStderr>,
    pub(crate) process: Process,
}

impl Agent {
    /// Sends a request, and returns the status and the body of its reply.
    pub(crate) fn request(&self, head: &str, body: &str) -> (u16, String) {
        let reply = exchange(&self.http, format!("{head}\r\nConnection: close\r\n\r\n{body}"));
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.into())
    }

    pub(crate) fn post(&self, route: &str, body: impl ToString) -> (u16, Value) {
        let (body, host) = (body.to_string(), &self.http);
        let head =
            format!("POST {route} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {}", body.len());
        let (status, reply) = self.request(&head, &body);
        (status, serde_json::from_str(&reply).unwrap())
    }

    /// Sends clamd's `INSTREAM`, and returns the reply.
    pub(crate) fn stream(&self, contents: &[u8]) -> String {
        exchange(&self.clamd, instream(contents)).trim_end_matches('\0').into()
    }

    /// Ends it, and returns what it has logged since its start.
    pub(crate) fn log(self) -> String {
        drop(self.process);
        std::io::read_to_string(self.log).unwrap()
    }
}

pub(crate) fn instream(contents: &[u8]) -> Vec<u8> {
    let chunks = contents.chunks(5000).chain([&[][..]]);
    let chunks = chunks.map(|chunk| [&(chunk.len() as u32).to_be_bytes()[..], chunk].concat());
    [b"zINSTREAM\0".to_vec()].into_iter().chain(chunks).flatten().collect()
}

/// Sends bytes over TCP, and returns all that comes until the other side closes.
pub(crate) fn exchange(address: &str, request: impl AsRef<[u8]>) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    stream.write_all(request.as_ref()).unwrap();
    let mut reply = Vec::new();
    let ended = stream.read_to_end(&mut reply).map_err(|error| error.kind());
    assert!(matches!(ended, Ok(_) | Err(ErrorKind::ConnectionReset)), "{ended:?}");
    String::from_utf8_lossy(&reply).into()
}

/// An address on loopback at which nothing listens. It lies below the ports that the system hands out,
/// so no other test's server takes it.
pub(crate) fn free_address() -> String {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || std::process::id() % 100 * 200 + TAKEN.fetch_add(1, Ordering::Relaxed);
    let addresses = std::iter::repeat_with(|| format!("127.0.0.1:{}", 10_000 + next() % 20_000));
    // Not a trial bind, whose socket another test's child would hold between its fork and its exec.
    addresses.take(1000).find(|address| TcpStream::connect(address).is_err()).unwrap()
}

pub(crate) fn sha256(contents: impl AsRef<[u8]>) -> String {
    base16ct::lower::encode_string(&circlegame_core::header::sha256(contents.as_ref()))
}

pub(crate) fn signal(child: &Child, signal: Signal) {
    let child = Pid::from_raw(child.id() as i32);
    kill(child, signal).unwrap();
    if signal == Signal::SIGSTOP {
        // Its threads run on until one of them has taken the signal.
        waitpid(child, Some(WaitPidFlag::WUNTRACED)).unwrap();
    }
}

/// A child that ends when this is dropped.
pub(crate) struct Process(pub(crate) Child);

impl Process {
    /// Writes a line to it, and returns the line that it then prints.
    pub(crate) fn converse(&mut self, line: &str) -> String {
        writeln!(self.0.stdin.as_mut().unwrap(), "{line}").unwrap();
        let mut reply = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut reply).unwrap();
        reply.trim_end_matches('\n').into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}
