//! Made-up lists, and a way to run the command.

use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use circlegame::{Answer, Builder, Dictionary, Identifier, Policy, SecretKey};
use circlegame_core::header::Header;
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
        let mut child = self.spawn(&format!("serve {file} --listen 127.0.0.1:0"));
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let line = lines.find(|line| line.contains("serving at")).unwrap();
        let url = line.split_whitespace().find(|word| word.starts_with("ws://")).expect(&line);
        Serving { target: format!("--server {url} --provider apps.pub --allow-simulated"), child }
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
    child: Child,
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
