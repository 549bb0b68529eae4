//! The operands of an AArch64 instruction, read from `objdump`'s text.

use super::super::listing::hex;
use super::machine::Place;

const VECTORS: usize = 32 * 8;
pub(super) const VECTOR_LEN: usize = 16;

pub(super) const LINK: Place = Place::register(30 * 8, 8);
pub(super) const STACK: Place = Place::register(31 * 8, 8);

#[derive(Clone)]
pub(super) enum Operand {
    /// `x0`, `w0` or `sp`.
    General(Place),
    /// `xzr` or `wzr`, with its length.
    Zero(usize),
    /// `q0`, `s0` or `v0.4s`. A write clears the rest of the register.
    Vector {
        place: Place,
        lane_len: usize,
    },
    /// `v0.s[1]`.
    Lane(Place),
    Immediate(u64),
    /// A shift or an extension of the operand before it, such as `lsl #3`.
    Modifier(String, u32),
    /// The base, any offset and its modifier, and whether the sum is written back to the base.
    Memory(Vec<Operand>, bool),
    /// A condition, an address in hexadecimal, or something that the interpreter lacks.
    Word(String),
}

pub(super) fn parse(operands: &str) -> Vec<Operand> {
    let operands = operands.split("//").next().unwrap_or_default();
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(matches!(c, '[' | '{')) - i32::from(matches!(c, ']' | '}'));
        c == ',' && depth == 0
    };
    let texts = operands.split(is_separator).map(str::trim).filter(|text| !text.is_empty());
    texts.map(|text| operand(text).unwrap_or_else(|| Operand::Word(text.into()))).collect()
}

pub(super) fn general(number: usize, len: usize) -> Place {
    Place::register(number * 8, len)
}

fn operand(text: &str) -> Option<Operand> {
    if let Some((inside, after)) = text.strip_prefix('[').and_then(|text| text.split_once(']')) {
        return Some(Operand::Memory(parse(inside), after == "!"));
    }
    if let Some(number) = text.strip_prefix('#') {
        return immediate(number).map(Operand::Immediate);
    }
    let (name, amount) = text.split_once(" #").unwrap_or((text, "0"));
    if matches!(name, "lsl" | "lsr" | "asr" | "uxtb" | "uxth" | "uxtw" | "sxtw") {
        return Some(Operand::Modifier(name.into(), amount.parse().ok()?));
    }
    // A list of one register is that register.
    register(&text.replace(['{', '}'], ""))
}

fn immediate(text: &str) -> Option<u64> {
    match text.strip_prefix('-') {
        Some(magnitude) => immediate(magnitude).map(u64::wrapping_neg),
        None if text.starts_with("0x") => hex(text),
        None => text.parse().ok(),
    }
}

fn register(text: &str) -> Option<Operand> {
    let vector = |number: &str, offset, len| {
        let number = number.parse::<usize>().ok().filter(|number| *number < 32)?;
        Some(Place::register(VECTORS + number * VECTOR_LEN + offset, len))
    };
    let len_of = |letter: &str| Some(1 << "bhsdq".find(letter)?);
    Some(match text.split_at_checked(1)? {
        ("s", "p") => Operand::General(STACK),
        ("x", "zr") => Operand::Zero(8),
        ("w", "zr") => Operand::Zero(4),
        ("x", number) => Operand::General(general(number.parse().ok()?, 8)),
        ("w", number) => Operand::General(general(number.parse().ok()?, 4)),
        ("v", rest) => {
            let (number, arrangement) = rest.split_once('.')?;
            if let Some((letter, lane)) =
                arrangement.strip_suffix(']').and_then(|a| a.split_once('['))
            {
                let len = len_of(letter)?;
                return vector(number, lane.parse::<usize>().ok()? * len, len).map(Operand::Lane);
            }
            let (lanes, letter) = arrangement.split_at(arrangement.len() - 1);
            let lane_len = len_of(letter)?;
            Operand::Vector {
                place: vector(number, 0, lanes.parse::<usize>().ok()? * lane_len)?,
                lane_len,
            }
        }
        (letter, number) => {
            let lane_len = len_of(letter)?;
            Operand::Vector { place: vector(number, 0, lane_len)?, lane_len }
        }
    })
}
