//! Criterion, and what it lacks: a filter that can be asked before a long set-up, and a way to time
//! what is too slow for ten samples.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use circlegame_benches::{Results, Timing, duration};
use cpu_time::ThreadTime;
use criterion::{Criterion, SamplingMode};
use regex::Regex;

use crate::settings::Settings;

/// The fewest that criterion takes.
const SAMPLES: usize = 10;

/// Criterion's options that take no value. The argument after any other is not the filter.
const SWITCHES: &str = "--bench --discard-baseline --exact --ignored --include-ignored --list -n \
                        --nocapture --noplot --quick --quiet --show-output --test -v --verbose";

pub(crate) struct Harness {
    pub(crate) settings: Settings,
    pub(crate) results: Results,
    criterion: Criterion,
    filter: Option<Regex>,
    is_listing: bool,
    is_test: bool,
}

impl Harness {
    pub(crate) fn new() -> Result<Self> {
        let args: Vec<_> = std::env::args().collect();
        let has = |flag: &str| args.iter().any(|arg| arg == flag);
        // `cargo test --all-targets` runs this too, unoptimised and without `--bench`.
        let is_test = has("--test") || !has("--bench");
        let settings = Settings::from_env(if is_test { "smoke" } else { "default" })?;
        let Settings { scale, entries, fpr_bits, sampling, .. } = settings;
        let criterion = Criterion::default()
            .output_directory(&Results::folder().join(format!("criterion/{scale}-{fpr_bits}")))
            .sample_size(SAMPLES)
            .nresamples(5000)
            .warm_up_time(sampling / 10)
            .measurement_time(sampling)
            .configure_from_args();

        let takes_value = |arg: &str| {
            arg.starts_with('-') && !arg.contains('=') && !SWITCHES.split(' ').any(|s| s == arg)
        };
        let filter = (args.windows(2))
            .find(|pair| !pair[1].starts_with('-') && !takes_value(&pair[0]))
            .map(|pair| match has("--exact") {
                true => Regex::new(&format!("^{}$", regex::escape(&pair[1]))),
                false => Regex::new(&pair[1]),
            })
            .transpose()?;
        let results = Results { entries, fpr_bits, ..Results::default() };
        Ok(Self { settings, results, criterion, filter, is_listing: has("--list"), is_test })
    }

    /// Whether to run a benchmark. For `--list`, this prints it instead.
    pub(crate) fn wants(&self, id: &str) -> bool {
        let is_match = self.filter.as_ref().is_none_or(|filter| filter.is_match(id));
        if is_match && self.is_listing {
            println!("{id}: benchmark");
        }
        is_match && !self.is_listing
    }

    /// The name to save under, so that no part replaces a whole run. `None` if this is not a run.
    pub(crate) fn file_name(&self) -> Option<String> {
        let Settings { scale, fpr_bits, .. } = self.settings;
        let part = if self.filter.is_some() { "-part" } else { "" };
        (!self.is_listing && !self.is_test).then(|| format!("{scale}-{fpr_bits}{part}"))
    }

    /// Times one run of something. `run` does it so many times, and returns the time that counts.
    pub(crate) fn measure(
        &mut self,
        id: &str,
        mut run: impl FnMut(u64) -> Result<Duration>,
    ) -> Result<Timing> {
        let mut run = |times| run(times).with_context(|| format!("{id} failed"));
        let (start, sampling) = (Instant::now(), self.settings.sampling);
        let mut samples = vec![run(1)?.as_secs_f64()];
        if start.elapsed() * (SAMPLES as u32 + 2) < sampling {
            let (name, rest) = id.split_once('/').context("an id has no group")?;
            let mut failure = None;
            let mut group = self.criterion.benchmark_group(name);
            group.sampling_mode(SamplingMode::Flat).bench_function(rest, |bencher| {
                bencher.iter_custom(|times| {
                    let time = run(times).map_err(|e| failure = Some(e)).unwrap_or_default();
                    samples.push(time.as_secs_f64() / times as f64);
                    time
                });
            });
            failure.map_or(Ok(()), Err)?;
            // The earlier ones warmed it up.
            return Ok(timing(samples.split_off(samples.len().saturating_sub(SAMPLES))));
        }
        while samples.len() < SAMPLES && start.elapsed() < 2 * sampling {
            samples.push(run(1)?.as_secs_f64());
        }
        let timing = timing(samples);
        println!("{id}: {}, the median of {}\n", duration(timing.median), timing.samples);
        Ok(timing)
    }
}

fn timing(mut samples: Vec<f64>) -> Timing {
    samples.sort_by(f64::total_cmp);
    let last = samples.len() - 1;
    let median = f64::midpoint(samples[last / 2], samples[last.div_ceil(2)]);
    Timing { median, least: samples[0], most: samples[last], samples: samples.len() }
}

/// Does something so many times, and returns this thread's CPU time.
pub(crate) fn repeat(times: u64, mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    let start = ThreadTime::now();
    (0..times).try_for_each(|_| work())?;
    Ok(start.elapsed())
}

/// Runs a long set-up, and says how long it took.
pub(crate) fn prepare<T>(what: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    let made = work().with_context(|| format!("{what} failed"))?;
    eprintln!("{what} took {}\n", duration(start.elapsed().as_secs_f64()));
    Ok(made)
}
