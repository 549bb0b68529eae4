//! What matching costs: a list of URLs, against as many hashes.

use std::time::Duration;

use anyhow::{Result, ensure};
use circlegame::{Builder, Dictionary, Identifier, Kind, Local, SecretKey};
use circlegame_benches::{count, whole};
use cpu_time::ThreadTime;

use crate::harness::{Harness, prepare};
use crate::workload::item;

const ENTRIES: u64 = 5_000_000;

/// The items of one timed call are those that fill one cycle.
const QUERIES: usize = 1 << 18;

pub(crate) fn run(harness: &mut Harness) -> Result<()> {
    let entries = if harness.settings.scale == "smoke" { 1 << 12 } else { ENTRIES };
    let mut baseline = None;
    for (name, fpr_bits, item) in
        [("hashes", 30, item as fn(u64) -> Identifier), ("urls", 30, url), ("urls", 20, url)]
    {
        let id = format!("matching/{name}/{fpr_bits}");
        if !harness.wants(&id) {
            continue;
        }
        let mut local = prepare(&format!("Listing {name}"), || {
            let builder = Builder::with_seed([1; 32]).fpr_bits(fpr_bits);
            // Even numbers are members.
            let builder = builder.add_all((0..entries).map(|number| item(2 * number)))?;
            let bytes = builder.into_bytes(&SecretKey::generate("bench")?)?;
            Ok(Local::new(Dictionary::from_bytes(&bytes)?)?)
        })?;
        let (per_item, bytes) =
            (local.dictionary().queries_per_item(), local.dictionary().file_len());
        let items: Vec<_> = (0..entries.min((QUERIES / per_item) as u64)).map(item).collect();
        let mut rate = |part: &str, pick: fn(Duration, Duration) -> Duration| -> Result<f64> {
            let mut one = || ask(&mut local, &items).map(|(host, all)| pick(host, all));
            let time = harness
                .measure(&format!("{id}/{part}"), |times| (0..times).map(|_| one()).sum())?;
            Ok(items.len() as f64 / time.median)
        };
        let (host, client) =
            (rate("host", |host, _| host)?, rate("client", |host, all| all - host)?);
        let against = baseline.map_or(String::new(), |hashes: f64| {
            format!(", which is 1/{:.0} of the hashes' rate", hashes / host)
        });
        baseline = baseline.or((name == "hashes").then_some(host));
        harness.results.notes.push(format!(
            "{} {name} at {fpr_bits} bits take {} bytes, and {per_item} queries an item. The host answers {} a second{against}. A client asks {}.",
            whole(entries),
            whole(bytes),
            count(host),
            count(client),
        ));
    }
    Ok(())
}

/// The host's time, and the time with the client's. Every other item must be listed.
fn ask(local: &mut Local, items: &[Identifier]) -> Result<(Duration, Duration)> {
    let start = ThreadTime::now();
    let mut marks = Vec::new();
    let answers = local.query_watched(items, &mut || marks.push(start.elapsed()))?;
    let all = start.elapsed();
    let listed =
        |first| answers.iter().skip(first).step_by(2).filter(|answer| answer.is_listed()).count();
    ensure!(listed(0) == items.len().div_ceil(2) && listed(1) < 3, "an answer is wrong");
    Ok((marks.chunks(2).map(|pair| pair[1] - pair[0]).sum(), all))
}

/// A fifth have an address as their host, and the others a name of two to eight labels. A fifth end
/// in one of up to twelve folders, a fifth in a query, and the rest in a page.
fn url(number: u64) -> Identifier {
    let bits = (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16;
    // Each further label or folder is half as likely.
    let depth = |shift: u32, most: u32| (bits >> shift).trailing_zeros().min(most) as usize;
    let host = match bits % 5 {
        0 => std::net::Ipv4Addr::from_bits(number as u32 | 10 << 24).to_string(),
        _ => format!("{}site{number}.example", "sub.".repeat(depth(8, 6))),
    };
    let end = ["", "?id=7", "login.php", "login.php", "login.php"][(bits / 5 % 5) as usize];
    let text = format!("https://{host}/{}{end}", "folder/".repeat(depth(24, 12)));
    Identifier::parse(Kind::URL, &text).expect("it is a URL")
}
