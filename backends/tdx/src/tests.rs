//! Plain files stand in for the kernel's, around a real quote.

use std::fs;

use circlegame_audit::fixtures::TDX_SAMPLE;
use circlegame_host::Link;
use tempfile::TempDir;

use super::*;

/// Where a quote of version 4 has its report data.
const DATA: std::ops::Range<usize> = 568..632;

fn guest(provider: &str) -> (TempDir, Tdx) {
    let folder = TempDir::new().unwrap();
    let reports = Reports(folder.path().into());
    fs::create_dir(reports.entry()).unwrap();
    fs::write(reports.entry().join("provider"), provider).unwrap();
    (folder, Tdx { reports, ..Tdx::new(Collateral::Omitted) })
}

#[test]
fn the_evidence_is_the_kernels_quote_of_the_channel_key() {
    let (_folder, tdx) = guest("tdx_guest\n");
    let (mut link, entry) = (Link::start(&tdx).unwrap(), tdx.reports.entry());
    let data = report_data(&link.report(&[]).unwrap().channel_key);
    let [mut quote, _] = TDX_SAMPLE.read();
    for other in [&quote[..], &[], &quote[..600]] {
        fs::write(entry.join("outblob"), other).unwrap();
        assert!(matches!(tdx.reports.quote(&data), Err(TdxError::NoQuote)));
    }

    quote[DATA].copy_from_slice(&data);
    fs::write(entry.join("outblob"), &quote).unwrap();
    fs::remove_file(entry.join("inblob")).unwrap();
    let evidence = link.attest().unwrap().evidence;
    assert_eq!(fs::read(entry.join("inblob")).unwrap(), data);
    assert_eq!(evidence.kind, EvidenceType::TDX);
    assert_eq!(circlegame_protocol::quote::split(&evidence.data).unwrap().0, quote);
}

#[test]
fn nothing_starts_outside_a_tdx_guest() {
    let refusal = |tdx: Tdx| *tdx.start().err().unwrap().downcast::<TdxError>().unwrap();
    let (folder, ordinary) = guest("");
    drop(folder);
    assert!(matches!(refusal(ordinary), TdxError::Missing(_)));
    let (_folder, amd) = guest("sev_guest\n");
    assert!(matches!(refusal(amd), TdxError::SevSnp));
    let (_folder, arm) = guest("arm_cca_guest\n");
    assert!(matches!(refusal(arm), TdxError::Provider(name) if name == "arm_cca_guest"));
}

#[test]
fn a_failure_names_its_file_and_leaves_no_entry() {
    let folder = TempDir::new().unwrap();
    let error = Reports(folder.path().into()).check().unwrap_err();
    assert!(error.to_string().ends_with("provider"), "{error}");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn the_kernels_refusals_come_with_a_remedy() {
    for (errno, remedy) in [(6, "module tdx_guest"), (13, "only root"), (30, "read-only")] {
        let error = Reports::default().explain(io::Error::from_raw_os_error(errno));
        assert!(error.to_string().contains(remedy), "{error}");
    }
}
