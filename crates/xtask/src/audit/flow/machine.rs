//! Memory and registers in which each byte is either known or secret.
//!
//! A secret byte has no value here, so a run holds for every value that it could have.

use std::ops::Range;

/// Room for every register and flag of either processor.
const REGISTERS_LEN: usize = 4096;

/// Numbers are read as whole words, so memory has one more at its end.
const WORD_LEN: usize = 8;

/// A number, or `None` if any byte of it is secret.
pub(super) type Value = Option<u64>;

/// Why a run cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Halt {
    SecretBranch,
    SecretAddress,
    SecretLength,
    /// Its time depends on its operands, and no kernel needs one.
    Division,
    /// The interpreter lacks this instruction or function.
    Unsupported,
    Unmapped,
    Panic,
}

/// Where an instruction sends the program.
#[derive(Clone, Copy)]
pub(super) enum Transfer {
    Next,
    Branch { is_taken: bool, target: u64 },
    Jump(u64),
}

/// A run of bytes in memory or in a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    start: usize,
    pub(super) len: usize,
}

impl Place {
    /// The `len` bytes from `offset` on in the file of registers.
    pub(super) const fn register(offset: usize, len: usize) -> Self {
        assert!(offset + len <= REGISTERS_LEN);
        Self { start: offset, len }
    }

    pub(super) fn part(self, offset: usize, len: usize) -> Self {
        Self { start: self.start + offset, len }
    }

    fn range(self) -> Range<usize> {
        self.start..self.start + self.len
    }
}

/// What is known of a byte. The numbers are bits, to test eight bytes at once.
#[derive(Clone, Copy)]
pub(super) enum State {
    Known = 0,
    Secret = 1,
    /// It is public, but came from an instruction that is not modelled. It reads as secret, except
    /// in a trial, where values need not be right. There it reads as zero.
    Unknown = 2,
    /// Secret whatever is written there.
    AlwaysSecret = 5,
}

/// The registers come first, and memory lies after them.
pub(super) struct Machine {
    values: Vec<u8>,
    states: Vec<u8>,
    flags: [Option<bool>; 4],
    /// No access may reach this address.
    pub(super) limit: u64,
    /// While a trial runs: each byte that was overwritten, with its old value and state.
    journal: Vec<(usize, u8, u8)>,
    trials: usize,
}

/// What [`Machine::roll_back`] returns to.
pub(super) struct Trial {
    journal_len: usize,
    flags: [Option<bool>; 4],
}

impl Machine {
    /// All zeros.
    pub(super) fn new(memory_len: usize) -> Self {
        let len = REGISTERS_LEN + memory_len + WORD_LEN;
        let (values, states) = (vec![0; len], vec![0; len]);
        Self {
            values,
            states,
            flags: [None; 4],
            limit: memory_len as u64,
            journal: Vec::new(),
            trials: 0,
        }
    }

    /// Every access to memory comes through here, so no address can be secret.
    pub(super) fn memory(&self, address: Value, len: usize) -> Result<Place, Halt> {
        let address = address.ok_or(Halt::SecretAddress)? as usize;
        match address.checked_add(len) {
            Some(end)
                if end
                    <= (self.limit as usize).min(self.values.len() - REGISTERS_LEN - WORD_LEN) =>
            {
                Ok(Place { start: REGISTERS_LEN + address, len })
            }
            _ => Err(Halt::Unmapped),
        }
    }

    pub(super) fn is_secret(&self, place: Place) -> bool {
        self.states[place.range()].iter().any(|state| state & State::Secret as u8 != 0)
    }

    pub(super) fn bytes(&self, place: Place) -> Option<&[u8]> {
        let is_readable =
            self.states[place.range()].iter().all(|state| state & self.unreadable() == 0);
        is_readable.then(|| &self.values[place.range()])
    }

    /// Reads up to eight bytes.
    pub(super) fn read(&self, place: Place) -> Value {
        let word = |bytes: &[u8]| {
            let word = bytes[place.start..].first_chunk().expect("a spare word ends the memory");
            truncate(u64::from_le_bytes(*word), place.len)
        };
        let is_readable =
            word(&self.states) & u64::from_le_bytes([self.unreadable(); WORD_LEN]) == 0;
        is_readable.then(|| word(&self.values))
    }

    fn unreadable(&self) -> u8 {
        State::Secret as u8 | if self.trials == 0 { State::Unknown as u8 } else { 0 }
    }

    /// Writes the low bytes of a number, up to eight.
    pub(super) fn write(&mut self, place: Place, value: Value) {
        if self.is_always_secret(place) {
            return;
        }
        self.save(place);
        let (mask, state) =
            (truncate(u64::MAX, place.len), value.map_or(State::Secret, |_| State::Known));
        let set = |bytes: &mut [u8], new: u64| {
            let word =
                bytes[place.start..].first_chunk_mut().expect("a spare word ends the memory");
            *word = (u64::from_le_bytes(*word) & !mask | new & mask).to_le_bytes();
        };
        set(&mut self.values, value.unwrap_or(0));
        set(&mut self.states, u64::from_le_bytes([state as u8; WORD_LEN]));
    }

    pub(super) fn write_bytes(&mut self, place: Place, bytes: &[u8]) {
        self.reset(place, State::Known);
        self.values[place.range()].copy_from_slice(bytes);
    }

    /// Makes each byte zero, in that state.
    pub(super) fn reset(&mut self, place: Place, state: State) {
        if place.len > 0 && !self.is_always_secret(place) {
            self.save(place);
            self.values[place.range()].fill(0);
            self.states[place.range()].fill(state as u8);
        }
    }

    /// Copies as many bytes as both places have, each with its state. Zeros fill the rest of `to`.
    pub(super) fn copy(&mut self, to: Place, from: Place) {
        let len = to.len.min(from.len);
        if self.is_always_secret(from) {
            self.reset(to.part(0, len), State::Secret);
        } else if !self.is_always_secret(to) {
            self.save(to.part(0, len));
            self.values.copy_within(from.part(0, len).range(), to.start);
            self.states.copy_within(from.part(0, len).range(), to.start);
        }
        self.reset(to.part(len, to.len - len), State::Known);
    }

    fn is_always_secret(&self, place: Place) -> bool {
        self.states[place.start] == State::AlwaysSecret as u8
    }

    pub(super) fn flag(&self, flag: Flag) -> Option<bool> {
        self.flags[flag as usize]
    }

    pub(super) fn set_flag(&mut self, flag: Flag, value: Option<bool>) {
        self.flags[flag as usize] = value;
    }

    /// Sets all four from a result of `len` bytes.
    pub(super) fn set_flags(&mut self, outcome: Option<Outcome>, len: usize) {
        self.set_flag(Flag::Sign, outcome.map(|outcome| signed(outcome.value, len) < 0));
        self.set_flag(Flag::Zero, outcome.map(|outcome| truncate(outcome.value, len) == 0));
        self.set_flag(Flag::Carry, outcome.map(|outcome| outcome.carry));
        self.set_flag(Flag::Overflow, outcome.map(|outcome| outcome.overflow));
    }

    pub(super) fn is_in_trial(&self) -> bool {
        self.trials > 0
    }

    /// Starts changes that [`Self::roll_back`] will undo. Trials can nest.
    pub(super) fn begin_trial(&mut self) -> Trial {
        self.trials += 1;
        Trial { journal_len: self.journal.len(), flags: self.flags }
    }

    pub(super) fn roll_back(&mut self, trial: Trial) {
        self.trials -= 1;
        self.flags = trial.flags;
        for (at, value, state) in self.journal.drain(trial.journal_len..).rev() {
            (self.values[at], self.states[at]) = (value, state);
        }
    }

    #[inline]
    fn save(&mut self, place: Place) {
        if self.is_in_trial() {
            self.journal.extend(place.range().map(|at| (at, self.values[at], self.states[at])));
        }
    }
}

/// The low `len` bytes of a number.
pub(super) fn truncate(value: u64, len: usize) -> u64 {
    value & u64::MAX >> (64 - 8 * len)
}

/// The low `len` bytes of a number, as a signed one.
pub(super) fn signed(value: u64, len: usize) -> i64 {
    (value << (64 - 8 * len)).cast_signed() >> (64 - 8 * len)
}

/// Secret if either choice is, since at another size the condition could pick the other.
pub(super) fn choose(condition: Option<bool>, yes: Value, no: Value) -> Value {
    let (yes, no) = yes.zip(no)?;
    Some(if condition? { yes } else { no })
}

/// Rotates a number of `len` bytes.
pub(super) fn rotate_right(value: u64, count: u64, len: usize) -> u64 {
    let (bits, count) = (8 * len as u32, (count % (8 * len as u64)) as u32);
    value >> count | value.unbounded_shl(bits - count)
}

/// The result of integer arithmetic, with its flags.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub(super) value: u64,
    pub(super) carry: bool,
    pub(super) overflow: bool,
}

impl Outcome {
    pub(super) fn plain(value: u64) -> Self {
        Self { value, carry: false, overflow: false }
    }

    /// `a + b + carry`, in `len` bytes.
    pub(super) fn sum(a: u64, b: u64, carry: bool, len: usize) -> Self {
        let wide = u128::from(truncate(a, len)) + u128::from(truncate(b, len)) + u128::from(carry);
        let exact = i128::from(signed(a, len)) + i128::from(signed(b, len)) + i128::from(carry);
        let value = truncate(wide as u64, len);
        Self { value, carry: wide != value.into(), overflow: exact != signed(value, len).into() }
    }
}

/// The flags that both processors have.
#[derive(Clone, Copy)]
pub(super) enum Flag {
    Sign,
    Zero,
    Carry,
    Overflow,
}

/// An instruction set, with one program's instructions decoded.
pub(super) trait Processor: Sync {
    /// The registers of a function's first four arguments.
    fn arguments(&self) -> [Place; 4];

    /// The register of a function's result.
    fn result(&self) -> Place;

    /// Sets the stack up as a call does that is to return to `caller`.
    fn enter(&self, machine: &mut Machine, stack: u64, caller: u64) -> Result<(), Halt>;

    /// Returns from a function that has just been entered, and gives the caller's address.
    fn leave(&self, machine: &mut Machine) -> Result<u64, Halt>;

    /// Runs the program's instruction of that number.
    fn step(&self, machine: &mut Machine, number: usize) -> Result<Transfer, Halt>;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_keeps_each_bytes_secrecy_and_a_trial_leaves_no_trace() {
        let mut machine = Machine::new(16);
        let (register, word) = (Place::register(0, 8), machine.memory(Some(8), 4).unwrap());
        machine.write(word, Some(0x0403_0201));
        machine.write(word.part(3, 1), None);
        machine.copy(register, word);
        let parts = [(0, 3), (0, 4), (4, 4)].map(|(at, len)| machine.read(register.part(at, len)));
        assert_eq!(parts, [Some(0x03_0201), None, Some(0)]);

        let trial = machine.begin_trial();
        machine.write(word, Some(7));
        machine.roll_back(trial);
        assert_eq!([machine.read(word.part(0, 1)), machine.read(word)], [Some(1), None]);
        assert!(machine.memory(None, 1).is_err() && machine.memory(Some(13), 4).is_err());
    }

    #[test]
    fn zeroing_a_block_of_secrets_does_not_make_it_public() {
        let mut machine = Machine::new(16);
        let (register, block) = (Place::register(0, 8), machine.memory(Some(8), 8).unwrap());
        machine.reset(block, State::AlwaysSecret);
        machine.write(block, Some(0));
        machine.write_bytes(block, &[0; 8]);
        machine.copy(block, register);
        machine.copy(register, block);
        assert_eq!(machine.read(register), None);
        machine.write(register, Some(3));
        assert_eq!(machine.read(register), Some(3));
    }
}
