//! A program as a loader would lay it out, at address zero.

use std::path::Path;

use anyhow::{Context, Result};
use elf::ElfBytes;
use elf::abi::{EM_AARCH64, PT_LOAD, SHT_RELA};
use elf::endian::LittleEndian;

use super::super::listing::{Function, Instruction, Listing};

/// A function that the interpreter stands in for, or stops at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Builtin {
    Allocate,
    Reallocate,
    Free,
    Copy,
    Fill,
    Compare,
    Panic,
}

impl Builtin {
    pub(super) fn named(name: &str) -> Option<Self> {
        let never_returns =
            ["panic", "_fail", "handle_error", "alloc_error", "capacity_overflow", "_Unwind_"];
        Some(match name.trim_start_matches("__rustc::") {
            "__rust_alloc" | "__rust_alloc_zeroed" => Self::Allocate,
            "__rust_realloc" => Self::Reallocate,
            "__rust_dealloc" => Self::Free,
            "memcpy" | "memmove" => Self::Copy,
            "memset" => Self::Fill,
            "bcmp" | "memcmp" => Self::Compare,
            // A function of ours could have any name.
            _ if name.contains("circlegame") => return None,
            _ if never_returns.iter().any(|part| name.contains(part)) => Self::Panic,
            _ => return None,
        })
    }
}

/// What lies at an address that the program jumps to.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    Instruction(usize),
    Builtin(Builtin),
}

pub(super) struct Program<'a> {
    pub(super) is_arm: bool,
    /// The file's part of memory, relocated.
    pub(super) image: Vec<u8>,
    /// The end of the zeros that follow it.
    pub(super) end: u64,
    /// Every instruction, in order. Its place here is its number.
    code: Vec<(&'a Function, &'a Instruction)>,
    /// By address. Imported functions get made-up ones, just past the image.
    entries: Vec<Option<Entry>>,
}

impl<'a> Program<'a> {
    pub(super) fn load(path: &Path, listing: &'a Listing) -> Result<Self> {
        let bytes = std::fs::read(path)?;
        let file = ElfBytes::<LittleEndian>::minimal_parse(&bytes)?;
        let (mut image, mut end) = (Vec::new(), 0);
        let segments = file.segments().context("it has no segments")?;
        for segment in segments.iter().filter(|segment| segment.p_type == PT_LOAD) {
            image.resize(segment.p_vaddr as usize, 0);
            image.extend(file.segment_data(&segment)?);
            end = segment.p_vaddr + segment.p_memsz;
        }

        let functions = listing.functions.values();
        let code: Vec<_> = functions
            .flat_map(|function| function.instructions.iter().map(move |each| (function, each)))
            .collect();
        let (symbols, names) = file.dynamic_symbol_table()?.context("it imports nothing")?;
        let mut entries = vec![None; image.len()];
        for (number, (_, instruction)) in code.iter().enumerate() {
            entries[instruction.address as usize] = Some(Entry::Instruction(number));
        }
        for (address, function) in &listing.functions {
            if let Some(builtin) = Builtin::named(&function.name) {
                entries[*address as usize] = Some(Entry::Builtin(builtin));
            }
        }
        for symbol in symbols {
            entries.push(Builtin::named(names.get(symbol.st_name as usize)?).map(Entry::Builtin));
        }

        let sections = file.section_headers().context("it has no sections")?;
        for section in sections.iter().filter(|section| section.sh_type == SHT_RELA) {
            for relocation in file.section_data_as_relas(&section)? {
                let value = match relocation.r_sym {
                    0 => relocation.r_addend.cast_unsigned(),
                    symbol => image.len() as u64 + u64::from(symbol),
                };
                let at = relocation.r_offset as usize;
                let slot =
                    image.get_mut(at..at + 8).context("a relocation lies outside the file")?;
                slot.copy_from_slice(&value.to_le_bytes());
            }
        }
        Ok(Self { is_arm: file.ehdr.e_machine == EM_AARCH64, image, end, code, entries })
    }

    pub(super) fn instructions(&self) -> impl ExactSizeIterator<Item = &'a Instruction> {
        self.code.iter().map(|(_, instruction)| *instruction)
    }

    pub(super) fn locate(&self, number: usize) -> (&'a Function, &'a Instruction) {
        self.code[number]
    }

    pub(super) fn bytes_from(&self, address: u64) -> &[u8] {
        &self.image[address as usize..]
    }

    pub(super) fn entry(&self, address: u64) -> Option<Entry> {
        *self.entries.get(address as usize)?
    }

    /// The number of the first instruction of the function whose name ends so.
    pub(super) fn function(&self, name: &str) -> Result<usize> {
        let number = self.code.iter().position(|(function, _)| function.name.ends_with(name));
        number.with_context(|| format!("the subject has no function {name}"))
    }
}
