//! `circlegame bench`

use std::hint::black_box;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytemuck::Zeroable;
use circlegame::backend::{Backend, Fault, Kernel};
use circlegame::{
    Assurance, Board, Builder, ChannelKey, Dictionary, Engine, EvidenceType, Identifier, Local,
    PatchBuilder, Policy, Rejection, Representation, SecretKey, Sim, UnixTime, Value, Values,
    Verifier,
};
use circlegame_core::encoding::Encoding;
use circlegame_core::layout::MAX_CHUNK_LEN;
use circlegame_oblivious::Line;
use circlegame_protocol::channel::noise_nonce;
use circlegame_ta::boundary::Placement;
use clap::builder::PossibleValuesParser;
use cpu_time::ThreadTime;
use indicatif::{HumanBytes, HumanCount};
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, UnboundKey};
use serde_json::json;

use crate::options::{self, EngineName};
use crate::{backend, device, made_up};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The entries in a made-up dictionary. The paper has 67108864
    #[arg(long, value_name = "N", default_value_t = 1 << 22)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=4_000_000_000))]
    entries: u64,
    /// Its false-positive rate is at most 2^-N
    #[arg(long, value_name = "N", value_parser = options::fpr_bits())]
    #[arg(default_value_t = Builder::DEFAULT_FPR_BITS)]
    fpr_bits: u8,
    /// The queries in a cycle
    #[arg(long, value_name = "M", default_value_t = 65536)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1 << 20))]
    batch: u64,
    /// How queries are looked up
    #[arg(long, value_enum, default_value_t)]
    engine: EngineName,
    #[command(flatten)]
    device: device::Args,
    /// How the entries are encoded [default: paired, or cuckoo for the paged engine]
    #[arg(long, value_enum)]
    representation: Option<options::Representation>,
    /// Time the same list with values of N bytes too, in turns with it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=i64::from(Values::MAX_WIDTH)))]
    value_bytes: Option<u8>,
    /// Time the same list under a patch of N entries too, in turns with it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=PatchBuilder::MAX_CHANGES as u64))]
    patch_entries: Option<u64>,
    /// The cycles to time. The fastest counts
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=1000))]
    rounds: u64,
    /// For sim: the vector instructions [default: the best that this processor has]
    #[arg(long, value_parser = PossibleValuesParser::new(Kernel::NAMES))]
    kernel: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    backend: backend::Args,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let name = args.kernel.as_deref().unwrap_or(Kernel::best().name());
    let kernel = Kernel::named(name)
        .with_context(|| format!("this processor cannot run the {name} kernel"))?;
    let is_sim = args.backend.name() == backend::Name::Sim;
    ensure!(is_sim || args.kernel.is_none(), "--kernel needs --backend sim; a TEE picks its own");
    let engine = Engine::from(args.engine);
    let backend = args.device.attach(args.backend.open(Sim::new().kernel(kernel))?, engine)?;
    let served = engine.info().ok_or(Fault::UnknownEngine(engine))?.representations;
    let representation: Representation = args.representation.map_or(served[0], Into::into);
    // Before the long build.
    if !served.contains(&representation) {
        return Err(Fault::Mismatch(engine, representation).into());
    }
    let key = SecretKey::generate("bench")?;
    let build = |width: u8| {
        let builder = Builder::new()?.fpr_bits(args.fpr_bits).representation(representation);
        made_up::dictionary(builder, args.entries, width, &key)
    };
    let start = |dictionary: Dictionary| Timed::start(dictionary, &backend, args);
    let dictionary = build(0)?;
    let mut plain = start(dictionary.clone())?;
    let mut valued = args.value_bytes.map(|width| start(build(width)?)).transpose()?;
    let patch = |count| start(made_up::patched(&dictionary, count, &key)?);
    let mut patched = args.patch_entries.map(patch).transpose()?;

    // In turns, so that a slow moment of the machine hits them all.
    let [mut read, mut floor] = [Duration::MAX; 2];
    for round in 0..args.rounds {
        read = read.min(time_read(&dictionary));
        floor = floor.min(time_floor(&dictionary)?);
        for timed in [&mut plain].into_iter().chain(&mut valued).chain(&mut patched) {
            timed.run_cycle(args, round)?;
        }
    }

    let Timed { local, best: cycle, .. } = plain;
    let (name, Placement { memory, is_resident, oram_batch, epoch }) =
        (local.kernel(), local.placement());
    let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
    let [read_ms, floor_ms, cycle_ms] = [read, floor, cycle].map(milliseconds);
    let [values_ms, patch_ms] = [valued, patched].map(|timed| Some(milliseconds(timed?.best)));
    let rate = args.batch as f64 / cycle.as_secs_f64();
    let mut out = io::stdout().lock();
    if args.json {
        let report = json!({
            "kernel": name, "floor_ms": floor_ms, "cycle_ms": cycle_ms, "queries_per_second": rate,
            "resident": is_resident, "read_ms": read_ms, "oram_batch": oram_batch,
            "epoch": epoch, "memory_bytes": memory, "values_cycle_ms": values_ms, "patch_cycle_ms": patch_ms,
        });
        return Ok(writeln!(out, "{report}")?);
    }
    let size = HumanBytes(dictionary.info().file_len());
    let place = if is_resident { ", resident" } else { "" };
    writeln!(out, "dictionary  {} entries in {size}{place}", HumanCount(args.entries))?;
    writeln!(out, "kernel      {name}")?;
    writeln!(out, "memory      {} in the trusted application", HumanBytes(memory))?;
    if let Some(batch) = oram_batch {
        writeln!(out, "oram        for batches of up to {}", HumanCount(batch.into()))?;
    }
    if let Some(queries) = epoch {
        let queries = HumanCount(queries.into());
        writeln!(
            out,
            "epoch       {queries} queries; a cycle's time has its share of the shuffle and the disk"
        )?;
    }
    writeln!(out, "read        {read_ms:.2} ms to read it once")?;
    writeln!(out, "floor       {floor_ms:.2} ms to copy and authenticate it")?;
    let (least, least_ms) = if is_resident { ("read", read_ms) } else { ("floor", floor_ms) };
    let (batch, ratio) = (HumanCount(args.batch), cycle_ms / least_ms);
    writeln!(
        out,
        "cycle       {cycle_ms:.3} ms for {batch} queries, {ratio:.2} times the {least}"
    )?;
    for (label, other_ms) in [("values", values_ms), ("patch", patch_ms)] {
        if let Some(other_ms) = other_ms {
            writeln!(
                out,
                "{label:<12}{other_ms:.3} ms, {:.2} times that cycle",
                other_ms / cycle_ms
            )?;
        }
    }
    Ok(writeln!(out, "rate        {} queries a second", HumanCount(rate as u64))?)
}

/// Takes any evidence of one type, since made-up queries need no protection.
struct Anything(EvidenceType);

impl Verifier for Anything {
    fn evidence_type(&self) -> EvidenceType {
        self.0
    }

    fn verify(&self, _: &[u8], _: &ChannelKey, _: UnixTime) -> Result<Assurance, Rejection> {
        Ok(Assurance::Simulated)
    }
}

/// A dictionary in service, and its fastest cycle so far.
struct Timed {
    dictionary: Dictionary,
    local: Local,
    best: Duration,
}

impl Timed {
    fn start(dictionary: Dictionary, backend: &dyn Backend, args: &Args) -> Result<Self> {
        let evidence = [
            EvidenceType::SIMULATED,
            EvidenceType::TRUSTZONE,
            EvidenceType::SGX,
            EvidenceType::TDX,
        ];
        let verifiers = evidence.map(Anything).into_iter();
        let policy = verifiers.fold(Local::trusting(&dictionary), Policy::verifier).allow_paged();
        let policy =
            device::pin(backend, Board::default()).into_iter().fold(policy, Policy::device);
        let local = Local::start(dictionary.clone(), backend, args.engine.into(), policy)?;
        ensure!(
            args.batch <= local.max_batch() as u64,
            "at most {} queries fit",
            local.max_batch()
        );
        Ok(Self { dictionary, local, best: Duration::MAX })
    }

    /// Times one cycle. An engine with epochs shuffles in some cycles and waits for a disk, so it gets
    /// the mean of a whole epoch's, by the clock.
    fn run_cycle(&mut self, args: &Args, round: u64) -> Result<()> {
        let time = match self.local.placement().epoch {
            None => self.ask(args, round, || ThreadTime::now().as_duration())?,
            Some(epoch) => {
                let (cycles, start) = (u64::from(epoch).div_ceil(args.batch), Instant::now());
                let times = (round * cycles..(round + 1) * cycles)
                    .map(|n| self.ask(args, n, || start.elapsed()));
                times.sum::<Result<Duration>>()? / cycles as u32
            }
        };
        self.best = self.best.min(time);
        Ok(())
    }

    /// Times the server's part of one batch, and checks every answer against a plain look-up.
    fn ask(&mut self, args: &Args, round: u64, clock: impl Fn() -> Duration) -> Result<Duration> {
        // Members and others in turn, and new ones in each round.
        let numbers = (round * args.batch..(round + 1) * args.batch)
            .map(|i| if i % 2 == 0 { i * 7919 % args.entries } else { args.entries + i });
        let queries: Vec<_> = numbers.clone().map(made_up::item).collect();
        let mut marks = Vec::new();
        let answers = self.local.query_watched(&queries, &mut || marks.push(clock()))?;

        let encoding = Encoding::from_header(self.dictionary.base().header().fields())?;
        let found = encoding
            .vartime_contains(self.dictionary.body(), queries.iter().map(Identifier::digest));
        let members = self.dictionary.info().entries();
        for ((number, is_found), (answer, item)) in
            numbers.zip(found).zip(answers.iter().zip(&queries))
        {
            let is_own = |value: Value| {
                value.as_bytes() == made_up::value(item, value.as_bytes().len() as u8)
            };
            let is_right = match number < members {
                true => answer.is_listed() && answer.value().is_none_or(is_own),
                false => answer.is_listed() == is_found,
            };
            ensure!(is_right, "the engine gave a wrong answer");
        }
        Ok(marks[1] - marks[0])
    }
}

/// Times a bare loop that reads the table once.
fn time_read(dictionary: &Dictionary) -> Duration {
    let words: &[u64] = bytemuck::cast_slice(dictionary.body());
    let start = ThreadTime::now();
    black_box(black_box(words).iter().fold(0, |sum, word| sum ^ word));
    start.elapsed()
}

/// Times the least that a streamed cycle does: copying each chunk in, and running AES-GCM over it.
fn time_floor(dictionary: &Dictionary) -> Result<Duration> {
    let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &[0; 16]).ok().context("no AES")?);
    let mut buffer = vec![Line::zeroed(); MAX_CHUNK_LEN / size_of::<Line>()];
    let start = ThreadTime::now();
    for index in 0..dictionary.info().header().fields().layout.chunks() {
        let chunk = dictionary.chunks(index, 1);
        let copy = &mut bytemuck::cast_slice_mut(&mut buffer)[..chunk.len()];
        copy.copy_from_slice(chunk);
        black_box(key.seal_in_place_separate_tag(noise_nonce(index), Aad::empty(), copy).ok());
    }
    Ok(start.elapsed())
}
