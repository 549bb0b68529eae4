//! `circlegame build`

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use circlegame::lists::HashList;
use circlegame::{Builder, Kind, Report, SecretKey, UnixTime};
use indicatif::{HumanBytes, HumanCount, ProgressBar};
use jiff::{Span, Timestamp, civil, tz::TimeZone};
use serde_json::json;

use crate::options::{self, Representation, input_name};
use crate::terminal::{self, note};

/// Rejected rows past this many are only counted.
const MAX_WARNINGS: u64 = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files with one MD5, SHA-1 or SHA-256 hash on each line, or - for standard input
    #[arg(required = true, value_name = "LIST")]
    lists: Vec<PathBuf>,
    /// The signing key
    #[arg(long, value_name = "NAME.key")]
    key: PathBuf,
    /// The dictionary to write. It is replaced in one step, or not at all
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Accept only hashes of this kind [default: tell kinds apart by length]
    #[arg(long, value_parser = options::kind())]
    kind: Option<Kind>,
    /// Fail on a row that is no hash, in place of a warning
    #[arg(long)]
    strict: bool,
    /// How the entries are encoded
    #[arg(long, value_enum, default_value_t)]
    representation: Representation,
    /// Promise a false-positive rate of at most 2^-N
    #[arg(long, value_name = "N", value_parser = options::fpr_bits())]
    #[arg(default_value_t = Builder::DEFAULT_FPR_BITS)]
    fpr_bits: u8,
    /// The name that clients pin [default: the key's name]
    #[arg(long)]
    name: Option<String>,
    /// A number that rises from build to build [default: the time, in seconds since 1970]
    #[arg(long, value_name = "N")]
    dictionary_version: Option<u64>,
    /// When clients start to refuse it: 2030-01-31 (UTC), 2030-01-31T12:00:00Z, 36h or 7d
    #[arg(long, value_name = "WHEN", value_parser = parse_moment)]
    expires: Option<UnixTime>,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(mut args: Args) -> Result<()> {
    let key = SecretKey::open(&args.key)
        .with_context(|| format!("cannot use the key {}", args.key.display()))?;
    check_output(&args)?;
    let bar = terminal::spinner("Reading");
    let mut builder = Builder::new()?.fpr_bits(args.fpr_bits).on_progress({
        let bar = bar.clone();
        move |now| terminal::advance(&bar, "Placing entries", now.placed, now.entries)
    });
    if let Some(name) = args.name.take() {
        builder = builder.name(name);
    }
    if let Some(version) = args.dictionary_version {
        builder = builder.version(version);
    }
    if let Some(moment) = args.expires {
        builder = builder.expires_at(moment);
    }

    let mut rejected = 0;
    for path in &args.lists {
        read_list(path, &args, &mut builder, &mut rejected, &bar)
            .with_context(|| format!("cannot read {}", input_name(path)))?;
    }
    bar.set_message("Sorting entries");
    let report = builder.write(&args.output, &key)?;
    bar.finish_and_clear();
    print_report(&args, &report, rejected)
}

/// Fails before the long work, and before a slip of the hand replaces a list or a key.
fn check_output(args: &Args) -> Result<()> {
    let shown = args.output.display();
    let output = fs::canonicalize(&args.output).or_else(|_| std::path::absolute(&args.output))?;
    ensure!(output.parent().is_some_and(Path::is_dir), "cannot write {shown}: no such folder");
    let mut inputs = args.lists.iter().chain([&args.key]);
    let is_input = inputs.any(|input| fs::canonicalize(input).is_ok_and(|input| input == output));
    ensure!(!is_input, "cannot write {shown}: it is also an input");
    let is_key = output.is_file() && SecretKey::open(&output).is_ok();
    ensure!(!is_key, "cannot write {shown}: it is a secret key");
    Ok(())
}

fn read_list(
    path: &Path,
    args: &Args,
    builder: &mut Builder,
    rejected: &mut u64,
    bar: &ProgressBar,
) -> Result<()> {
    let mut list = HashList::new(options::open_input(path)?, args.kind);
    let (name, mut accepted, rejected_before) = (input_name(path), 0u64, *rejected);
    while let Some(row) = list.next_row()? {
        match row.identifier {
            Ok(identifier) => {
                builder.add(&identifier)?;
                accepted += 1;
                if accepted.is_multiple_of(1 << 18) {
                    bar.set_message(format!("Reading {name}: {} hashes", HumanCount(accepted)));
                }
            }
            Err(error) if args.strict => bail!("line {}: {error}", row.line),
            Err(error) => {
                *rejected += 1;
                if *rejected <= MAX_WARNINGS {
                    bar.suspend(|| {
                        note(format_args!("warning: {name}, line {}: {error}", row.line))
                    });
                }
            }
        }
    }
    // Most likely another format, all of whose entries would read as clear.
    ensure!(accepted > 0 || *rejected == rejected_before, "none of its rows is a hash");
    if accepted == 0 {
        bar.suspend(|| note(format_args!("warning: {name} has no entry")));
    }
    Ok(())
}

fn print_report(
    args: &Args,
    Report { info, duplicates, .. }: &Report,
    rejected: u64,
) -> Result<()> {
    if rejected > MAX_WARNINGS {
        note(format_args!("warning: {} more rows were rejected", rejected - MAX_WARNINGS));
    }
    terminal::warn_if_expired(info);
    let line = if args.json {
        let (entries, kinds, bytes) =
            (info.entries(), crate::inspect::kinds(info), info.file_len());
        json!({
            "entries": entries, "kinds": kinds, "duplicates": duplicates, "rejected": rejected,
            "bytes": bytes,
        })
        .to_string()
    } else {
        format!(
            "Wrote {}: {} entries in {} ({} duplicates, {} rejected)",
            args.output.display(),
            HumanCount(info.entries()),
            HumanBytes(info.file_len()),
            HumanCount(*duplicates),
            HumanCount(rejected),
        )
    };
    Ok(writeln!(io::stdout(), "{line}")?)
}

fn parse_moment(text: &str) -> Result<UnixTime> {
    let moment = if let Ok(moment) = text.parse::<Timestamp>() {
        moment
    } else if let Ok(moment) = text.parse::<civil::DateTime>() {
        TimeZone::UTC.to_timestamp(moment)?
    } else if let Ok(span) = text.parse::<Span>() {
        Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_add(span)?.timestamp()
    } else {
        bail!("give a date (2030-01-31), a time (2030-01-31T12:00:00Z) or a span (36h, 7d)");
    };
    Ok(UnixTime(moment.as_second().try_into().context("that is before 1970")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_a_date_a_time_or_a_span() {
        assert_eq!(parse_moment("1970-01-02").unwrap(), UnixTime(86_400));
        assert_eq!(parse_moment("1970-01-02T01:00:00+01:00").unwrap(), UnixTime(86_400));
        let (before, week, after) = (UnixTime::now(), parse_moment("7d").unwrap(), UnixTime::now());
        assert!((before.0..=after.0).contains(&(week.0 - 7 * 86_400)));
        assert!(["soon", "7", "1969-12-31", ""].iter().all(|text| parse_moment(text).is_err()));
    }
}
