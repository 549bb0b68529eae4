//! The fuzz targets' bodies, and their seeds. `fuzz/` only hands them to libFuzzer.

mod boundary;
mod device;
mod dictionary;
mod evidence;
mod items;
mod kernels;
mod lists;
mod patch;
mod tables;
mod text;
mod wire;

/// One target.
pub struct FuzzTarget {
    /// Its name in `fuzz/`.
    pub name: &'static str,
    /// Runs one input, and panics at a fault.
    pub run: fn(&[u8]),
    /// Inputs that reach deep.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

macro_rules! targets {
    ($($name:ident)*) => {
        /// Every target.
        pub const TARGETS: &[FuzzTarget] =
            &[$(FuzzTarget { name: stringify!($name), run: $name::run, seeds: $name::seeds }),*];
    };
}

targets!(boundary device dictionary evidence items kernels lists patch tables text wire);

/// Runs one input through the target of that name.
pub fn run(name: &str, input: &[u8]) {
    (TARGETS.iter().find(|target| target.name == name).expect("no such target").run)(input);
}
