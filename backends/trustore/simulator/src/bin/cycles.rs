//! `cargo xtask trustore bench`: the simulated device's cycles, beside Path ORAM on this processor.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context, Result};
use circlegame_oram::{Config, Oram};
use circlegame_simulator::{CAPACITY, Conditions, Port, Simulator};
use circlegame_trustore::{Access, Client, Operation, Span, host};

/// The paper's clock. No board has shown that this design reaches it.
const MEGAHERTZ: f64 = 150.0;

/// What is read, the span of each access, and their number.
const READS: [(&str, Span, usize); 8] = [
    ("Array, 32 bytes", Span::Element(32), 1),
    ("Array, 64 bytes", Span::Element(64), 1),
    ("Array, 512 bytes", Span::Element(512), 1),
    ("Array, 2 × 32 bytes", Span::Element(32), 2),
    ("Array, 64 × 32 bytes", Span::Element(32), 64),
    ("File, 64 bytes", Span::Bytes(64), 1),
    ("File, 512 bytes", Span::Bytes(512), 1),
    ("File, 4,096 bytes", Span::Bytes(4096), 1),
];

fn main() -> Result<()> {
    let mut simulator = Simulator::start()?;
    let key = host::identify(&mut simulator)?;
    let mut client = Client::connect(simulator, &key, &[1; _])?;
    println!("A handshake takes {} cycles.", last_cycles(&mut client)?);
    let object = client.alloc(CAPACITY)?;
    println!("An allocation takes {} cycles.\n", last_cycles(&mut client)?);

    println!("| Read | MMIO | DMA | Without the timer | µs at 150 MHz | Path ORAM, µs | Ratio |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
    for (name, span, count) in READS {
        let mut cycles = |port: Port, is_without_timer: bool| {
            client.transport_mut().conditions =
                Conditions { port: Some(port), is_without_timer, ..Conditions::default() };
            let accesses = vec![Access { operation: Operation::Read, object, position: 1 }; count];
            client.access(span, &accesses, &mut vec![0; count * span.width()])?;
            last_cycles(&mut client)
        };
        let (mmio, dma) = (cycles(Port::Mmio, false)?, cycles(Port::Dma, false)?);
        let ready = cycles(Port::Dma, true)?;
        // A read at any offset of a file spans two of the ORAM's blocks.
        let blocks = if let Span::Bytes(_) = span { 2 } else { count };
        let (ours, oram) = (f64::from(dma) / MEGAHERTZ, oram_micros(span.width())? * blocks as f64);
        println!(
            "| {name} | {mmio} | {dma} | {ready} | {ours:.0} | {oram:.0} | {:.2} |",
            oram / ours
        );
    }
    Ok(())
}

fn last_cycles(client: &mut Client<Simulator>) -> Result<u32> {
    Ok(client.transport_mut().traces.last().context("no packet was sent")?.cycles())
}

/// One read from a full ORAM of the device's capacity, with the library's defaults: the best of five rounds.
fn oram_micros(block_len: usize) -> Result<f64> {
    const ROUND: u32 = 2000;
    let config = Config::new(CAPACITY / block_len as u32, block_len);
    let mut oram = Oram::new(&config, &[1; 32], vec![0; config.storage_len()? as usize])?;
    let mut block = vec![1; block_len];
    (0..config.blocks).try_for_each(|number| oram.write(number, &block))?;
    let mut best = f64::INFINITY;
    for _ in 0..5 {
        let start = Instant::now();
        (0..ROUND).try_for_each(|n| oram.read(n * 7919 % config.blocks, black_box(&mut block)))?;
        best = best.min(start.elapsed().as_secs_f64() * 1e6 / f64::from(ROUND));
    }
    Ok(best)
}
