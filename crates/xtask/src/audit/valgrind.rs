//! Runs the subject under one of Valgrind's tools, and learns from it which code ran.

use xshell::{Cmd, Shell};

use super::listing::hex;

/// No rc file or variable may suppress a report. The last three flags print a line for each block
/// of code as it first runs, and end a block at each call.
const FLAGS: &str = "--command-line-only=yes --quiet \
    --trace-flags=10000000 --trace-notbelow=999999999 --vex-guest-chase=no";

pub(super) fn valgrind<'a>(sh: &'a Shell, tool: &str) -> Cmd<'a> {
    sh.cmd("valgrind").args(FLAGS.split_whitespace()).args(tool.split_whitespace())
}

/// Whether a line of the log is about a block of code, and not a report.
pub(super) fn is_block(line: &str) -> bool {
    line.starts_with("==== SB ")
}

/// The address of a block in the subject's file, from a line such as
/// `==== SB 7 (evchecks 9) [tid 1] 0x16e070 main /folder/subject+0x66070`.
pub(super) fn block_address(line: &str) -> Option<u64> {
    hex(line.strip_prefix("==== SB ")?.rsplit_once("/subject+")?.1)
}
