//! Tests of a built enclave, which `CIRCLEGAME_ENCLAVE` names. `cargo xtask sgx test` runs them.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![allow(unsafe_code)]

use std::path::PathBuf;

use circlegame_audit::fixtures::policy;
use circlegame_audit::hostile;
use circlegame_host::Link;
use circlegame_sgx::enclave::Enclave;
use circlegame_sgx::{EnclaveImage, SgxError};
use circlegame_sgx_emulator::{Loaded, SgxEmulator};
use circlegame_ta::boundary::{Attestation, Call, HEAD_LEN, Outcome, decode_head, encode_head};
use circlegame_ta::enclave::Descriptor;
use circlegame_ta::{EvidenceType, Fault, Kernel, MAX_REPLY_LEN};
use sgx_isa::{AttributesFlags, Report};

fn path() -> PathBuf {
    std::env::var_os("CIRCLEGAME_ENCLAVE").expect("CIRCLEGAME_ENCLAVE").into()
}

fn image() -> EnclaveImage {
    EnclaveImage::open(path()).unwrap()
}

fn enclave() -> Enclave<Loaded> {
    Enclave::start(Loaded::new(&image()).unwrap()).unwrap()
}

#[test]
#[ignore = "needs CIRCLEGAME_ENCLAVE"]
fn a_hostile_host_gains_nothing() {
    let backend = SgxEmulator::new(image());
    hostile::ATTACKS.iter().for_each(|attack| hostile::run(attack, &backend, &policy()));
}

#[test]
#[ignore = "needs CIRCLEGAME_ENCLAVE"]
fn with_trustore_it_gains_nothing_from_the_way_to_a_device() {
    let backend = SgxEmulator::new(image());
    hostile::ON_TRUSTORE.iter().for_each(|attack| hostile::run(attack, &backend, &policy()));
}

#[test]
#[ignore = "needs CIRCLEGAME_ENCLAVE"]
fn without_trustore_it_takes_no_device() {
    let mut link = Link::start(&SgxEmulator::new(image())).unwrap();
    let error = link.call(Call::Attach, [&[1; 32], &[]]).unwrap_err();
    assert_eq!(error.to_string(), "the trusted application does not have trustore");
}

#[test]
#[ignore = "needs CIRCLEGAME_ENCLAVE"]
fn the_report_binds_the_channel_key_and_the_signature_forbids_debugging() {
    let call = [&encode_head(&Call::Attest)[..], &[0; 512]].concat();
    let mut enclave = enclave();
    // Cut and shifted, so that every ragged edge of the copy is used.
    for cut in 0..20 {
        let reply = enclave.call(&[&call[..cut], &call[cut..2 * cut], &call[2 * cut..]]).unwrap();
        let made: Attestation = postcard::from_bytes(&reply[HEAD_LEN..]).unwrap();
        let report = Report::try_copy_from(&made.evidence.data).unwrap();
        assert_eq!(report.reportdata, circlegame_protocol::quote::report_data(&made.channel_key));
        assert_eq!(report.mrenclave, image().signature().enclavehash);
        assert_eq!(made.kernel, Kernel::best().name());
    }

    let signed = image().signature().clone();
    assert_eq!(signed.attributes.flags, AttributesFlags::MODE64BIT);
    assert_eq!(
        (signed.attributemask[0], signed.attributes.xfrm & signed.attributemask[1]),
        (!0, 7)
    );
    let evidence = Link::start(&SgxEmulator::new(image())).unwrap().attest().unwrap().evidence;
    assert_eq!(evidence.kind, EvidenceType::SIMULATED);
}

#[test]
#[ignore = "needs CIRCLEGAME_ENCLAVE"]
fn pointers_into_the_enclave_and_wild_lengths_are_refused() {
    let (mut enclave, call, mut reply) =
        (enclave(), encode_head(&Call::Collect), [0u64; MAX_REPLY_LEN / 8 + 1]);
    let span = enclave.thread().span();
    let (start, end, room) = (span.start as u64, span.end as u64, MAX_REPLY_LEN as u64);
    let (out, head) = (reply.as_mut_ptr() as u64, [call.as_ptr() as u64, HEAD_LEN as u64]);
    let good: Descriptor = [[out, room], head, [0, 0], [0, 0]];
    // SAFETY: the only memory outside the enclave that these name for writing is `reply`.
    let mut send = |address: u64| unsafe { enclave.call_at(address) };

    let inside = [start, start + 8, end - 8, start - 8].map(|at| [at, room]);
    let wild =
        [[start - 8, end - start + 16], [out, u64::MAX], [u64::MAX - 7, room], [1 << 63, room]];
    let unfit = [[out, room - 1], [out + 1, room], [0, 0]];
    let cases =
        (0..4).flat_map(|place| inside.into_iter().chain(wild).map(move |range| (place, range)));
    for (place, range) in cases.chain(unfit.map(|range| (0, range))) {
        let mut descriptor = good;
        descriptor[place] = range;
        let outcome = send(&raw const descriptor as u64);
        assert!(matches!(outcome, Err(SgxError::BadMemory)), "{range:x?} at {place}");
    }
    for address in [start, start - 8, end - 8, u64::MAX - 7] {
        assert!(matches!(send(address), Err(SgxError::BadMemory)), "descriptor at {address:x}");
    }
    assert!(reply.iter().all(|word| *word == 0));

    // It still works, and reads no more of a huge call than its head.
    let huge: Descriptor = [[out, room], head, [end, 1 << 40], [0, 0]];
    for descriptor in [good, huge] {
        assert_eq!(send(&raw const descriptor as u64).unwrap(), HEAD_LEN);
    }
    let head = enclave.call(&[&call]).unwrap().first_chunk().unwrap();
    assert_eq!(decode_head::<Outcome>(head), Ok(Err(Fault::OutOfOrder)));
}

#[test]
#[ignore = "needs CIRCLEGAME_ENCLAVE"]
fn a_fault_kills_the_enclave_and_not_the_host() {
    let mut dying = enclave();
    // SAFETY: the first page is never mapped, so the enclave reads no descriptor.
    assert!(matches!(unsafe { dying.call_at(8) }, Err(SgxError::Died)));
    assert!(matches!(dying.call(&[]), Err(SgxError::Died)));
    assert_eq!(enclave().call(&[]).unwrap().len(), HEAD_LEN);
}

#[test]
#[ignore = "needs CIRCLEGAME_ENCLAVE"]
fn an_altered_image_or_signature_does_not_load() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("enclave.sgxs");
    // A byte of the first page, and the SVN.
    for (altered, at, cause) in
        [("sgxs", 300, "not the image that was signed"), ("sig", 1026, "not valid")]
    {
        for ending in ["sgxs", "sig"] {
            let mut bytes = std::fs::read(path().with_extension(ending)).unwrap();
            bytes[at] ^= u8::from(ending == altered);
            std::fs::write(copy.with_extension(ending), bytes).unwrap();
        }
        let error = Loaded::new(&EnclaveImage::open(&copy).unwrap()).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
