//! `circlegame build`

pub(crate) mod expiry;
mod feeds;
pub(crate) mod lists;
mod rows;
mod values;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use circlegame::{BuildError, Builder, DictionaryInfo, DictionaryKeys, Guards, Report, SecretKey};
use circlegame_core::matching::Rules;
use circlegame_provider::{read_header, read_patch_header};
use indicatif::{HumanBytes, HumanCount};
use serde_json::json;

use self::expiry::Expires;
use crate::options::{self, Representation};
use crate::terminal::{self, counted};
use crate::trust;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files, folders, or - for standard input. They may be in gzip, zstd or zip
    #[arg(required_unless_present = "feeds", value_name = "LIST")]
    paths: Vec<PathBuf>,
    /// The signing key
    #[arg(long, value_name = "NAME.key")]
    key: PathBuf,
    /// The dictionary to write. It is replaced in one step, or not at all
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// How the entries are encoded [default: paired, or cuckoo beyond two billion entries]
    #[arg(long, value_enum)]
    representation: Option<Representation>,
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
    /// A number that rises from build to build [default: the time, in microseconds since 1970]
    #[arg(long, value_name = "N")]
    dictionary_version: Option<u64>,
    /// When clients start to refuse it: 2030-01-31 (UTC), 2030-01-31T12:00:00Z, 36h, 7d or never
    /// [default: 30d]
    #[arg(long, value_name = "WHEN", value_parser = expiry::parse)]
    expires: Option<Expires>,
    /// How much of its entries the output, or one kind in it, may lose if it had 100 or more. 100
    /// allows any loss
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    #[arg(default_value_t = Guards::DEFAULT_MAX_SHRINK)]
    max_shrink: u8,
    /// Let a public dictionary replace a secret one
    #[arg(long)]
    allow_public: bool,
    #[command(flatten)]
    values: values::Args,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    lists: lists::Args,
}

pub(crate) fn run(args: Args) -> Result<()> {
    build(args).map_err(explain)
}

fn build(mut args: Args) -> Result<()> {
    let key = SecretKey::open(&args.key)
        .with_context(|| format!("cannot use the key {}", args.key.display()))?;
    let outputs = match args.shards {
        1 => vec![args.output.clone()],
        count => Builder::shard_paths(count, &args.output),
    };
    let values = args.values.values()?;
    let feeds = args.lists.feeds(&args.paths)?;
    let inputs: Vec<_> =
        feeds.iter().map(|feed| &feed.path).chain(&args.lists.feeds).chain([&args.key]).collect();
    outputs.iter().try_for_each(|output| check_output(output, &inputs))?;
    args.secret.iter().try_for_each(|path| check_key_file(path, &inputs))?;
    let scratch = match args.scratch.take() {
        Some(folder) => folder,
        // The scratch space is not encrypted, and the host may see the output's folder.
        None => {
            std::path::absolute(args.secret.as_ref().unwrap_or(&args.output))?.with_file_name("")
        }
    };
    ensure!(scratch.is_dir(), "cannot use --scratch {}: no such folder", scratch.display());
    let bar = terminal::spinner("Reading");
    let guards = Guards::new().max_shrink(args.max_shrink);
    let guards = if args.allow_public { guards.allow_public() } else { guards };
    let builder = Builder::new()?.guards(guards).scratch_folder(scratch);
    let mut builder = builder.fpr_bits(args.fpr_bits).on_progress({
        let bar = bar.clone();
        move |now| terminal::advance(&bar, "Placing entries", now.placed, now.entries)
    });
    if let Some(representation) = args.representation {
        builder = builder.representation(representation.into());
    }
    if let Some(values) = &values {
        builder = builder.values(values.clone());
    }
    if let Some(path) = &args.secret {
        builder = builder.secret(path);
    }
    if let Some(name) = args.name.take() {
        builder = builder.name(name);
    }
    if let Some(version) = args.dictionary_version {
        builder = builder.version(version);
    }
    match args.expires {
        Some(Expires::At(moment)) => builder = builder.expires_at(moment),
        Some(Expires::Never) => builder = builder.never_expires(),
        None => {}
    }
    builder.prepare(args.shards, &args.output, &key)?;

    let rejected = lists::read_all(&feeds, values.as_ref(), &bar, &mut builder)?;
    bar.set_message("Sorting entries");
    let replaced: Vec<_> = outputs.iter().filter_map(|output| last_version(output)).collect();
    let reports = match args.shards {
        1 => vec![builder.write(&args.output, &key)?],
        count => builder.write_shards(count, &args.output, &key)?,
    };
    bar.finish_and_clear();
    let patches = replaced.iter().filter_map(DictionaryInfo::patch);
    let changes =
        patches.fold(0u64, |sum, it| sum.saturating_add(it.added.saturating_add(it.removed)));
    if changes > 0 {
        terminal::note(format_args!(
            "note: the last build's patch, with {}, does not apply to this one",
            counted(changes, "change", "changes"),
        ));
    }
    let replaced = replaced.iter().map(DictionaryInfo::version).max();
    if let Some((new, old)) = args.dictionary_version.zip(replaced).filter(|(new, old)| new <= old)
    {
        terminal::note(format_args!(
            "warning: version {new} replaces version {old}, so a server that has that one {} it \
             as older (give a higher --dictionary-version, or restart the server)",
            if new < old { "refuses" } else { "may refuse" },
        ));
    }
    print_report(&args, &outputs, &reports, rejected)
}

/// What a server that follows this file and its patch has.
fn last_version(output: &Path) -> Option<DictionaryInfo> {
    let base = read_header(output).ok()??;
    Some(read_patch_header(output, &base).unwrap_or(base))
}

/// Adds a hint to a guard's refusal, naming the flag that overrides it.
fn explain(error: anyhow::Error) -> anyhow::Error {
    let way_out = match error.downcast_ref() {
        Some(BuildError::Shrinks { percent, .. }) => format!("--max-shrink {percent} allows that"),
        Some(BuildError::Expired { .. }) => "give a later --expires".into(),
        Some(BuildError::NoLongerSecret { .. }) => {
            "give --secret KEYFILE, or --allow-public to publish the list".into()
        }
        Some(BuildError::NoHigherVersion) => "give --dictionary-version".into(),
        Some(BuildError::TooManyEntries) => "see --shards".into(),
        _ => return error,
    };
    anyhow!("{error:#} ({way_out})")
}

/// Fails before the long work, and before a mistyped path replaces a list or a key.
fn check_output(output: &Path, inputs: &[&PathBuf]) -> Result<()> {
    check_place(output, inputs)?;
    let holds_keys = DictionaryKeys::open(output).is_ok_and(|keys| !keys.is_empty());
    ensure!(!holds_keys, "cannot write {}: it holds keys of secret dictionaries", output.display());
    Ok(())
}

fn check_key_file(path: &Path, inputs: &[&PathBuf]) -> Result<()> {
    if path.exists() {
        trust::open_keys(&[path.into()])?;
    }
    check_place(path, inputs)
}

fn check_place(output: &Path, inputs: &[&PathBuf]) -> Result<()> {
    let shown = output.display();
    let output = fs::canonicalize(output).or_else(|_| std::path::absolute(output))?;
    ensure!(output.parent().is_some_and(Path::is_dir), "cannot write {shown}: no such folder");
    let holds_output = |input| fs::canonicalize(input).is_ok_and(|input| output.starts_with(input));
    ensure!(
        !inputs.iter().any(holds_output),
        "cannot write {shown}: it is also an input, or within one"
    );
    let is_key = output.is_file() && SecretKey::open(&output).is_ok();
    ensure!(!is_key, "cannot write {shown}: it is a secret key");
    Ok(())
}

fn print_report(args: &Args, outputs: &[PathBuf], reports: &[Report], rejected: u64) -> Result<()> {
    let Report { info, duplicates, excluded, values_cut, .. } = &reports[0];
    terminal::warn_if_expired(info);
    let infos = || reports.iter().map(|report| &report.info);
    let entries: u64 = infos().map(DictionaryInfo::entries).sum();
    let bytes: u64 = infos().map(DictionaryInfo::file_len).sum();
    let line = if args.json {
        let mut kinds = BTreeMap::<_, u64>::new();
        for (label, count) in infos().flat_map(DictionaryInfo::kinds) {
            *kinds.entry(options::kind_name(label)).or_default() += count;
        }
        let mut counts = json!({
            "entries": entries, "kinds": kinds, "duplicates": duplicates, "rejected": rejected,
            "excluded": excluded, "exceptions": Rules::from_header(info.header().fields())?.exceptions,
            "queries_per_item": info.queries_per_item(), "bytes": bytes,
        });
        if info.values().is_some() {
            counts["values_cut"] = json!(values_cut);
        }
        counts.to_string()
    } else {
        let excluded = if *excluded > 0 {
            format!(", {} excluded", HumanCount(*excluded))
        } else {
            String::new()
        };
        let cut = match info.values().filter(|_| *values_cut > 0) {
            Some(values) => {
                let len = counted(values.width().into(), "byte", "bytes");
                format!(", {} cut to {len}", counted(*values_cut, "value", "values"))
            }
            None => String::new(),
        };
        let cost = match info.queries_per_item() {
            1 => String::new(),
            queries => format!(". An item costs {queries} queries"),
        };
        format!(
            "Wrote {}: {} in {} ({}, {} rejected{excluded}{cut}){cost}",
            outputs.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", "),
            counted(entries, "entry", "entries"),
            HumanBytes(bytes),
            counted(*duplicates, "duplicate", "duplicates"),
            HumanCount(rejected),
        )
    };
    Ok(terminal::summary(line, args.json)?)
}

fn parse_percent(text: &str) -> Result<u8> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.filter(|percent| *percent <= 100).context("give a whole number from 0 to 100")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_is_too_long_is_pointed_to_shards() {
        let error = anyhow::Error::from(BuildError::TooManyEntries).context("list.txt");
        assert!(explain(error).to_string().ends_with("into more shards (see --shards)"));
    }
}
