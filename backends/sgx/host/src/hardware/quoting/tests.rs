//! Against a stand-in for AESM, which hands out a real quote.

use std::io::{Read, Write};
use std::os::unix::net::UnixListener;

use aesm_client::unix::AesmClientExt;
use circlegame_audit::fixtures::SGX_SAMPLE;
use circlegame_ta::EvidenceType;

use super::*;

/// A field of bytes in a protocol buffer, with its tag and its length in two bytes each.
fn field(number: usize, bytes: &[u8]) -> Vec<u8> {
    let varint = |n: usize| [n as u8 | 0x80, (n >> 7) as u8];
    [&varint(number << 3 | 2)[..], &varint(bytes.len()), bytes].concat()
}

/// It answers a request for a quote with this code, where zero is success.
fn quoter(algorithm: u8, code: u8) -> (tempfile::TempDir, Result<Quoter, SgxError>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("aesm.socket");
    let listener = UnixListener::bind(&path).unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let mut len = [0; 4];
            stream.read_exact(&mut len).unwrap();
            let mut request = vec![0; u32::from_le_bytes(len) as usize];
            stream.read_exact(&mut request).unwrap();
            let mut key_id = [0; 256];
            key_id[154] = algorithm;
            // The request's field in Intel's `messages.proto`, and the response's.
            let number = match request[0] {
                0x7a => 15,
                tag => 16 + usize::from(tag >> 3 & 15),
            };
            let (code, body) = match number {
                21 | 16 => (0, vec![2 << 3, 1]),
                22 => (0, field(2, &key_id)),
                15 => (0, field(2, &[7; 512])),
                _ => (code, [field(2, &SGX_SAMPLE.read()[0]), field(3, &[0; 960])].concat()),
            };
            let reply = field(number, &[&[1 << 3, code], &body[..]].concat());
            stream.write_all(&[&(reply.len() as u32).to_le_bytes(), &reply[..]].concat()).unwrap();
        }
    });
    (folder, Quoter::through(AesmClient::with_path(path), Collateral::Omitted))
}

/// The report that the sample quotes.
fn report() -> Evidence {
    Evidence { kind: EvidenceType::SGX, data: SGX_SAMPLE.read()[0][48..][..432].into() }
}

#[test]
fn only_a_quote_of_the_enclaves_own_report_is_passed_on() {
    let (_folder, quoter) = quoter(2, 0);
    let quoter = quoter.unwrap();
    assert_eq!(quoter.request().unwrap(), [7; 512]);
    let evidence = quoter.complete(report()).unwrap();
    assert_eq!(circlegame_protocol::quote::split(&evidence.data).unwrap().0, SGX_SAMPLE.read()[0]);

    let mut other = report();
    other.data[320] ^= 1;
    assert!(quoter.complete(other).unwrap_err().to_string().contains("this enclave's report"));
}

#[test]
fn each_failure_names_its_cause() {
    let (folder, epid_only) = quoter(0, 0);
    assert!(epid_only.err().unwrap().to_string().contains("libsgx-aesm-ecdsa-plugin"));

    let absent = AesmClient::with_path(folder.path().join("absent"));
    let error = Quoter::through(absent, Collateral::Omitted).err().unwrap().to_string();
    assert!(error.contains("No such file") && error.contains("sgx-aesm-service"), "{error}");

    let (_folder, failing) = quoter(2, 1);
    let error = failing.unwrap().complete(report()).unwrap_err().to_string();
    assert!(error.contains("UnexpectedError_1") && error.contains("qcnl.conf"), "{error}");
}
