//! Runs the commands of `docs/guide.md` in a shell, and compares their output with the guide's.
//!
//! In a block that is marked `varying`, numbers may differ. A block after a line that ends in
//! "as `NAME`:" is written to that file.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::support::{Process, free_address};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A reader gives a server time to start, and to reload. The test asks again instead.
const QUESTIONS: [&str; 6] =
    ["circlegame scan", "circlegame query", "echo", "curl", "dig", "clamdscan"];

const SCAN: &str = "Scan files against nightly feeds";
const PASSWORDS: &str = "Check passwords at sign-up";
const MAIL: &str = "Filter mail";
const EMBED: &str = "Embed the library";
const COMPARE: &str = "Compare the carousel with ORAM";
const FUZZ: &str = "Fuzz";

fn guide() -> String {
    std::fs::read_to_string(Path::new(CHECKOUT).join("docs/guide.md")).unwrap()
}

#[test]
fn every_section_is_run() {
    let guide = guide();
    let titles = guide.lines().filter_map(|line| line.strip_prefix("## "));
    assert!(titles.eq([SCAN, PASSWORDS, MAIL, EMBED, COMPARE, FUZZ]));
    assert!(!guide.split("\n## ").next().unwrap().contains("```console"));
}

#[test]
fn scanning_and_comparing() {
    follow(SCAN);
    follow(COMPARE);
}

#[test]
#[ignore = "it needs clamdscan, dig and curl"]
fn existing_software() {
    follow(MAIL);
}

#[test]
#[ignore = "it needs Python, and builds the library twice"]
fn programs() {
    follow(PASSWORDS);
    follow(EMBED);
}

#[test]
#[ignore = "it builds the fuzzers"]
fn fuzzing() {
    follow(FUZZ);
}

fn follow(title: &str) {
    let guide = guide();
    let section = guide.split("\n## ").find(|section| section.starts_with(title)).unwrap();
    let free_port = || free_address().split_off("127.0.0.1:".len());
    // Marked first, since a free port's digits can hold those of a later one.
    let ports = [("7878", "¹"), ("7879", "²"), ("3310", "³"), ("5300", "⁴")];
    let marked =
        ports.iter().fold(section.to_owned(), |text, (port, mark)| text.replace(port, mark));
    let section = ports.iter().fold(marked, |text, (_, mark)| text.replace(mark, &free_port()));
    let (folder, mut commands) = (tempfile::tempdir().unwrap(), 0);
    let mut shell = Shell::start(folder.path());
    for part in section.split("```").collect::<Vec<_>>().chunks_exact(2) {
        let (info, block) = part[1].split_once('\n').unwrap();
        if let Some((_, name)) =
            part[0].strip_suffix("`:\n\n").and_then(|it| it.rsplit_once("as `"))
        {
            std::fs::write(folder.path().join(name), block).unwrap();
        } else if info.starts_with("console") {
            for step in format!("\n{block}").replace("\\\n", " ").split("\n$ ").skip(1) {
                let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
                shell.expect(command, expected, info.ends_with("varying"));
                commands += 1;
            }
        }
    }
    assert!(commands > 0);
}

/// All that it starts ends with it.
struct Shell(Process);

impl Shell {
    fn start(folder: &Path) -> Self {
        let command = Path::new(env!("CARGO_BIN_EXE_circlegame")).parent().unwrap();
        let mut bash = Command::new("bash");
        bash.env("PATH", format!("{}:{}", command.display(), env::var("PATH").unwrap()));
        // `ring` watches these, so a cargo that inherited them would build it again.
        let names = env::vars().map(|(name, _)| name);
        for name in
            names.filter(|it| it.starts_with("CARGO_PKG_") || it.starts_with("CARGO_MANIFEST_"))
        {
            bash.env_remove(name);
        }
        bash.env("CHECKOUT", CHECKOUT).env("NO_PROXY", "127.0.0.1").current_dir(folder);
        let bash = bash.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        Self(Process(bash.unwrap()))
    }

    fn expect(&mut self, command: &str, expected: &str, is_varying: bool) {
        let plain = |text: &str| match is_varying {
            true => {
                text.replace(|c: char| c.is_ascii_digit() || c == ',', "").trim_end().to_owned()
            }
            false => text.trim_end().to_owned(),
        };
        let (start, is_question) =
            (Instant::now(), QUESTIONS.iter().any(|it| command.starts_with(it)));
        loop {
            let output = self.run(command);
            if plain(&output) == plain(expected) {
                return;
            }
            let may_retry = is_question && start.elapsed() < Duration::from_secs(30);
            assert!(may_retry, "$ {command}\n{output}\nThe guide has:\n{expected}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn run(&mut self, command: &str) -> String {
        let bash = &mut self.0.0;
        writeln!(bash.stdin.as_mut().unwrap(), "{{ {command}\n}} < /dev/null 2>&1; printf '\\0'")
            .unwrap();
        let mut output = Vec::new();
        BufReader::new(bash.stdout.as_mut().unwrap()).read_until(0, &mut output).unwrap();
        assert_eq!(output.pop(), Some(0), "the shell ended at: {command}");
        String::from_utf8(output).unwrap()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        killpg(Pid::from_raw(self.0.0.id() as i32), Signal::SIGKILL).unwrap();
    }
}
