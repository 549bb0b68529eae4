//! `circlegame build`

pub(crate) mod lists;
mod tally;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use circlegame::{Builder, DictionaryInfo, DictionaryKeys, Report, SecretKey, UnixTime};
use indicatif::{HumanBytes, HumanCount};
use jiff::{Span, Timestamp, civil, tz::TimeZone};
use serde_json::json;

use crate::options::{self, Representation};
use crate::terminal::{self, counted, note};
use crate::trust;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The signing key
    #[arg(long, value_name = "NAME.key")]
    key: PathBuf,
    /// The dictionary to write. It is replaced in one step, or not at all
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// How the entries are encoded
    #[arg(long, value_enum, default_value_t)]
    representation: Representation,
    /// Promise a false-positive rate of at most 2^-N
    #[arg(long, value_name = "N", value_parser = options::fpr_bits())]
    #[arg(default_value_t = Builder::DEFAULT_FPR_BITS)]
    fpr_bits: u8,
    /// Split the list into N dictionaries: list.cgd becomes list.0-of-N.cgd and so on
    #[arg(long, value_name = "N", default_value_t = 1, hide_default_value = true)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=i64::from(Builder::MAX_SHARDS)))]
    shards: u16,
    /// Encrypt the dictionary, and add its key to this file, for `release-key`. Keep the file from
    /// the host
    #[arg(long, value_name = "KEYFILE")]
    secret: Option<PathBuf>,
    /// Where a long list is kept during the build, at 16 bytes a row [default: the output's folder,
    /// or with --secret the key file's]
    #[arg(long, value_name = "FOLDER")]
    scratch: Option<PathBuf>,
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
    #[command(flatten)]
    lists: lists::Args,
}

pub(crate) fn run(mut args: Args) -> Result<()> {
    let key = SecretKey::open(&args.key)
        .with_context(|| format!("cannot use the key {}", args.key.display()))?;
    let outputs = match args.shards {
        1 => vec![args.output.clone()],
        count => Builder::shard_paths(count, &args.output),
    };
    outputs.iter().try_for_each(|output| check_output(output, &args))?;
    args.secret.iter().try_for_each(|path| check_key_file(path, &args))?;
    let scratch = match args.scratch.take() {
        Some(folder) => folder,
        // The scratch space is not encrypted, and the host may see the output's folder.
        None => {
            std::path::absolute(args.secret.as_ref().unwrap_or(&args.output))?.with_file_name("")
        }
    };
    ensure!(scratch.is_dir(), "cannot use --scratch {}: no such folder", scratch.display());
    let bar = terminal::spinner("Reading");
    let builder =
        Builder::new()?.representation(args.representation.into()).scratch_folder(scratch);
    let mut builder = builder.fpr_bits(args.fpr_bits).on_progress({
        let bar = bar.clone();
        move |now| terminal::advance(&bar, "Placing entries", now.placed, now.entries)
    });
    if let Some(path) = &args.secret {
        builder = builder.secret(path);
    }
    if let Some(name) = args.name.take() {
        builder = builder.name(name);
    }
    if let Some(version) = args.dictionary_version {
        builder = builder.version(version);
    }
    if let Some(moment) = args.expires {
        builder = builder.expires_at(moment);
    }

    let rejected =
        args.lists.read(&bar, |identifier, purpose| Ok(builder.add_for(identifier, purpose)?))?;
    bar.set_message("Sorting entries");
    let reports = match args.shards {
        1 => vec![builder.write(&args.output, &key)?],
        count => builder.write_shards(count, &args.output, &key)?,
    };
    bar.finish_and_clear();
    print_report(&args, &outputs, &reports, rejected)
}

/// Fails before the long work, and before a slip of the hand replaces a list or a key.
fn check_output(output: &Path, args: &Args) -> Result<()> {
    check_place(output, args)?;
    let holds_keys = DictionaryKeys::open(output).is_ok_and(|keys| !keys.is_empty());
    ensure!(!holds_keys, "cannot write {}: it holds keys of secret dictionaries", output.display());
    Ok(())
}

fn check_key_file(path: &Path, args: &Args) -> Result<()> {
    if path.exists() {
        trust::open_keys(&[path.into()])?;
    }
    check_place(path, args)
}

fn check_place(output: &Path, args: &Args) -> Result<()> {
    let shown = output.display();
    let output = fs::canonicalize(output).or_else(|_| std::path::absolute(output))?;
    ensure!(output.parent().is_some_and(Path::is_dir), "cannot write {shown}: no such folder");
    let mut inputs = args.lists.paths.iter().chain([&args.key]);
    let holds_output = |input| fs::canonicalize(input).is_ok_and(|input| output.starts_with(input));
    ensure!(!inputs.any(holds_output), "cannot write {shown}: it is also an input, or within one");
    let is_key = output.is_file() && SecretKey::open(&output).is_ok();
    ensure!(!is_key, "cannot write {shown}: it is a secret key");
    Ok(())
}

fn print_report(args: &Args, outputs: &[PathBuf], reports: &[Report], rejected: u64) -> Result<()> {
    let Report { info, duplicates, .. } = &reports[0];
    if info.expires_at().is_none() {
        note(
            "note: the dictionary has no expiry, so a host can serve it long after it is stale; --expires sets one",
        );
    }
    terminal::warn_if_expired(info);
    let infos = || reports.iter().map(|report| &report.info);
    let entries: u64 = infos().map(DictionaryInfo::entries).sum();
    let bytes: u64 = infos().map(DictionaryInfo::file_len).sum();
    let line = if args.json {
        let mut kinds = BTreeMap::<_, u64>::new();
        for (label, count) in infos().flat_map(DictionaryInfo::kinds) {
            *kinds.entry(options::kind_name(label)).or_default() += count;
        }
        json!({
            "entries": entries, "kinds": kinds, "duplicates": duplicates, "rejected": rejected,
            "bytes": bytes,
        })
        .to_string()
    } else {
        format!(
            "Wrote {}: {} in {} ({}, {} rejected)",
            outputs.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", "),
            counted(entries, "entry", "entries"),
            HumanBytes(bytes),
            counted(*duplicates, "duplicate", "duplicates"),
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
