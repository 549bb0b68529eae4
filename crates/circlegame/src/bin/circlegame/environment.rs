//! The environment variables that name a target.
//!
//! `clap` counts a variable as a flag that was given. So `--dictionary` would conflict with
//! `CIRCLEGAME_SERVER`, where it should override it.

use std::env;

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, Command};

/// `release-key` is not among them, so that a variable meant for queries cannot give a key away.
const COMMANDS: [&str; 5] = ["query", "scan", "password", "agent", "load"];

/// Each flag's id, and its variable.
const OF_PINS: [(&str, &str); 4] = [
    ("provider", "CIRCLEGAME_PROVIDER"),
    ("name", "CIRCLEGAME_NAME"),
    ("min_version", "CIRCLEGAME_MIN_VERSION"),
    ("max_age", "CIRCLEGAME_MAX_AGE"),
];
const OF_SERVER: [(&str, &str); 7] = [
    ("server", "CIRCLEGAME_SERVER"),
    ("policy", "CIRCLEGAME_POLICY"),
    ("allow_simulated", "CIRCLEGAME_ALLOW_SIMULATED"),
    ("ca_file", "CIRCLEGAME_CA_FILE"),
    ("timeout", "CIRCLEGAME_TIMEOUT"),
    ("connect_timeout", "CIRCLEGAME_CONNECT_TIMEOUT"),
    ("proxy", "CIRCLEGAME_PROXY"),
];
const OF_DICTIONARY: [(&str, &str); 2] =
    [("dictionary", "CIRCLEGAME_DICTIONARY"), ("dictionary_key", "CIRCLEGAME_DICTIONARY_KEY")];

/// Gives a variable to each flag that the command line leaves open.
pub(crate) fn attach(cli: Command) -> Command {
    let typed = cli.clone().ignore_errors(true).try_get_matches().unwrap_or_default();
    let is_typed = |id: &str| {
        typed.subcommand().is_some_and(|(_, flags)| {
            flags.ids().any(|known| known == id)
                && flags.value_source(id) == Some(ValueSource::CommandLine)
        })
    };
    // Beside a server's variable, the pins are that server's.
    let has_server = env::var_os(OF_SERVER[0].1).is_some_and(|urls| !urls.is_empty());
    let variables = [
        (!(is_typed("dictionary") && has_server), &OF_PINS[..]),
        (!is_typed("dictionary"), &OF_SERVER),
        (!is_typed("server"), &OF_DICTIONARY),
    ];
    let variables = variables.into_iter().filter(|(is_open, _)| *is_open).flat_map(|(_, all)| all);
    let is_blank = |name: &str| env::var_os(name).is_some_and(|value| value.is_empty());
    let open: Vec<_> = variables.filter(|(id, name)| !is_typed(id) && !is_blank(name)).collect();
    let with_variable = |flag: Arg| match open.iter().find(|(id, _)| flag.get_id() == id) {
        Some((_, name)) => read_from(flag, name),
        None => flag,
    };
    cli.mut_subcommands(|command| match COMMANDS.contains(&command.get_name()) {
        true => command.mut_args(with_variable),
        false => command,
    })
}

fn read_from(flag: Arg, variable: &'static str) -> Arg {
    // A proxy's URL can hold a password.
    let flag = flag.env(variable).hide_env_values(true);
    match flag.get_action() {
        ArgAction::Append => flag.value_delimiter(','),
        ArgAction::SetTrue => flag.value_parser(BoolishValueParser::new()),
        _ => flag,
    }
}
