//! Each rule on a parsed report. `crates/audit/tests/quote.rs` tests the chain on real quotes.

use dcap_qvl::quote::{EnclaveReport, Report, TDReport10};

use super::*;
use crate::Identities;

const KEY: ChannelKey = [7; 32];
const NOW: UnixTime = UnixTime(1_800_000_000);

fn measured() -> String {
    format!("[[sgx]]\nmrenclave = \"{}\"\n", "01".repeat(32))
}

fn signed() -> String {
    format!("[[sgx]]\nmrsigner = \"{}\"\nproduct-id = 1\nmin-svn = 5\n", "02".repeat(32))
}

fn guest() -> String {
    let names = ["mrtd", "rtmr0", "rtmr1", "rtmr2", "rtmr3"].iter().zip(1..);
    names.fold("[[tdx]]\n".into(), |text, (name, n)| {
        format!("{text}{name} = '{}'\n", format!("0{n}").repeat(48))
    })
}

fn parse(entries: &str) -> Result<Identities, String> {
    format!("format = 1\n{entries}").parse::<Identities>().map_err(|error| error.to_string())
}

/// A report on a patched platform, with collateral of today.
fn claims(report: Report) -> VerifiedQuote {
    let (subject, is_debug, report_data) = quote::read(&report).unwrap();
    VerifiedQuote {
        subject,
        is_debug,
        report_data,
        ppid: [3; 16],
        status: "UpToDate".into(),
        advisories: Vec::new(),
        evaluation: 1,
        evaluated_at: NOW,
    }
}

/// An enclave that both kinds of identity accept.
fn enclave() -> EnclaveReport {
    EnclaveReport {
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
        report_data: report_data(&KEY),
    }
}

fn verdict(entries: &str, quote: &VerifiedQuote) -> Result<(), QuoteError> {
    parse(entries).unwrap().judge(quote, &report_data(&KEY), NOW)
}

fn judge(entries: &str, change: impl FnOnce(&mut EnclaveReport)) -> Result<(), QuoteError> {
    let mut report = enclave();
    change(&mut report);
    verdict(entries, &claims(Report::SgxEnclave(report)))
}

fn judge_platform(
    entries: &str,
    change: impl FnOnce(&mut VerifiedQuote),
) -> Result<(), QuoteError> {
    let mut quote = claims(Report::SgxEnclave(enclave()));
    change(&mut quote);
    verdict(entries, &quote)
}

fn judge_guest(entries: &str, change: impl FnOnce(&mut TDReport10)) -> Result<(), QuoteError> {
    let mut report = TDReport10 {
        tee_tcb_svn: [0; _],
        mr_seam: [0; _],
        mr_signer_seam: [0; _],
        seam_attributes: [0; _],
        td_attributes: [0, 0, 0, 0x10, 0, 0, 0, 0],
        xfam: [0; _],
        mr_td: [1; _],
        mr_config_id: [0; _],
        mr_owner: [0; _],
        mr_owner_config: [0; _],
        rt_mr0: [2; _],
        rt_mr1: [3; _],
        rt_mr2: [4; _],
        rt_mr3: [5; _],
        report_data: report_data(&KEY),
    };
    change(&mut report);
    verdict(entries, &claims(Report::TD10(report)))
}

#[test]
fn a_listed_enclave_on_a_patched_platform_is_accepted() {
    assert_eq!(judge(&measured(), |report| report.mr_signer = [9; 32]), Ok(()));
    assert_eq!(judge(&signed(), |report| report.mr_enclave = [9; 32]), Ok(()));
}

#[test]
fn another_measurement_signer_or_product_is_unknown() {
    let unknown = |e, s, product| {
        Err(QuoteError::UnknownEnclave { mrenclave: [e; 32], mrsigner: [s; 32], product })
    };
    assert_eq!(judge(&measured(), |report| report.mr_enclave = [9; 32]), unknown(9, 2, 1));
    assert_eq!(judge(&signed(), |report| report.mr_signer = [9; 32]), unknown(1, 9, 1));
    assert_eq!(judge(&signed(), |report| report.isv_prod_id = 2), unknown(1, 2, 2));
}

#[test]
fn a_debug_enclave_is_refused() {
    assert_eq!(judge(&measured(), |report| report.attributes[0] |= 2), Err(QuoteError::Debug));
}

#[test]
fn an_old_enclave_is_refused_unless_it_is_listed_beside_the_new() {
    let old = |report: &mut EnclaveReport| report.isv_svn = 4;
    assert_eq!(judge(&signed(), old), Err(QuoteError::OldEnclave { svn: 4, least: 5 }));
    assert_eq!(judge(&(signed() + &measured()), old), Ok(()));
    assert_eq!(judge(&signed(), |report| report.isv_svn = 6), Ok(()));
}

#[test]
fn the_report_must_bind_the_channel_key() {
    let other = |report: &mut EnclaveReport| report.report_data = report_data(&[8; 32]);
    assert_eq!(judge(&measured(), other), Err(QuoteError::ChannelKey));
    assert_eq!(
        judge(&measured(), |report| report.report_data[63] = 1),
        Err(QuoteError::ChannelKey)
    );
}

#[test]
fn each_status_and_advisory_must_be_listed_for_that_identity() {
    let (status, ids) = (String::from("SWHardeningNeeded"), ["SA-1", "SA-2"].map(String::from));
    let unpatched = |claims: &mut VerifiedQuote| {
        (claims.status, claims.advisories) = (status.clone(), ids.to_vec())
    };
    let lenient =
        |listed| format!("{}tcb-statuses = [\"{status}\"]\nadvisories = [{listed}]\n", measured());
    let by_status = Err(QuoteError::TcbStatus { status: status.clone(), advisories: ids.to_vec() });
    assert_eq!(judge_platform(&measured(), unpatched), by_status);
    assert_eq!(
        judge_platform(&lenient("'SA-1'"), unpatched),
        Err(QuoteError::Advisories(ids[1..].to_vec()))
    );
    assert_eq!(judge_platform(&lenient("'SA-1', 'SA-2'"), unpatched), Ok(()));
    // What is accepted for one enclave does not carry over to another.
    assert_eq!(
        judge_platform(&(lenient("'SA-1', 'SA-2'").replace("01", "09") + &signed()), unpatched),
        by_status
    );
    assert_eq!(
        judge_platform(&measured(), |claims| claims.advisories = ids.to_vec()),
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
        (measured() + "platforms = []", "platforms takes"),
        (measured() + "platforms = ['0303']", "32 hex digits"),
        (guest().replace("tdx", "sgx"), "give either"),
        (measured().replace("sgx", "tdx"), "give mrtd"),
        (guest().replace("rtmr2", "# rtmr2"), "give mrtd"),
        (guest() + "min-svn = 5", "give mrtd"),
        (measured() + "allow-debug = true", "unknown field"),
    ] {
        assert!(parse(&entries).err().unwrap().contains(cause), "{entries}");
    }
}

#[test]
fn an_evaluation_of_a_year_ago_is_refused_by_default() {
    let aged = |days| move |quote: &mut VerifiedQuote| quote.evaluated_at.0 -= days * DAY;
    let old = Err(QuoteError::OldEvaluation { evaluation: 1, days: 365, most: 365 });
    assert_eq!(judge_platform(&measured(), aged(364)), Ok(()));
    assert_eq!(judge_platform(&measured(), aged(365)), old);
    assert_eq!(judge_platform(&(measured() + "min-tcb-evaluation = 1"), aged(365)), old);
    assert_eq!(judge_platform(&(measured() + "max-tcb-age-days = 366"), aged(365)), Ok(()));
}

#[test]
fn a_list_of_platforms_shuts_out_all_others() {
    let listing =
        measured() + &format!("platforms = ['{}', '{}']", "03".repeat(16), "04".repeat(16));
    assert_eq!(judge_platform(&listing, |quote| quote.ppid = [4; 16]), Ok(()));
    assert_eq!(judge_platform(&measured(), |quote| quote.ppid = [5; 16]), Ok(()));
    assert_eq!(
        judge_platform(&listing, |quote| quote.ppid = [5; 16]),
        Err(QuoteError::UnknownPlatform { ppid: [5; 16] })
    );
}

#[test]
fn a_guest_that_can_be_debugged_or_profiled_is_refused() {
    assert_eq!(judge_guest(&guest(), |_| ()), Ok(()));
    for bit in 0..8 {
        let verdict = judge_guest(&guest(), |report| report.td_attributes[0] = 1 << bit);
        assert_eq!(verdict, Err(QuoteError::Debug));
    }
}

#[test]
fn an_entry_for_an_enclave_accepts_no_guest_nor_the_reverse() {
    assert!(matches!(judge_guest(&measured(), |_| ()), Err(QuoteError::UnknownGuest { .. })));
    assert!(matches!(judge(&guest(), |_| ()), Err(QuoteError::UnknownEnclave { .. })));
}
