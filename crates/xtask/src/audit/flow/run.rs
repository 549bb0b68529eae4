//! Runs one function of a program in the interpreter, and records the ways that it took.
//!
//! No set of inputs takes every way out of every branch. So a run can also *force* the ways that
//! none took: it follows one for a while as if the condition had been the opposite, and then undoes
//! all that it did there.

use circlegame_oblivious::Line;

use super::machine::{Halt, Machine, Processor, State, Transfer, Value};
use super::program::{Builtin, Entry, Program};

const HEAP_LEN: u64 = 64 << 20;
const STACK_LEN: u64 = 1 << 20;

/// Lies after each allocation. A forced loop can run past its buffer's end.
const GAP: u64 = 64 << 10;

/// A forced way is left after this many instructions that had all run before.
const FORCED_STEPS: usize = 2000;

/// The function returns to here.
const CALLER: u64 = 1 << 50;

/// For each instruction, what has been seen of it.
#[derive(Clone)]
pub(super) struct Seen(Vec<u8>);

impl Seen {
    const RAN: u8 = 1;
    const TAKEN: u8 = 2;
    const NOT_TAKEN: u8 = 4;

    pub(super) fn nothing(program: &Program) -> Self {
        Self(vec![0; program.instructions().len()])
    }

    pub(super) fn has_run(&self, number: usize) -> bool {
        self.0[number] != 0
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(mine, theirs)| *mine |= theirs);
    }

    /// Returns whether that is news.
    fn note(&mut self, number: usize, event: u8) -> bool {
        let is_new = self.0[number] & event == 0;
        self.0[number] |= event;
        is_new
    }

    /// Returns whether that way out of a branch is news. What forced code saw does not count for a
    /// real run, whose values make more sense.
    fn note_way(&mut self, number: usize, is_taken: bool, was_forced: bool) -> bool {
        let way = if is_taken { Self::TAKEN } else { Self::NOT_TAKEN };
        match was_forced {
            true => self.0[number] & way == 0 && self.note(number, way << 2),
            false => self.note(number, way),
        }
    }
}

/// The instruction at which a run stopped, and why.
#[derive(Clone, Copy, Debug)]
pub(super) struct Finding {
    pub(super) instruction: usize,
    pub(super) halt: Halt,
    pub(super) was_forced: bool,
}

pub(super) struct Run<'a> {
    program: &'a Program<'a>,
    processor: &'a dyn Processor,
    seen: &'a mut Seen,
    /// For each instruction, whether to force the unseen way out of it. Empty for none.
    forcible: &'a [bool],
    machine: Machine,
    pub(super) steps: u64,
}

impl<'a> Run<'a> {
    pub(super) fn new(
        program: &'a Program,
        processor: &'a dyn Processor,
        seen: &'a mut Seen,
        forcible: &'a [bool],
    ) -> Self {
        let mut machine = Machine::new((program.end + STACK_LEN + HEAP_LEN) as usize);
        let image = machine.memory(Some(0), program.image.len()).expect("it ends before its zeros");
        machine.write_bytes(image, &program.image);
        machine.limit = program.end + STACK_LEN;
        Self { program, processor, seen, forcible, machine, steps: 0 }
    }

    /// Returns the address of `len` secret bytes.
    pub(super) fn secrets(&mut self, len: usize) -> Value {
        self.allocate(Some(len as u64), Some(align_of::<Line>() as u64)).ok()
    }

    /// Calls the function that starts with that instruction, and returns its result's low byte.
    pub(super) fn call(&mut self, function: usize, arguments: &[Value]) -> Result<Value, Finding> {
        for (register, argument) in self.processor.arguments().into_iter().zip(arguments) {
            self.machine.write(register, *argument);
        }
        let stack = (self.program.end + STACK_LEN) & !15;
        self.processor.enter(&mut self.machine, stack, CALLER).expect("the stack is in memory");
        self.follow(function)?;
        Ok(self.machine.read(self.processor.result().part(0, 1)))
    }

    fn follow(&mut self, mut number: usize) -> Result<(), Finding> {
        let was_forced = self.machine.is_in_trial();
        let mut stale_steps = 0;
        while !was_forced || stale_steps < FORCED_STEPS {
            stale_steps = if self.seen.note(number, Seen::RAN) { 0 } else { stale_steps + 1 };
            self.steps += 1;
            let found = |halt| Finding { instruction: number, halt, was_forced };
            let mut transfer = self.processor.step(&mut self.machine, number).map_err(found)?;
            if let Transfer::Branch { is_taken, target } = transfer {
                let way = |is_taken| if is_taken { Transfer::Jump(target) } else { Transfer::Next };
                self.seen.note_way(number, is_taken, was_forced);
                if self.forcible.get(number) == Some(&true)
                    && self.seen.note_way(number, !is_taken, was_forced)
                {
                    self.force(number, way(!is_taken))?;
                }
                transfer = way(is_taken);
            }
            match self.resolve(number, transfer).map_err(found)? {
                Some(next) => number = next,
                None => break,
            }
        }
        Ok(())
    }

    fn force(&mut self, branch: usize, way: Transfer) -> Result<(), Finding> {
        let limit = self.machine.limit;
        let trial = self.machine.begin_trial();
        let outcome = match self.resolve(branch, way) {
            Ok(Some(next)) => self.follow(next),
            Ok(None) => Ok(()),
            Err(halt) => Err(Finding { instruction: branch, halt, was_forced: true }),
        };
        self.machine.roll_back(trial);
        self.machine.limit = limit;
        match outcome {
            // The lengths and addresses on a forced way need not make sense.
            Err(Finding { halt: Halt::Panic | Halt::Unmapped, .. }) => Ok(()),
            outcome => outcome,
        }
    }

    /// The instruction that runs after this one, or `None` at the end of the call.
    fn resolve(&mut self, number: usize, transfer: Transfer) -> Result<Option<usize>, Halt> {
        let Transfer::Jump(mut address) = transfer else { return Ok(Some(number + 1)) };
        while address != CALLER {
            match self.program.entry(address).ok_or(Halt::Unsupported)? {
                Entry::Instruction(next) => return Ok(Some(next)),
                Entry::Builtin(builtin) => {
                    let result = self.stand_in(builtin)?;
                    self.machine.write(self.processor.result(), result);
                    address = self.processor.leave(&mut self.machine)?;
                }
            }
        }
        Ok(None)
    }

    fn stand_in(&mut self, builtin: Builtin) -> Result<Value, Halt> {
        let registers = self.processor.arguments();
        let [first, second, third, fourth] = registers.map(|register| self.machine.read(register));
        let span = |machine: &Machine, address, len: Value| {
            machine.memory(address, len.ok_or(Halt::SecretLength)? as usize)
        };
        match builtin {
            Builtin::Allocate => return self.allocate(first, second).map(Some),
            Builtin::Reallocate => {
                let block = Some(self.allocate(fourth, third)?);
                let to = span(&self.machine, block, fourth)?;
                self.machine.copy(to, span(&self.machine, first, second)?);
                return Ok(block);
            }
            Builtin::Free => drop(first.ok_or(Halt::SecretAddress)?),
            Builtin::Copy => {
                let to = span(&self.machine, first, third)?;
                self.machine.copy(to, span(&self.machine, second, third)?);
            }
            Builtin::Fill => {
                let to = span(&self.machine, first, third)?;
                match self.machine.read(registers[1].part(0, 1)) {
                    Some(byte) => self.machine.write_bytes(to, &vec![byte as u8; to.len]),
                    None => self.machine.reset(to, State::Secret),
                }
            }
            Builtin::Compare => {
                // The C library stops at the first difference.
                let bytes = |at| {
                    self.machine.bytes(span(&self.machine, at, third)?).ok_or(Halt::SecretBranch)
                };
                return Ok(Some(bytes(first)?.cmp(bytes(second)?) as i64 as u64));
            }
            Builtin::Panic => return Err(Halt::Panic),
        }
        Ok(first)
    }

    /// Memory is never used twice, so a new block holds zeros.
    ///
    /// The kernels allocate [`Line`]s only for secrets. Those count as secret from the start, even
    /// once zeroed, since a forced way can read one that no pass has written yet.
    fn allocate(&mut self, len: Value, alignment: Value) -> Result<u64, Halt> {
        let len = len.ok_or(Halt::SecretLength)?.saturating_add(GAP);
        let start = self.machine.limit.next_multiple_of(4096);
        self.machine.limit = start.saturating_add(len);
        let block = self.machine.memory(Some(start), len as usize)?;
        if alignment == Some(align_of::<Line>() as u64) {
            self.machine.reset(block, State::AlwaysSecret);
        }
        Ok(start)
    }
}
