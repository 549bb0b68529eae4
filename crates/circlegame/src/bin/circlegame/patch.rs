//! `circlegame patch`

mod kinds;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use circlegame::{PatchBuilder, PatchError, PatchReport, SecretKey};
use circlegame_provider::read_patch_header;
use indicatif::{HumanBytes, HumanCount};
use serde_json::json;

use self::kinds::KindGuard;
use crate::build::expiry::{self, Expires};
use crate::build::lists;
use crate::terminal::{self, counted};
use crate::trust;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The dictionary, or all of its shards. Each keeps its changes so far in FILE.patch
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The key that signed the dictionary
    #[arg(long, value_name = "NAME.key")]
    key: PathBuf,
    /// A list of what to add: a file, a folder, or - for standard input. It can be repeated
    #[arg(long, value_name = "LIST")]
    add: Vec<PathBuf>,
    /// Where the added lists have their values [default: where the dictionary's lists had them]
    #[arg(long, value_name = "count|source|COLUMN")]
    value: Option<String>,
    /// When clients start to refuse it, as for `build` [default: after as long as the last version
    /// had]
    #[arg(long, value_name = "WHEN", value_parser = expiry::parse)]
    expires: Option<Expires>,
    /// The file that has the key of a secret dictionary. It is only read
    #[arg(long, alias = "dictionary-key", value_name = "KEYFILE")]
    secret: Vec<PathBuf>,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    lists: lists::Args,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    patch(args).map_err(|error| match error.downcast_ref() {
        Some(PatchError::NoKey) => anyhow!("{error:#} (give its key file with --secret)"),
        _ => error,
    })
}

fn patch(args: &Args) -> Result<()> {
    let key = SecretKey::open(&args.key)
        .with_context(|| format!("cannot use the key {}", args.key.display()))?;
    let mut builder = PatchBuilder::open(&args.files)?;
    if !args.secret.is_empty() {
        builder = builder.secret(trust::open_keys(&args.secret)?);
    }
    match args.expires {
        Some(Expires::At(moment)) => builder = builder.expires_at(moment),
        Some(Expires::Never) => builder = builder.never_expires(),
        None => {}
    }
    let mut feeds = args.lists.feeds(&args.add)?;
    let (base, values) = (builder.base().clone(), builder.base().values());
    if let Some(name) = &args.value {
        ensure!(values.is_some(), "--value needs a dictionary that was built with values");
        feeds.iter_mut().for_each(|feed| feed.name_value(name));
    }

    let bar = terminal::spinner("Reading");
    let last = read_patch_header(&args.files[0], &base).unwrap_or(base);
    let mut guard = KindGuard::new(builder, last, &feeds);
    let rejected = lists::read_all(&feeds, values.as_ref(), &bar, &mut guard)?;
    bar.finish_and_clear();
    let reports = guard.finish().write(&key)?;
    Ok(terminal::summary(describe(&reports, rejected, args.json), args.json)?)
}

fn describe(reports: &[PatchReport], rejected: u64, is_json: bool) -> String {
    let PatchReport { info, values_cut, .. } = &reports[0];
    let changes = || reports.iter().filter_map(|report| report.info.patch());
    let added: u64 = changes().map(|patch| patch.added).sum();
    let removed: u64 = changes().map(|patch| patch.removed).sum();
    let bytes: u64 = reports.iter().map(|report| report.info.file_len()).sum();
    let (version, expires_at) =
        (info.version(), info.expires_at().map(|moment| moment.to_string()));
    if is_json {
        let counts = json!({
            "version": version, "expires_at": expires_at, "added": added, "removed": removed,
            "rejected": rejected, "values_cut": values_cut, "bytes": bytes,
            "queries_per_item": info.queries_per_item(),
        });
        return counts.to_string();
    }
    let paths: Vec<_> = reports.iter().map(|report| report.path.display().to_string()).collect();
    let cut = match values_cut {
        0 => String::new(),
        count => format!(", {} cut", counted(*count, "value", "values")),
    };
    format!(
        "Wrote {}: {} added and {} removed since the build, in {} ({} rejected{cut}). Version {version} \
         expires {}",
        paths.join(", "),
        HumanCount(added),
        HumanCount(removed),
        HumanBytes(bytes),
        HumanCount(rejected),
        expires_at.map_or("never".into(), |moment| format!("at {moment}")),
    )
}
