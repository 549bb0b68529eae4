//! One set of cases, which every client must pass against real servers.
//!
//! A client in another language is driven by a program of its own. That takes the servers' URLs as
//! arguments, and `PROVIDER`, `TOKEN` and `ALLOW_SIMULATED` from the environment. For each line
//! `query TEXT`, `password TEXT` or `file PATH`, it prints `listed VALUE`, `clear` or `error CAUSE`.

mod cases;

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::Duration;

use circlegame::{Client, ClientBuilder, Item, Policy, ProviderKey, Term};
use serde_json::{Value, json};

use crate::support::{Desk, Process};

/// What a client is told.
#[derive(Clone)]
struct Settings {
    urls: Vec<String>,
    provider: &'static str,
    allow_simulated: bool,
    token: Option<&'static str>,
}

/// From a verb and its text to the outcome.
type Ask<'a> = Box<dyn FnMut(&str, &str) -> String + 'a>;

impl Settings {
    fn flags(&self, desk: &Desk) -> String {
        let mut flags = format!("--connect-timeout 2s --provider {}", self.provider);
        flags.extend(self.urls.iter().map(|url| format!(" --server {url}")));
        flags.extend(self.allow_simulated.then_some(" --allow-simulated"));
        if let Some(token) = self.token {
            desk.write("own-token", token);
            flags += " --token-file own-token";
        }
        flags
    }
}

fn outcome(result: &Value, cause: &str) -> String {
    let value = &result["value"];
    match result["status"].as_str().unwrap() {
        "listed" => format!("listed {}", value.as_str().unwrap_or(&value.to_string())),
        "clear" => "clear".into(),
        _ => format!("error {cause}{}", result["error"]),
    }
}

#[test]
fn the_library_passes() {
    cases::run(&|desk, settings| {
        let policy = Policy::new(ProviderKey::open(desk.path(settings.provider)).unwrap());
        let policy = if settings.allow_simulated { policy.allow_simulated() } else { policy };
        let builder = Client::builder(&settings.urls[0], policy);
        let builder = settings.urls[1..].iter().fold(builder, ClientBuilder::shard);
        let builder = settings.token.into_iter().fold(builder, ClientBuilder::token);
        let client =
            builder.connect_timeout(Duration::from_secs(2)).connect_lazy_blocking().unwrap();
        Box::new(move |verb, text| {
            let answer = match verb {
                "query" => client.look_up(&[Term::new(text)]).and_then(|mut all| all.remove(0)),
                "password" => client.check(&Item::password(text)),
                _ => client.check(&Item::file(File::open(text).unwrap()).unwrap()),
            };
            match answer.map(|answer| answer.value().filter(|_| answer.is_listed())) {
                Ok(Some(value)) => match value.count() {
                    Some(count) => format!("listed {count}"),
                    None => format!("listed {}", value.text().unwrap()),
                },
                Ok(None) => "clear".into(),
                Err(error) => format!("error {error}"),
            }
        })
    });
}

#[test]
fn the_command_passes() {
    cases::run(&|desk, settings| {
        let flags = settings.flags(desk) + " --json";
        let log = desk.path(&format!("log-{}", crate::support::sha256(&flags)));
        let mut query = desk.command(&format!("query - --stream {flags}"));
        query.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log).unwrap());
        let mut query = Process(query.spawn().unwrap());
        Box::new(move |verb, text| {
            let done = match verb {
                "query" => {
                    let result = serde_json::from_str(&query.converse(text)).unwrap();
                    let causes = std::fs::read_to_string(&log).unwrap();
                    return outcome(&result, causes.lines().last().unwrap_or_default());
                }
                "password" => desk.pipe(&format!("password {flags}"), text),
                _ => desk.run(&format!("scan {text} {flags}")),
            };
            outcome(&done.json()[0], &done.stderr)
        })
    });
}

#[test]
fn the_agent_passes() {
    cases::run(&|desk, settings| {
        let agent = desk.agent(&format!("--clamd 127.0.0.1:0 {}", settings.flags(desk)));
        Box::new(move |verb, text| {
            let (status, reply) = match verb {
                "query" => agent.post("/v1/query", json!({ "items": [text] })),
                "password" => agent.post("/v1/password", json!({ "password": text })),
                _ => {
                    let reply = agent.stream(&std::fs::read(text).unwrap());
                    return match reply.strip_prefix("stream: ").unwrap().rsplit_once(' ') {
                        Some((name, "FOUND")) => name.replace("Circlegame.", "listed "),
                        Some((cause, "ERROR")) => format!("error {cause}"),
                        _ => reply.replace("stream: OK", "clear"),
                    };
                }
            };
            assert!(status == 200 || [502, 503].contains(&status) && reply["status"] == "error");
            outcome(reply.pointer("/results/0").unwrap_or(&reply), "")
        })
    });
}

#[test]
#[ignore = "`cargo xtask bindings test` runs it, with a program and its arguments in DRIVER"]
fn a_driver_passes() {
    let words = std::env::var("DRIVER").unwrap();
    cases::run(&|desk, settings| {
        let mut words = words.lines();
        let mut driver = Command::new(words.next().unwrap());
        driver.args(words).args(&settings.urls).stdin(Stdio::piped()).stdout(Stdio::piped());
        driver.env("PROVIDER", String::from_utf8(desk.read(settings.provider)).unwrap());
        driver.envs(settings.token.map(|token| ("TOKEN", token)));
        driver.envs(settings.allow_simulated.then_some(("ALLOW_SIMULATED", "1")));
        let mut driver = Driver(Process(driver.spawn().unwrap()));
        Box::new(move |verb, text| driver.ask(verb, text))
    });
}

/// It must end by itself when its input does.
struct Driver(Process);

impl Driver {
    fn ask(&mut self, verb: &str, text: &str) -> String {
        self.0.converse(&format!("{verb} {text}"))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        assert!(self.0.0.wait().unwrap().success() || std::thread::panicking());
    }
}
