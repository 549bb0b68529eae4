//! `circlegame inspect`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use circlegame::{DictionaryInfo, PatchInfo, UnixTime, ValueType, Values};
use circlegame_core::encoding::Encoding;
use circlegame_core::header::FORMAT;
use circlegame_core::matching::Rules;
use serde_json::{Map, Value, json};

use crate::options::{kind_name, open_dictionary};
use crate::terminal::{counted, escaped, escaped_json};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The dictionary
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let dictionary = open_dictionary(&args.file, Default::default())?;
    let (info, base) = (dictionary.info(), dictionary.base());
    let encoding = Encoding::from_header(base.header().fields())?;
    let rules = Rules::from_header(info.header().fields())?;
    let per_query =
        encoding.false_positive_rate(base.entries().saturating_add(rules.extra_digests));
    let fields = [
        ("name", json!(info.name())),
        ("version", json!(info.version())),
        ("built_at", json!(info.built_at().to_string())),
        ("expires_at", json!(info.expires_at().map(|moment| moment.to_string()))),
        ("expired", json!(info.expires_at().is_some_and(|moment| moment <= UnixTime::now()))),
        ("signing_key", json!(base16ct::lower::encode_string(info.signing_key()))),
        ("secret", json!(info.is_secret())),
        ("entries", json!(info.entries())),
        ("kinds", kinds(info)),
        ("exceptions", json!(rules.exceptions)),
        ("purposes", purposes(info)),
        ("values", json!(info.values().as_ref().map(values))),
        ("shard", json!(info.shard().map(|shard| shard.index()))),
        ("shards", json!(info.shard().map_or(1, |shard| shard.count()))),
        ("representation", json!(encoding.representation().name())),
        ("slot_bits", json!(encoding.width().bits())),
        ("fpr_bits", json!(info.fpr_bits())),
        ("false_positive_rate", json!(rules.false_positive_rate(per_query))),
        ("queries_per_item", json!(info.queries_per_item())),
        ("format", json!(FORMAT)),
        ("bytes", json!(base.file_len())),
        ("patch", json!(info.patch().map(|patch| changes(patch, info)))),
    ];

    let mut out = io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{}", escaped_json(&Value::from_iter(fields)))?);
    }
    let is_of_interest = |name: &str| info.shard().is_some() || !name.starts_with("shard");
    for (name, value) in fields.into_iter().filter(|(name, _)| is_of_interest(name)) {
        let text = match name {
            "values" => info.values().as_ref().map_or("none".into(), plain_values),
            "patch" => info.patch().map_or("none".into(), plain_changes),
            _ => plain(&value),
        };
        writeln!(out, "{:<21}{text}", name.replace('_', " "))?;
    }
    Ok(())
}

fn kinds(info: &DictionaryInfo) -> Value {
    Map::from_iter(info.kinds().map(|(label, n)| (kind_name(label).into(), n.into()))).into()
}

fn purposes(info: &DictionaryInfo) -> Value {
    let named = info.purposes().map(|(label, of)| (kind_name(label).into(), of.to_string().into()));
    Map::from_iter(named).into()
}

fn changes(patch: PatchInfo, info: &DictionaryInfo) -> Value {
    let PatchInfo { added, removed, base_version, .. } = patch;
    json!({"added": added, "removed": removed, "base_version": base_version, "bytes": info.file_len()})
}

fn plain_changes(PatchInfo { added, removed, base_version, .. }: PatchInfo) -> String {
    format!("{added} added and {removed} removed since version {base_version}")
}

fn values(values: &Values) -> Value {
    json!({"type": type_name(values), "name": values.name(), "width": values.width()})
}

fn plain_values(values: &Values) -> String {
    let width = counted(values.width().into(), "byte", "bytes");
    format!("{} of {width}, named \"{}\"", type_name(values), escaped(values.name()))
}

fn type_name(values: &Values) -> &'static str {
    match values.value_type() {
        ValueType::Count => "count",
        ValueType::Text => "text",
        _ => "bytes",
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "never".into(),
        Value::Bool(is) => if *is { "yes" } else { "no" }.into(),
        Value::String(text) => text.clone(),
        Value::Object(kinds) if kinds.is_empty() => "not recorded".into(),
        Value::Object(kinds) => {
            let one = |(kind, value): (&String, &Value)| match value {
                Value::String(purpose) => format!("{kind} of {purpose}"),
                count => format!("{count} {kind}"),
            };
            kinds.iter().map(one).collect::<Vec<_>>().join(", ")
        }
        other => match other.as_f64().filter(|_| other.is_f64()) {
            Some(rate) => format!("{rate:.2e}"),
            None => other.to_string(),
        },
    }
}
