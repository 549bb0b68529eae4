//! Tests of the Teaclave enclave that `CIRCLEGAME_ENCLAVE` names, on the stand-in for Intel's runtime.
//! `cargo xtask teaclave test` runs them.

#![allow(unsafe_code)]

use std::path::PathBuf;

use circlegame_audit::fixtures::policy;
use circlegame_audit::hostile;
use circlegame_host::Link;
use circlegame_sgx::enclave::Enclave;
use circlegame_sgx::{SgxError, Teaclave};
use circlegame_ta::boundary::{Call, HEAD_LEN, encode_head};
use circlegame_ta::enclave::Descriptor;
use circlegame_ta::{EvidenceType, Kernel, MAX_REPLY_LEN};
use sgx_isa::{AttributesFlags, Report};

fn path() -> PathBuf {
    std::env::var_os("CIRCLEGAME_ENCLAVE").expect("CIRCLEGAME_ENCLAVE").into()
}

#[test]
fn a_hostile_host_gains_nothing() {
    let backend = Teaclave::simulated(path());
    hostile::ATTACKS.iter().for_each(|attack| hostile::run(attack, &backend, &policy()));
}

#[test]
fn the_report_binds_the_channel_key_and_cannot_pass_for_hardware() {
    let mut link = Link::start(&Teaclave::simulated(path())).unwrap();
    let made = link.report(&[0; 512]).unwrap();
    let report = Report::try_copy_from(&made.evidence.data).unwrap();
    assert_eq!(report.reportdata, circlegame_protocol::quote::report_data(&made.channel_key));
    assert_eq!(made.kernel, Kernel::best().name());
    assert!(report.attributes.flags.contains(AttributesFlags::DEBUG) && report.mac == [0; 16]);
    assert_eq!(link.attest().unwrap().evidence.kind, EvidenceType::SIMULATED);
}

#[test]
fn pointers_into_the_enclave_are_refused() {
    let mut enclave = Enclave::start(Teaclave::load(&path()).unwrap()).unwrap();
    // The stand-in's ids are addresses.
    let (base, call) = (enclave.thread().0.geteid(), encode_head(&Call::Collect));
    let (mut reply, room) = ([0u64; MAX_REPLY_LEN / 8], MAX_REPLY_LEN as u64);
    let good: Descriptor = [
        [reply.as_mut_ptr() as u64, room],
        [call.as_ptr() as u64, HEAD_LEN as u64],
        [0, 0],
        [0, 0],
    ];
    // SAFETY: the only memory outside the enclave that these name for writing is `reply`.
    let mut send = |address: u64| unsafe { enclave.call_at(address) };
    for address in [base - 8, base, base + (20 << 20)] {
        assert!(matches!(send(address), Err(SgxError::BadMemory)));
        for place in 0..good.len() {
            let mut descriptor = good;
            descriptor[place] = [address, room];
            assert!(matches!(send(&raw const descriptor as u64), Err(SgxError::BadMemory)));
        }
    }
    assert_eq!(send(&raw const good as u64).unwrap(), HEAD_LEN);
}

#[test]
fn a_file_that_is_missing_or_unsigned_is_named() {
    let refusal = |name| Teaclave::load(&path().with_file_name(name)).err().unwrap().to_string();
    assert!(refusal("absent.so").contains("absent.so"));
    assert!(refusal("enclave.so").contains("SGX_ERROR_INVALID_METADATA"));

    // A heap that no machine can map gives a status that is newer than Teaclave.
    let mut image = std::fs::read(path()).unwrap();
    let digits = image.len() - 18;
    image[digits] = b'9';
    std::fs::write(path().with_file_name("huge.so"), image).unwrap();
    assert!(refusal("huge.so").contains("cannot be mapped"));
}
