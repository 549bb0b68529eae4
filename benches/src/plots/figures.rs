//! What each plot shows. One for which a run has no data has no panels.

use circlegame_benches::{
    Curve, DiskRun, Load, OramCost, Results, Scheme, Sweep, count, duration, paper,
};

use crate::chart::{Axis, COLOURS, INK, Mark, Panel, Series, Stroke};

const BATCH: Axis = Axis { label: "Queries in a batch", is_log: true, format: short };
const RATE: Axis = Axis { label: "Queries a second", is_log: true, format: short };

/// The paper's schemes, in the order of [`paper::SCHEMES`].
const PAPER_MARKS: [Mark; 4] = [Mark::Square, Mark::Ring, Mark::Cross, Mark::Triangle];

/// The headline: each kind of engine on the table that suits it best.
pub(crate) fn throughput(results: &Results) -> Vec<Panel> {
    let peak = |curve: &&Curve| curve.points.iter().map(|point| point.rate()).fold(0.0, f64::max);
    let kinds = [
        ("xorf", "xorf: no privacy"),
        ("auto", "auto"),
        ("routed", "routed carousel"),
        ("rostl", "rostl's Circuit ORAM"),
        ("oram", "our Path ORAM"),
        ("paged", "paged: the paper's carousel"),
    ];
    let series = kinds.into_iter().filter_map(|(engine, label)| {
        let curves = results.batches.iter().filter(|curve| curve.scheme.engine == engine);
        let curves = curves.filter(|c| engine != "paged" || c.scheme.representation == "cuckoo");
        let best = curves.max_by(|a, b| peak(a).total_cmp(&peak(b)))?;
        let points = best.points.iter().map(|point| (point.batch as f64, point.rate())).collect();
        Some(Series { label: label.into(), mark: Mark::Dot, ..line(&best.scheme, points) })
    });
    let theirs = reported(results, |scheme| {
        scheme.batches.iter().map(|(batch, time)| (*batch as f64, *batch as f64 / time)).collect()
    });
    panel(BATCH, RATE, series.collect(), theirs)
}

/// Figures 6 and 7.
pub(crate) fn batch_time(results: &Results) -> Vec<Panel> {
    let mut curves: Vec<_> = results.batches.iter().filter(|c| c.scheme.engine != "xorf").collect();
    curves.sort_by_key(|curve| (!curve.scheme.is_carousel(), curve.scheme.to_string()));
    let series = curves.iter().map(|curve| {
        let points = curve.points.iter().map(|point| (point.batch as f64, point.time.median));
        line(&curve.scheme, points.collect())
    });
    let theirs = reported(results, |scheme| {
        scheme.batches.iter().map(|(batch, time)| (*batch as f64, *time)).collect()
    });
    let time = Axis { label: "Time for the batch", is_log: true, format: duration };
    panel(BATCH, time, series.collect(), theirs)
}

/// Figures 8 and 11, and the occupancy at the same rates.
pub(crate) fn latency(results: &Results) -> Vec<Panel> {
    let against_rate = |y: Axis, of: fn(&Load) -> f64| {
        let sustained = |sweep: &Sweep| {
            let loads = sweep.loads.iter().filter(|load| load.is_sustained);
            line(&sweep.scheme, loads.map(|load| (load.rate, of(load))).collect())
        };
        let mut series: Vec<_> = results.arrivals.iter().map(sustained).collect();
        let values = || series.iter().flat_map(|series| &series.points).map(|point| point.1);
        let (Some(low), Some(high)) = (values().reduce(f64::min), values().reduce(f64::max)) else {
            return Vec::new();
        };
        let wall = |rate: f64, label: &str, colour| Series {
            label: label.into(),
            colour,
            stroke: Stroke::Dashed,
            mark: Mark::None,
            points: vec![(rate, low), (rate, high)],
        };
        series.extend(results.arrivals.iter().filter_map(|sweep| {
            Some(wall(sweep.above()?.rate, "", line(&sweep.scheme, Vec::new()).colour))
        }));
        series.push(Series { points: Vec::new(), ..wall(0.0, "breakdown", INK) });
        // The paper gives only the rates, so its marks get a row of their own below the curves.
        let theirs = reported(results, |scheme| vec![(scheme.breakdown, low / 5.0)]);
        panel(Axis { label: "Arrivals a second", ..RATE }, y, series, theirs)
    };
    let latency = Axis { label: "Mean latency", is_log: true, format: duration };
    let occupancy = Axis { label: "Mean occupancy", is_log: true, format: short };
    let mut panels = against_rate(latency, |load| load.mean_latency);
    panels.extend(against_rate(occupancy, |load| load.mean_occupancy));
    panels
}

/// Figures 9 and 10.
pub(crate) fn occupancy(results: &Results) -> Vec<Panel> {
    let panel = |sweep: &Sweep| {
        let loads = [(sweep.above(), COLOURS[1]), (sweep.below(), COLOURS[0])];
        let series = loads.into_iter().filter_map(|(load, colour)| {
            let Load { rate, occupancy, .. } = load?;
            Some(Series {
                label: format!("{} a second", count(*rate)),
                colour,
                stroke: Stroke::Solid,
                mark: Mark::None,
                points: occupancy.iter().map(|(time, queries)| (*time, *queries as f64)).collect(),
            })
        });
        Panel {
            heading: sweep.scheme.to_string(),
            x: Axis { label: "Seconds", is_log: false, format: count },
            y: Axis { label: "Unanswered", is_log: false, format: short },
            series: series.collect(),
        }
    };
    results.arrivals.iter().map(panel).collect()
}

pub(crate) fn oram(results: &Results) -> Vec<Panel> {
    let against_utilisation = |y: Axis, of: fn(&OramCost) -> f64| {
        let sizes = results.oram.chunk_by(|a, b| a.bucket_blocks == b.bucket_blocks);
        let series = sizes.zip(COLOURS.into_iter().cycle()).map(|(costs, colour)| Series {
            label: format!("buckets of {}", costs[0].bucket_blocks),
            colour,
            stroke: Stroke::Solid,
            mark: Mark::Dot,
            points: costs.iter().map(|cost| (100.0 * cost.utilisation, of(cost))).collect(),
        });
        let x = Axis { label: "Utilisation, in percent", is_log: false, format: count };
        panel(x, y, series.collect(), Vec::new())
    };
    let time = Axis { label: "Time for an access", is_log: false, format: duration };
    let overhead = Axis { label: "Bytes read for a byte", is_log: false, format: short };
    let mut panels = against_utilisation(time, |cost| cost.time.median);
    panels.extend(against_utilisation(overhead, |cost| cost.overhead));
    panels
}

/// The H-ORAM paper's comparison. The flat lines are for schemes that do the same work whatever is asked.
pub(crate) fn disk(results: &Results) -> Vec<Panel> {
    let schemes = results.disk.chunk_by(|a, b| a.scheme == b.scheme);
    let series = schemes.zip(COLOURS).map(|(runs, colour)| {
        let (mark, points) = match runs {
            [DiskRun { repeats: None, rate, .. }] => {
                (Mark::None, vec![(0.0, *rate), (100.0, *rate)])
            }
            _ => (
                Mark::Dot,
                runs.iter().filter_map(|run| Some((run.repeats?.into(), run.rate))).collect(),
            ),
        };
        Series { label: runs[0].scheme.clone(), colour, stroke: Stroke::Solid, mark, points }
    });
    let repeats = Axis { label: "Requests that repeat, in percent", is_log: false, format: count };
    panel(repeats, RATE, series.collect(), Vec::new())
}

fn panel(x: Axis, y: Axis, mut series: Vec<Series>, theirs: Vec<Series>) -> Vec<Panel> {
    if series.is_empty() {
        return Vec::new();
    }
    series.extend(theirs);
    vec![Panel { heading: String::new(), x, y, series }]
}

/// The colour tells the engine, and the mark tells the representation.
fn line(scheme: &Scheme, points: Vec<(f64, f64)>) -> Series {
    let engines = ["routed", "paged", "oram", "rostl", "oram-paper", "auto"];
    let colour = engines.iter().position(|engine| *engine == scheme.engine);
    let colour = colour.map_or(plotters::style::RGBColor(150, 156, 163), |index| COLOURS[index]);
    let mark = match &*scheme.representation {
        "paired" => Mark::Dot,
        "cuckoo" => Mark::Ring,
        "bloom" => Mark::Triangle,
        _ => Mark::Cross,
    };
    Series { label: scheme.to_string(), colour, stroke: Stroke::Solid, mark, points }
}

/// The paper's own points, which belong only beside a run of its size.
fn reported(
    results: &Results,
    points: impl Fn(&paper::Reported) -> Vec<(f64, f64)>,
) -> Vec<Series> {
    let series = paper::SCHEMES.iter().zip(PAPER_MARKS).map(|(scheme, mark)| Series {
        label: format!("Paper: {}", scheme.name),
        colour: INK,
        stroke: Stroke::None,
        mark,
        points: points(scheme),
    });
    series.filter(|_| results.entries == paper::ENTRIES).collect()
}

fn short(number: f64) -> String {
    let units = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (unit, name) = units.into_iter().find(|(unit, _)| number >= *unit).unwrap_or((1.0, ""));
    count(number / unit) + name
}
