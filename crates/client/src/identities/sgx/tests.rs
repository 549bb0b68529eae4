//! Each rule on a parsed report. `crates/audit/tests/quote.rs` tests the chain on a real quote.

use super::*;
use crate::Identities;

const KEY: ChannelKey = [7; 32];

fn measured() -> String {
    format!("[[sgx]]\nmrenclave = \"{}\"\n", "01".repeat(32))
}

fn signed() -> String {
    format!("[[sgx]]\nmrsigner = \"{}\"\nproduct-id = 1\nmin-svn = 5\n", "02".repeat(32))
}

fn parse(entries: &str) -> Result<SgxVerifier, String> {
    let parsed = format!("format = 1\n{entries}").parse::<Identities>();
    parsed.map(|identities| SgxVerifier(identities.sgx)).map_err(|error| error.to_string())
}

/// Judges an enclave that both kinds of identity accept, after one change.
fn judge(entries: &str, change: impl FnOnce(&mut Claims)) -> Result<(), QuoteError> {
    let report = EnclaveReport {
        cpu_svn: [0; _],
        misc_select: 0,
        reserved1: [0; _],
        attributes: [5, 0, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0],
        mr_enclave: [1; _],
        reserved2: [0; _],
        mr_signer: [2; _],
        reserved3: [0; _],
        isv_prod_id: 1,
        isv_svn: 5,
        reserved4: [0; _],
        report_data: quote::report_data(&KEY),
    };
    let mut claims =
        Claims { report, status: "UpToDate".into(), advisories: Vec::new(), evaluation: 1 };
    change(&mut claims);
    parse(entries).unwrap().judge(&claims, &KEY)
}

#[test]
fn a_listed_enclave_on_a_patched_platform_is_accepted() {
    assert_eq!(judge(&measured(), |claims| claims.report.mr_signer = [9; 32]), Ok(()));
    assert_eq!(judge(&signed(), |claims| claims.report.mr_enclave = [9; 32]), Ok(()));
}

#[test]
fn another_measurement_signer_or_product_is_unknown() {
    let unknown = |e, s, product| {
        Err(QuoteError::UnknownEnclave { mrenclave: [e; 32], mrsigner: [s; 32], product })
    };
    assert_eq!(judge(&measured(), |claims| claims.report.mr_enclave = [9; 32]), unknown(9, 2, 1));
    assert_eq!(judge(&signed(), |claims| claims.report.mr_signer = [9; 32]), unknown(1, 9, 1));
    assert_eq!(judge(&signed(), |claims| claims.report.isv_prod_id = 2), unknown(1, 2, 2));
}

#[test]
fn a_debug_enclave_is_refused() {
    assert_eq!(
        judge(&measured(), |claims| claims.report.attributes[0] |= 2),
        Err(QuoteError::Debug)
    );
}

#[test]
fn an_old_enclave_is_refused_unless_it_is_listed_beside_the_new() {
    let old = |claims: &mut Claims| claims.report.isv_svn = 4;
    assert_eq!(judge(&signed(), old), Err(QuoteError::OldEnclave { svn: 4, least: 5 }));
    assert_eq!(judge(&(signed() + &measured()), old), Ok(()));
    assert_eq!(judge(&signed(), |claims| claims.report.isv_svn = 6), Ok(()));
}

#[test]
fn the_report_must_bind_the_channel_key() {
    let other = |claims: &mut Claims| claims.report.report_data = quote::report_data(&[8; 32]);
    assert_eq!(judge(&measured(), other), Err(QuoteError::ChannelKey));
    assert_eq!(
        judge(&measured(), |claims| claims.report.report_data[63] = 1),
        Err(QuoteError::ChannelKey)
    );
}

#[test]
fn each_status_and_advisory_must_be_listed_for_that_identity() {
    let (status, ids) = (String::from("SWHardeningNeeded"), ["SA-1", "SA-2"].map(String::from));
    let unpatched =
        |claims: &mut Claims| (claims.status, claims.advisories) = (status.clone(), ids.to_vec());
    let lenient =
        |listed| format!("{}tcb-statuses = [\"{status}\"]\nadvisories = [{listed}]\n", measured());
    let by_status = Err(QuoteError::TcbStatus { status: status.clone(), advisories: ids.to_vec() });
    assert_eq!(judge(&measured(), unpatched), by_status);
    assert_eq!(
        judge(&lenient("'SA-1'"), unpatched),
        Err(QuoteError::Advisories(ids[1..].to_vec()))
    );
    assert_eq!(judge(&lenient("'SA-1', 'SA-2'"), unpatched), Ok(()));
    // What is accepted for one enclave does not carry over to another.
    assert_eq!(
        judge(&(lenient("'SA-1', 'SA-2'").replace("01", "09") + &signed()), unpatched),
        by_status
    );
    assert_eq!(
        judge(&measured(), |claims| claims.advisories = ids.to_vec()),
        Err(QuoteError::Advisories(ids.to_vec()))
    );
}

#[test]
fn an_entry_that_is_unclear_is_refused() {
    for (entries, cause) in [
        (signed().replace("min-svn = 5", ""), "give either"),
        (measured() + "min-svn = 5", "give either"),
        (measured() + "tcb-statuses = ['Revoked']", "tcb-statuses takes"),
        (measured() + "tcb-statuses = []", "tcb-statuses takes"),
        (measured() + "allow-debug = true", "unknown field"),
    ] {
        assert!(parse(&entries).err().unwrap().contains(cause), "{entries}");
    }
}
