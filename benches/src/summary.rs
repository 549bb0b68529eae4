//! A run as Markdown. A cell without a measurement is a dash.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use crate::{Curve, HEADLINE_BATCH, Results, paper};

type Row = Vec<String>;

impl Display for Results {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "# {}\n", self.setting())?;
        writeln!(f, "One thread of {}, with the `{}` kernel.\n", self.processor, self.kernel)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "- {note}"))?;
        self.write_rates(f)?;
        self.write_times(f)?;
        self.write_overtaking(f)?;
        self.write_arrivals(f)?;
        self.write_floors(f)?;
        self.write_sizes(f)?;
        self.write_oram(f)?;
        self.write_disk(f)
    }
}

impl Results {
    /// The dictionary, in words.
    pub fn setting(&self) -> String {
        let entries = self.entries.ilog2();
        format!("2^{entries} entries, false-positive rate 2^-{}", self.fpr_bits)
    }

    fn write_rates(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // A slow scheme stops early, so its row is for the last batch that it ran.
        let rows = self.batches.iter().filter_map(|curve| {
            let point = curve.points.iter().rfind(|point| point.batch <= HEADLINE_BATCH)?;
            let peers = || self.batches.iter().filter_map(|c| Some((c, c.at(point.batch)?.rate())));
            let times = |is_baseline: &dyn Fn(&Curve) -> bool| {
                let best = peers().filter(|(c, _)| is_baseline(c)).map(|(_, rate)| rate);
                cell(best.max_by(f64::total_cmp).map(|rate| count(point.rate() / rate)))
            };
            Some(vec![
                curve.scheme.to_string(),
                whole(point.batch as u64),
                count(point.rate()),
                times(&|c| c.scheme.to_string() == "paged/cuckoo"),
                times(&|c| c.scheme.is_oram()),
                times(&|c| c.scheme.engine == "xorf"),
            ])
        });
        let head = "Scheme|Batch|Queries a second|× paged/cuckoo|× fastest ORAM|× xorf";
        table(f, "Rates, and ratios at the same batch size", head, rows)
    }

    fn write_times(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let points = self.batches.iter().flat_map(|curve| &curve.points);
        let sizes: BTreeSet<_> = points.map(|point| point.batch).collect();
        let rows = self.batches.iter().map(|curve| {
            let times = sizes.iter().map(|size| {
                let time = curve.at(*size)?.time;
                Some(duration(time.median) + if time.samples < 3 { "*" } else { "" })
            });
            [curve.scheme.to_string()].into_iter().chain(times.map(cell)).collect()
        });
        let head: String = sizes.iter().map(|size| format!("|{}", whole(*size as u64))).collect();
        let title = "Time by batch size (a dash was not run; * is from one or two runs)";
        table(f, title, &format!("Scheme{head}"), rows)
    }

    fn write_overtaking(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let orams: Vec<_> = self.batches.iter().filter(|curve| curve.scheme.is_oram()).collect();
        let carousels = self.batches.iter().filter(|curve| curve.scheme.is_carousel());
        let rows = carousels.filter(|_| !orams.is_empty()).map(|carousel| {
            let cells = orams.iter().map(|oram| cell(overtaking(carousel, oram)));
            [carousel.scheme.to_string()].into_iter().chain(cells).collect()
        });
        let head: String = orams.iter().map(|oram| format!("|{}", oram.scheme)).collect();
        let title = "The batch size from which a carousel is faster (≈ is interpolated)";
        table(f, title, &format!("Carousel{head}"), rows)
    }

    fn write_arrivals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let rows = self.arrivals.iter().map(|sweep| {
            let below = sweep.below();
            vec![
                sweep.scheme.to_string(),
                whole(sweep.max_in_flight as u64),
                cell(below.and(sweep.loads.first()).map(|load| duration(load.mean_latency))),
                cell(below.map(|load| count(load.rate))),
                cell(below.map(|load| duration(load.mean_latency))),
                cell(below.map(|load| duration(load.p99_latency))),
                cell(below.map(|load| count(load.mean_occupancy))),
                cell(sweep.above().map(|load| count(load.rate))),
            ]
        });
        let head = "Scheme|Most in flight|Latency at the lowest rate|Sustains|Latency there|99th percentile\
                    |Occupancy|Breaks down at";
        table(f, "Steady arrivals, in queries a second", head, rows)
    }

    fn write_floors(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let rows = self.floors.iter().map(|floor| {
            let theirs = |i: usize| cell(paper::floor(&floor.pattern).map(|t| duration(t[i])));
            vec![floor.pattern.clone(), duration(floor.time.median), theirs(0), theirs(1)]
        });
        table(f, "The floor", "Pattern|Cycle|Paper, TrustZone, 116 MB|Paper, SGX, 116 MB", rows)
    }

    fn write_sizes(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let rows = self.sizes.iter().map(|size| {
            let theirs = paper::bits_an_entry(&size.representation, self.fpr_bits);
            vec![
                size.representation.clone(),
                format!("{:.2}", size.bytes as f64 / f64::from(1 << 20)),
                format!("{:.2}", 8.0 * size.bytes as f64 / self.entries as f64),
                cell(theirs.map(|bits| format!("{bits:.2}"))),
            ]
        });
        table(f, "Sizes", "Representation|MiB|Bits an entry|Paper", rows)
    }

    fn write_disk(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let baseline = self.disk.iter().find(|run| run.scheme == "path-oram");
        let rows = self.disk.iter().map(|run| {
            vec![
                run.scheme.clone(),
                cell(run.repeats.map(|percent| format!("{percent}%"))),
                count(run.rate),
                cell(baseline.map(|baseline| count(run.rate / baseline.rate))),
                count(run.written / 1024.0),
                cell(run.latency.map(|[median, _]| duration(median))),
                cell(run.latency.map(|[_, p99]| duration(p99))),
            ]
        });
        let head = "Scheme|Repeats|Queries a second|× path-oram|KiB written for each|Latency at half that rate|99th percentile";
        table(f, "From the disk, by the clock", head, rows)
    }

    fn write_oram(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let rows = self.oram.iter().map(|cost| {
            vec![
                cost.bucket_blocks.to_string(),
                format!("{:.1}%", 100.0 * cost.utilisation),
                duration(cost.time.median),
                count(cost.overhead),
            ]
        });
        let head = "Blocks in a bucket|Utilisation|Access|Bytes read for a byte";
        table(f, "The ORAM library", head, rows)
    }
}

/// Where the carousel gets ahead for good, among the sizes that both ran.
fn overtaking(carousel: &Curve, oram: &Curve) -> Option<String> {
    let leads: Vec<_> = (carousel.points.iter())
        .filter_map(|ours| Some((ours.batch, (ours.rate() / oram.at(ours.batch)?.rate()).ln())))
        .collect();
    let Some(behind) = leads.iter().rposition(|(_, lead)| *lead < 0.0) else {
        return Some(format!("from {}", whole(leads.first()?.0 as u64)));
    };
    let (low, deficit) = leads[behind];
    let Some(&(high, lead)) = leads.get(behind + 1) else {
        return Some(format!("not by {}", whole(low as u64)));
    };
    // Straight lines, on logarithmic axes.
    let batch = low as f64 * (high as f64 / low as f64).powf(deficit / (deficit - lead));
    Some(format!("≈ {}", whole(significant(batch.ceil(), 2) as u64)))
}

fn table(
    f: &mut Formatter<'_>,
    title: &str,
    head: &str,
    rows: impl Iterator<Item = Row>,
) -> fmt::Result {
    let mut rows: Vec<_> =
        [head.split('|').map(String::from).collect()].into_iter().chain(rows).collect();
    if rows.len() == 1 {
        return Ok(());
    }
    let width = |i: usize| rows.iter().map(|row| row[i].chars().count()).fold(3, usize::max);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let rule = |(i, width): (usize, &usize)| "-".repeat(width - 1) + if i == 0 { "-" } else { ":" };
    rows.insert(1, widths.iter().enumerate().map(rule).collect());
    writeln!(f, "\n## {title}\n")?;
    for row in rows {
        write!(f, "| {:<1$} |", row[0], widths[0])?;
        row.iter().zip(&widths).skip(1).try_for_each(|(cell, w)| write!(f, " {cell:>w$} |"))?;
        writeln!(f)?;
    }
    Ok(())
}

fn cell(text: Option<String>) -> String {
    text.unwrap_or_else(|| "–".into())
}

/// Seconds, to three figures, with a unit.
pub fn duration(seconds: f64) -> String {
    if seconds == 0.0 {
        return "0".into();
    }
    let seconds = significant(seconds, 3);
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (unit, name) = units.into_iter().find(|(unit, _)| seconds >= *unit).unwrap_or((1e-9, "ns"));
    format!("{} {name}", count(seconds / unit))
}

/// A number, to three figures.
pub fn count(number: f64) -> String {
    let number = significant(number, 3);
    if number >= 1000.0 { whole(number as u64) } else { number.to_string() }
}

/// A whole number, with commas.
pub fn whole(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", whole(thousands), number % 1000),
    }
}

fn significant(number: f64, figures: usize) -> f64 {
    format!("{number:.*e}", figures - 1).parse().unwrap_or(number)
}
