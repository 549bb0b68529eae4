//! The AArch64 instructions that compute public numbers: addresses, lengths and loop counts.
//!
//! Of any other instruction on vectors, it works out only whether the result is secret. Any other
//! on general registers or on memory is unsupported.

use super::super::listing::hex;
use super::arm_syntax::{self, LINK, Operand, STACK, VECTOR_LEN, general};
use super::machine::{
    Flag, Halt, Machine, Outcome, Place, Processor, State, Transfer, Value, choose, rotate_right,
    signed, truncate,
};
use super::program::Program;

pub(super) struct Arm(Vec<Instruction>);

struct Instruction {
    address: u64,
    mnemonic: String,
    operands: Vec<Operand>,
    /// Its last operand, read as an address.
    label: Option<u64>,
}

impl Arm {
    pub(super) fn new(program: &Program) -> Self {
        let decoded = program.instructions().map(|instruction| Instruction {
            address: instruction.address,
            mnemonic: instruction.mnemonic.clone(),
            operands: arm_syntax::parse(&instruction.operands),
            label: instruction.operands.rsplit(' ').next().and_then(hex),
        });
        Self(decoded.collect())
    }
}

impl Processor for Arm {
    fn arguments(&self) -> [Place; 4] {
        [0, 1, 2, 3].map(|number| general(number, 8))
    }

    fn result(&self) -> Place {
        general(0, 8)
    }

    fn enter(&self, machine: &mut Machine, stack: u64, caller: u64) -> Result<(), Halt> {
        machine.write(STACK, Some(stack));
        machine.write(LINK, Some(caller));
        Ok(())
    }

    fn leave(&self, machine: &mut Machine) -> Result<u64, Halt> {
        machine.read(LINK).ok_or(Halt::SecretBranch)
    }

    fn step(&self, machine: &mut Machine, number: usize) -> Result<Transfer, Halt> {
        let Instruction { address, mnemonic, operands, label } = &self.0[number];
        let (mut step, label) = (Step { machine, operands }, label.ok_or(Halt::Unsupported));
        let branch = |is_taken: Option<bool>| {
            Ok(Transfer::Branch { is_taken: is_taken.ok_or(Halt::SecretBranch)?, target: label? })
        };
        match mnemonic.as_str() {
            "ret" => self.leave(machine).map(Transfer::Jump),
            "b" | "bl" | "br" | "blr" => {
                let is_indirect = mnemonic.ends_with('r');
                let target =
                    if is_indirect { step.read(0)?.ok_or(Halt::SecretBranch) } else { label };
                if mnemonic.starts_with("bl") {
                    machine.write(LINK, Some(address + 4));
                }
                target.map(Transfer::Jump)
            }
            "cbz" | "cbnz" => {
                branch(step.read(0)?.map(|value| (value == 0) == (mnemonic == "cbz")))
            }
            "tbz" | "tbnz" => {
                let bit = step.read(1)?.unwrap_or(0) as usize;
                let byte = step.machine.read(step.place(0)?.part(bit / 8, 1));
                branch(byte.map(|byte| (byte >> (bit % 8) & 1 == 0) == (mnemonic == "tbz")))
            }
            "adr" | "adrp" => step.write(Some(label?)).map(|()| Transfer::Next),
            other => match other.strip_prefix("b.") {
                Some(condition) => branch(step.condition(condition)?),
                None => step.compute(other).map(|()| Transfer::Next),
            },
        }
    }
}

struct Step<'a> {
    machine: &'a mut Machine,
    operands: &'a [Operand],
}

impl Step<'_> {
    fn compute(&mut self, mnemonic: &str) -> Result<(), Halt> {
        use Operand::{Immediate, Lane, Memory, Vector};
        if let Some(at) = self.operands.iter().position(|operand| matches!(operand, Memory(..))) {
            return self.access(mnemonic, at);
        }
        match (mnemonic, self.operands) {
            ("nop" | "bti", _) => Ok(()),
            ("mov" | "fmov", [_, from]) if place_of(from).is_ok() => self.copy(0, self.place(1)?),
            ("mov" | "fmov", [_, Immediate(_) | Operand::Zero(_)]) => self.write(self.read(1)?),
            ("movi" | "dup", [Vector { .. }, ..]) => self.splat(self.read(1)?),
            ("fcmp" | "fcmpe" | "fccmp" | "fccmpe", _) => Err(Halt::Unsupported),
            (_, [Vector { .. } | Lane(_), ..] | [_, Vector { .. } | Lane(_), ..]) => {
                self.approximate()
            }
            ("ccmp" | "ccmn", _) => self.conditional_compare(mnemonic),
            (_, [.., Operand::Word(condition)]) => {
                self.select(mnemonic, self.condition(condition)?)
            }
            _ => self.arithmetic(mnemonic),
        }
    }

    /// Some instructions also read their first operand, so it counts as a source of all.
    fn approximate(&mut self) -> Result<(), Halt> {
        let is_public = self.operands.iter().all(|operand| match operand {
            Operand::Immediate(_) | Operand::Modifier(..) | Operand::Zero(_) => true,
            _ => place_of(operand).is_ok_and(|place| !self.machine.is_secret(place)),
        });
        self.machine.reset(self.place(0)?, if is_public { State::Unknown } else { State::Secret });
        self.clear_upper(0);
        Ok(())
    }

    /// A load or a store, of the operands before the one at `at`.
    fn access(&mut self, mnemonic: &str, at: usize) -> Result<(), Halt> {
        let Operand::Memory(parts, writes_back) = &self.operands[at] else {
            return Err(Halt::Unsupported);
        };
        let inside = Step { machine: self.machine, operands: parts };
        let offset = if parts.len() > 1 { inside.read(1)? } else { Some(0) };
        let (base, address) = (inside.place(0)?, sum(inside.read(0)?, offset));
        let len = match (mnemonic, &self.operands[0]) {
            ("prfm", _) => return address.map(drop).ok_or(Halt::SecretAddress),
            ("ldrb" | "ldurb" | "strb" | "sturb", _) => 1,
            ("ldrh" | "ldurh" | "strh" | "sturh", _) => 2,
            ("ld1r", Operand::Vector { lane_len, .. }) => *lane_len,
            ("ldr" | "ldur" | "ldp" | "ld1" | "str" | "stur" | "stp" | "st1", _) => self.len(0)?,
            _ => return Err(Halt::Unsupported),
        };
        let memory = self.machine.memory(address, at * len)?;
        for operand in 0..at {
            let place = memory.part(operand * len, len);
            match &self.operands[operand] {
                _ if mnemonic == "ld1r" => self.splat(self.machine.read(place))?,
                _ if mnemonic.starts_with("ld") => self.copy(operand, place)?,
                Operand::Zero(_) => self.machine.reset(place, State::Known),
                register => self.machine.copy(place, place_of(register)?),
            }
        }
        if self.operands.len() > at + 1 {
            self.machine.write(base, sum(address, self.read(at + 1)?));
        } else if *writes_back {
            self.machine.write(base, address);
        }
        Ok(())
    }

    fn arithmetic(&mut self, mnemonic: &str) -> Result<(), Halt> {
        let (len, is_test) = (self.len(0)?, matches!(mnemonic, "cmp" | "cmn" | "tst"));
        // These keep some bits of their first operand.
        let reads_first = is_test || matches!(mnemonic, "movk" | "bfi" | "bfxil");
        let mut sources = Some([0; 4]);
        let operands = (usize::from(!reads_first)..self.operands.len())
            .filter(|&at| !matches!(self.operands[at], Operand::Modifier(..)));
        for (number, at) in operands.enumerate() {
            sources = sources.zip(self.read(at)?).map(|(mut sources, value)| {
                sources[number] = value;
                sources
            });
        }
        let needs_carry = matches!(mnemonic, "adc" | "adcs" | "sbc" | "sbcs" | "ngc");
        let carry = if needs_carry { self.machine.flag(Flag::Carry) } else { Some(false) };
        let is_known = sources.is_some() && carry.is_some();
        let ([a, b, c, d], carry) = (sources.unwrap_or_default(), carry.unwrap_or_default());

        let (bits, plain) = (8 * len as u64, Outcome::plain);
        let ones = |count: u64| u64::MAX.unbounded_shr(64 - count as u32);
        let outcome = match mnemonic {
            "add" | "adds" | "cmn" | "adc" | "adcs" => Outcome::sum(a, b, carry, len),
            "sub" | "subs" | "cmp" => Outcome::sum(a, !b, true, len),
            "sbc" | "sbcs" => Outcome::sum(a, !b, carry, len),
            "neg" | "negs" => Outcome::sum(0, !a, true, len),
            "ngc" => Outcome::sum(0, !a, carry, len),
            "and" | "ands" | "tst" => plain(a & b),
            "bic" | "bics" => plain(a & !b),
            "orr" => plain(a | b),
            "orn" => plain(a | !b),
            "eor" => plain(a ^ b),
            "mvn" => plain(!a),
            "lsl" => plain(a << (b % bits)),
            "lsr" => plain(a >> (b % bits)),
            "asr" => plain((signed(a, len) >> (b % bits)) as u64),
            "ror" => plain(rotate_right(a, b, len)),
            "mul" | "madd" | "umull" | "umaddl" => plain(c.wrapping_add(a.wrapping_mul(b))),
            "msub" | "mneg" => plain(c.wrapping_sub(a.wrapping_mul(b))),
            "umulh" => plain(a.carrying_mul(b, 0).1),
            "clz" => plain(u64::from(a.leading_zeros()) + bits - 64),
            "rbit" => plain(a.reverse_bits() >> (64 - bits)),
            "ubfx" => plain(a >> b & ones(c)),
            "sbfx" => {
                plain(((a >> b).unbounded_shl(64 - c as u32) as i64).unbounded_shr(64 - c as u32)
                    as u64)
            }
            "ubfiz" => plain((a & ones(c)) << b),
            "bfi" => plain(a & !(ones(d) << c) | (b & ones(d)) << c),
            "bfxil" => plain(a & !ones(d) | b >> c & ones(d)),
            "movk" => match self.operands.last() {
                Some(Operand::Modifier(_, shift)) => plain(a & !(0xffff << shift) | b),
                _ => plain(a & !0xffff | b),
            },
            "udiv" | "sdiv" => return Err(Halt::Division),
            _ => return Err(Halt::Unsupported),
        };
        let outcome = is_known.then_some(outcome);
        if is_test || mnemonic.ends_with('s') {
            self.machine.set_flags(outcome, len);
        }
        if is_test { Ok(()) } else { self.write(outcome.map(|outcome| outcome.value)) }
    }

    fn select(&mut self, mnemonic: &str, condition: Option<bool>) -> Result<(), Halt> {
        let (yes, no) = match mnemonic {
            "cset" => (Some(1), Some(0)),
            "csetm" => (Some(u64::MAX), Some(0)),
            "cinc" => (sum(self.read(1)?, Some(1)), self.read(1)?),
            "csel" => (self.read(1)?, self.read(2)?),
            "csinc" => (self.read(1)?, sum(self.read(2)?, Some(1))),
            "csinv" => (self.read(1)?, self.read(2)?.map(|value| !value)),
            _ => return Err(Halt::Unsupported),
        };
        self.write(choose(condition, yes, no))
    }

    fn conditional_compare(&mut self, mnemonic: &str) -> Result<(), Halt> {
        let [_, _, Operand::Immediate(otherwise), Operand::Word(condition)] = self.operands else {
            return Err(Halt::Unsupported);
        };
        // As in `choose`: at another size the condition could hold, and compare the secret.
        let holds = self.read(0)?.and(self.read(1)?).and(self.condition(condition)?);
        if holds == Some(true) {
            let mut compare = Step { machine: self.machine, operands: &self.operands[..2] };
            return compare.arithmetic(&mnemonic[1..]);
        }
        for (bit, flag) in [(8, Flag::Sign), (4, Flag::Zero), (2, Flag::Carry), (1, Flag::Overflow)]
        {
            self.machine.set_flag(flag, holds.map(|_| otherwise & bit != 0));
        }
        Ok(())
    }

    fn condition(&self, name: &str) -> Result<Option<bool>, Halt> {
        let [sign, zero, carry, overflow] = [Flag::Sign, Flag::Zero, Flag::Carry, Flag::Overflow]
            .map(|flag| self.machine.flag(flag));
        let is_at_least = sign.zip(overflow).map(|(sign, overflow)| sign == overflow);
        let and_nonzero = |flag: Option<bool>| flag.zip(zero).map(|(flag, zero)| flag && !zero);
        let holds = match name {
            "eq" | "ne" => zero,
            "cs" | "cc" => carry,
            "mi" | "pl" => sign,
            "vs" | "vc" => overflow,
            "hi" | "ls" => and_nonzero(carry),
            "ge" | "lt" => is_at_least,
            "gt" | "le" => and_nonzero(is_at_least),
            _ => return Err(Halt::Unsupported),
        };
        let is_negated = matches!(name, "ne" | "cc" | "pl" | "vc" | "ls" | "lt" | "le");
        Ok(holds.map(|holds| holds != is_negated))
    }

    /// An operand's value, after the modifier that follows it.
    fn read(&self, at: usize) -> Result<Value, Halt> {
        let value = match self.operands.get(at).ok_or(Halt::Unsupported)? {
            Operand::Zero(_) => Some(0),
            Operand::Immediate(value) => Some(*value),
            operand => self.machine.read(place_of(operand)?),
        };
        let Some(Operand::Modifier(kind, amount)) = self.operands.get(at + 1) else {
            return Ok(value);
        };
        let len = self.len(at).unwrap_or(8);
        Ok(value.map(|value| match kind.as_str() {
            "lsr" => value >> amount,
            "asr" => (signed(value, len) >> amount) as u64,
            "sxtw" => (signed(value, 4) << amount) as u64,
            "uxtb" => truncate(value, 1) << amount,
            "uxth" => truncate(value, 2) << amount,
            _ => value << amount,
        }))
    }

    fn write(&mut self, value: Value) -> Result<(), Halt> {
        if !matches!(self.operands[0], Operand::Zero(_)) {
            self.machine.write(self.place(0)?, value);
            self.clear_upper(0);
        }
        Ok(())
    }

    fn splat(&mut self, value: Value) -> Result<(), Halt> {
        let Operand::Vector { place, lane_len } = self.operands[0] else {
            return Err(Halt::Unsupported);
        };
        for offset in (0..place.len).step_by(lane_len) {
            self.machine.write(place.part(offset, lane_len), value);
        }
        self.clear_upper(0);
        Ok(())
    }

    fn copy(&mut self, at: usize, from: Place) -> Result<(), Halt> {
        if !matches!(self.operands[at], Operand::Zero(_)) {
            self.machine.copy(self.place(at)?, from);
            self.clear_upper(at);
        }
        Ok(())
    }

    fn clear_upper(&mut self, at: usize) {
        let (place, whole) = match self.operands[at] {
            Operand::General(place) => (place, 8),
            Operand::Vector { place, .. } => (place, VECTOR_LEN),
            _ => return,
        };
        self.machine.reset(place.part(place.len, whole - place.len), State::Known);
    }

    fn place(&self, at: usize) -> Result<Place, Halt> {
        place_of(self.operands.get(at).ok_or(Halt::Unsupported)?)
    }

    fn len(&self, at: usize) -> Result<usize, Halt> {
        match self.operands.get(at) {
            Some(Operand::Zero(len)) => Ok(*len),
            _ => self.place(at).map(|place| place.len),
        }
    }
}

fn place_of(operand: &Operand) -> Result<Place, Halt> {
    match operand {
        Operand::General(place) | Operand::Vector { place, .. } | Operand::Lane(place) => {
            Ok(*place)
        }
        _ => Err(Halt::Unsupported),
    }
}

fn sum(a: Value, b: Value) -> Value {
    Some(a?.wrapping_add(b?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs code in which `x0` is 1 and `x1` is `second`, and returns whether its last compare was equal.
    fn compare(code: &[&str], second: Value) -> Option<bool> {
        let mut machine = Machine::new(0);
        machine.write(general(0, 8), Some(1));
        machine.write(general(1, 8), second);
        for line in code {
            let (mnemonic, operands) = line.split_once(' ').unwrap();
            let operands = arm_syntax::parse(operands);
            Step { machine: &mut machine, operands: &operands }.compute(mnemonic).unwrap();
        }
        machine.flag(Flag::Zero)
    }

    #[test]
    fn a_public_condition_that_fails_does_not_hide_a_secret() {
        let fused = ["cmp x0, #0x1000", "ccmp x1, #0x0, #0x0, cs"];
        let chosen = ["cmp x0, #0x1000", "csel x2, x1, x0, cs", "cmp x2, #0x0"];
        for code in [&fused[..], &chosen] {
            assert_eq!([compare(code, Some(0)), compare(code, None)], [Some(false), None]);
        }
    }
}
