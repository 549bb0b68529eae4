//! The program that `cargo xtask audit` runs under Valgrind and under a tracer.
//!
//! `subject KERNEL` replays a script from standard input through the real trusted application.
//! `subject stack KERNEL` does the same, and prints how many bytes of stack that took.
//! `subject fork KERNEL` replays a setup once, and then each of several windows in a fork of it.
//! `subject library KERNEL` runs the ORAM library on secrets of its own.
//! `subject shards` runs the client's merge of shards and of rules, on items that the byte from
//! standard input picks.
//! `subject canary NAME` runs a planted leak on the secret byte from standard input.

mod canaries;
mod fork;
mod kernels;
mod library;
mod memcheck;
mod rules;
mod shards;
mod stack;

use std::hint::black_box;
use std::io::{self, Read, Write};

use circlegame_subject::arena::Arena;
use circlegame_subject::replay::{Calls, Input, Replay};
use circlegame_subject::seeded::SeededTee;
use circlegame_ta::boundary::{Attestation, HEAD_LEN};
use circlegame_ta::{Kernel, Parts, Ta};

#[global_allocator]
static HEAP: Arena = Arena::new();

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Only the audit's interpreter calls it, so the linker must be made to keep it.
    black_box(kernels::run_case as extern "C" fn(_, _, _) -> _);
    let args: Vec<String> = std::env::args().skip(1).collect();
    // One allocation of a fixed size, so that addresses do not depend on how the pipe delivers.
    let mut input = Vec::with_capacity(16 << 20);
    io::stdin().read_to_end(&mut input)?;
    match &args[..] {
        [mode, name] if mode == "canary" => {
            let canary = canaries::named(name).ok_or("no such canary")?;
            circlegame_oblivious::classify(&mut input);
            mark();
            canary(input[0]);
            mark();
        }
        [mode, kernel] if mode == "stack" => {
            let kernel = Kernel::named(kernel).ok_or("that kernel cannot run here")?;
            let script = postcard::from_bytes(&input)?;
            let mut run = || drop(replay(kernel, &script, Calls::clone).unwrap());
            println!("{}", stack::depth_of(&mut run));
        }
        [mode, kernel] if mode == "fork" => {
            let kernel = Kernel::named(kernel).ok_or("that kernel cannot run here")?;
            // Each fork's copy of its window lands at the same addresses.
            let window = |windows: &Vec<Calls>| fork::each(windows).clone();
            let replay = replay(kernel, &postcard::from_bytes(&input)?, window)?;
            io::stdout().write_all(&postcard::to_allocvec(&replay)?)?;
        }
        [mode, kernel] if mode == "library" => {
            library::run(Kernel::named(kernel).ok_or("that kernel cannot run here")?)?;
        }
        [mode] if mode == "shards" => {
            shards::run(input[0])?;
            rules::run(input[0]);
        }
        [kernel] => {
            let kernel = Kernel::named(kernel).ok_or("that kernel cannot run here")?;
            let replay = replay(kernel, &postcard::from_bytes(&input)?, Calls::clone)?;
            io::stdout().write_all(&postcard::to_allocvec(&replay)?)?;
        }
        _ => {
            return Err("usage: subject [stack|fork|library] KERNEL | shards | canary NAME".into());
        }
    }
    Ok(())
}

#[inline(never)]
fn replay<W>(
    kernel: Kernel,
    (budget, setup, window): &Input<W>,
    calls: fn(&W) -> Calls,
) -> Result<Replay, Box<dyn std::error::Error>> {
    let mut ta = Ta::new(SeededTee::new(kernel, *budget))?;
    let first = ta.call(&mut Parts::new(&[&setup[0]]));
    let Attestation { kernel, .. } = postcard::from_bytes(&first[HEAD_LEN..])?;
    for call in &setup[1..] {
        ta.call(&mut Parts::new(&[call]));
    }

    let window = calls(window);

    // Padding is undefined too, and must not count as a secret.
    memcheck::define(HEAP.span());
    let (mut replies, mut at_first) = (Vec::with_capacity(1 << 20), None);
    mark();
    for (number, call) in window.iter().enumerate() {
        replies.extend_from_slice(ta.call(&mut Parts::new(&[call])));
        if number == 0 {
            at_first = memcheck::undefined_bytes(HEAP.span());
        }
    }
    mark();
    let tainted = at_first.zip(memcheck::undefined_bytes(HEAP.span())).map(Into::into);
    Ok(Replay { kernel, replies, tainted })
}

/// A tracer starts and stops at this system call, which nothing else here makes.
fn mark() {
    black_box(std::process::id());
}
