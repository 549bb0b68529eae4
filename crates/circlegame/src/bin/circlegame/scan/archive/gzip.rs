//! gzip, which has one member.

use std::io::{self, BufRead, Read};

use circlegame_provider::zip::has_member;
use flate2::bufread::GzDecoder;

use super::{damaged, skip};
use crate::scan::budget::{MEMBER_COST, UnpackBudget};
use crate::scan::contents::FileScanner;

/// The contents of every stream in turn. Unlike `MultiGzDecoder`, it accepts the zeros that pad a
/// file to a block, and white space at its end.
struct Streams<'a, 'b> {
    decoder: Option<GzDecoder<&'b mut dyn BufRead>>,
    budget: &'a UnpackBudget,
}

pub(crate) fn is_start(start: &[u8]) -> bool {
    start.starts_with(b"\x1f\x8b\x08")
}

pub(crate) fn read(scan: &mut FileScanner<'_, '_>, input: &mut dyn BufRead) -> io::Result<()> {
    let decoder = GzDecoder::new(input);
    let budget = scan.budget;
    let stated = decoder.header().and_then(|header| header.filename());
    let name = stated.map_or_else(|| unpacked_name(scan.name()), Vec::from);
    scan.member(name, budget.meter(Streams { decoder: Some(decoder), budget }))
}

/// As `gunzip` would name it.
fn unpacked_name(path: &[u8]) -> Vec<u8> {
    let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or(path);
    match name.strip_suffix(b".tgz") {
        Some(stem) => [stem, b".tar"].concat(),
        None => name.strip_suffix(b".gz").unwrap_or(name).into(),
    }
}

impl Read for Streams<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut decoder) = self.decoder.take() {
            let len = decoder.read(buffer).map_err(|error| damaged("gzip stream", error))?;
            if len > 0 || buffer.is_empty() {
                self.decoder = Some(decoder);
                return Ok(len);
            }
            // A zip's reader finds it there, and a gzip's reader skips it.
            if decoder.header().and_then(|header| header.extra()).is_some_and(has_member) {
                return Err(io::Error::other("the gzip stream's header holds a zip"));
            }
            let input = decoder.into_inner();
            if skip(input, |byte| *byte == 0)? && input.fill_buf()?.starts_with(b"\x1f") {
                self.budget.charge(MEMBER_COST)?;
                self.decoder = Some(GzDecoder::new(input));
            } else if skip(input, |byte| *byte == 0 || byte.is_ascii_whitespace())? {
                return Err(io::Error::other("other data follows the gzip stream"));
            }
        }
        Ok(0)
    }
}
