//! The examples at the end of each command's help.

use clap::Command;

const EXAMPLES: &[&str] = &[
    "demo",
    "keygen malware",
    "build hashes.txt --key malware.key --output malware.cgd",
    "build pwned.txt --value count --key passwords.key --output passwords.cgd",
    "patch malware.cgd --add urgent.txt --key malware.key",
    "inspect malware.cgd",
    "serve malware.cgd --listen 127.0.0.1:7878",
    "serve passwords.cgd --engine horam --scratch /mnt/ssd",
    "doctor --backend sgx --pccs https://localhost:8081 --pccs-certificate file.crt",
    "doctor --backend trustzone --workers 2",
    "collateral server.quote --output collateral.json",
    "release-key apps.keys --server wss://apps.example --provider apps.pub --policy sgx.toml",
    "enrol",
    "query bad.example --server ws://127.0.0.1:7878 --provider malware.pub --allow-simulated",
    "query --file hashes.txt --dictionary malware.cgd --json",
    "scan uploads --only-listed --server wss://malware.example --provider malware.pub --policy sgx.toml",
    "password --min-count 10 --dictionary passwords.cgd",
    "agent --server wss://malware.example --provider malware.pub --policy sgx.toml",
    "agent --clamd 127.0.0.1:3310 --dns 127.0.0.1:5300 --zone dbl.test --dictionary malware.cgd",
    "load --rate 1000 --seconds 10 --server ws://127.0.0.1:7878 --provider malware.pub --allow-simulated",
    "bench --entries 67108864 --batch 4096",
    "completions bash",
];

pub(crate) fn attach(cli: Command) -> Command {
    cli.after_help(listing("demo")).mut_subcommands(|command| {
        let examples = listing(command.get_name());
        command.after_help(examples)
    })
}

fn listing(command: &str) -> String {
    let own = EXAMPLES.iter().filter(|words| words.split(' ').next() == Some(command));
    own.fold("Examples:".into(), |text, words| format!("{text}\n  circlegame {words}"))
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::Cli;

    #[test]
    fn each_command_has_an_example_that_parses() {
        for command in attach(Cli::command()).get_subcommands() {
            let help = command.get_after_help().unwrap().to_string();
            let examples: Vec<_> = help.lines().skip(1).collect();
            assert!(!examples.is_empty(), "{command}");
            for example in examples {
                Cli::try_parse_from(example.split_whitespace()).map(drop).unwrap();
            }
        }
    }
}
