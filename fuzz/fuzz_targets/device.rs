#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| circlegame_audit::fuzz::run("device", input));
