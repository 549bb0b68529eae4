//! The client against real SGX and TDX quotes, which are read from inside the `dcap-qvl` package.

use circlegame_audit::fixtures::{QuoteSample, SGX_SAMPLE, TDX_5_SAMPLE, TDX_SAMPLE, policy};
use circlegame_client::session::Connecting;
use circlegame_client::{Error, Identities, QuoteError, UnixTime, Untrusted, VerifiedQuote};
use circlegame_protocol::message::{Message, Offer, VERSIONS};
use circlegame_protocol::quote::join;
use circlegame_protocol::{Evidence, EvidenceType};

const DAY: u64 = 86_400;

/// The samples' collateral is from the standard stream.
const LENIENCY: &str = "\nmax-tcb-age-days = 730";

fn evidence(sample: QuoteSample) -> Evidence {
    let [quote, collateral] = sample.read();
    join(&quote, &collateral)
}

fn verified(sample: QuoteSample) -> VerifiedQuote {
    VerifiedQuote::new(&evidence(sample).data, sample.time).unwrap()
}

/// No sample binds a channel key, so the best that a session can give is the error for the last rule.
fn refusal(evidence: Evidence, file: &str, now: UnixTime) -> QuoteError {
    let (connecting, _) = Connecting::new(policy().identities(file.parse().unwrap()));
    let offer = Offer { version: VERSIONS[0], channel_key: [9; 32], evidence }.encode();
    match connecting.attest(&offer, now, &[1; 96]).err() {
        Some(Error::Untrusted(Untrusted::Evidence(why))) => {
            why.downcast_ref::<QuoteError>().unwrap().clone()
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_real_quote_is_accepted_with_its_own_report_data_and_no_other_channel_key() {
    use EvidenceType as Type;
    for (sample, kind) in
        [(SGX_SAMPLE, Type::SGX), (TDX_SAMPLE, Type::TDX), (TDX_5_SAMPLE, Type::TDX)]
    {
        let quote = verified(sample);
        assert_eq!((quote.kind(), evidence(sample).kind), (kind, kind));
        let file = quote.policy() + LENIENCY;
        let identities: Identities = file.parse().unwrap();
        assert_eq!(identities.judge(&quote, &quote.report_data, sample.time), Ok(()));
        assert_eq!(refusal(evidence(sample), &file, sample.time), QuoteError::ChannelKey);
    }
}

#[test]
fn a_guest_needs_each_of_its_measurements_and_its_platform() {
    let ([quote, _], now) = (TDX_SAMPLE.read(), TDX_SAMPLE.time);
    // From their places in Intel's layout, and not through the parser that is under test.
    let places = [("mrtd", 184), ("rtmr0", 376), ("rtmr1", 424), ("rtmr2", 472), ("rtmr3", 520)];
    let file = |altered: &str| {
        let field = |(name, at): (&str, usize)| {
            let mut value = quote[at..][..48].to_vec();
            value[47] ^= u8::from(name == altered);
            let hex: String = value.iter().map(|byte| format!("{byte:02x}")).collect();
            format!("\n{name} = '{hex}'")
        };
        format!("format = 1\n[[tdx]]{}{LENIENCY}\n", places.map(field).concat())
    };
    let refused = |file: String| refusal(evidence(TDX_SAMPLE), &file, now);
    assert_eq!(refused(file("")), QuoteError::ChannelKey);
    for (name, _) in places {
        assert!(matches!(refused(file(name)), QuoteError::UnknownGuest { .. }), "{name}");
    }
    let elsewhere = format!("{}platforms = ['{:032}']", file(""), 0);
    assert!(matches!(refused(elsewhere), QuoteError::UnknownPlatform { .. }));
}

#[test]
fn the_standard_stream_and_a_lower_evaluation_are_refused() {
    for (sample, number, age) in
        [(SGX_SAMPLE, 17, 471), (TDX_SAMPLE, 17, 471), (TDX_5_SAMPLE, 20, 427)]
    {
        let file = verified(sample).policy();
        let refused = |file: &str| refusal(evidence(sample), file, sample.time);
        let QuoteError::OldEvaluation { evaluation, days, .. } = refused(&file) else { panic!() };
        assert_eq!((evaluation, days), (number, age));
        let later = file.replace(&format!("= {number}"), &format!("= {}", number + 1)) + LENIENCY;
        assert!(matches!(refused(&later), QuoteError::OldCollateral { .. }));
    }
}

#[test]
fn a_status_that_is_not_listed_is_refused_with_its_advisories() {
    let file = verified(SGX_SAMPLE).policy();
    let strict = file.split_once("tcb-statuses").unwrap().0;
    let error = refusal(evidence(SGX_SAMPLE), strict, SGX_SAMPLE.time).to_string();
    assert!(error.contains("is ConfigurationAndSWHardeningNeeded"), "{error}");
    assert!(error.contains("INTEL-SA-00615"), "{error}");
}

#[test]
fn a_quote_fails_when_altered_or_stale() {
    // The header, a measurement, the report data, the signature, its key, and the quoting enclave's
    // report. For the guest, its attributes and an RTMR too.
    let enclave = &[8, 112, 368, 440, 510, 630][..];
    let guest = &[8, 168, 184, 430, 570, 640, 710, 840][..];
    for (sample, places) in [(SGX_SAMPLE, enclave), (TDX_SAMPLE, guest)] {
        let ([quote, collateral], now) = (sample.read(), sample.time);
        let file = verified(sample).policy() + LENIENCY;
        let breaks_chain = |quote: &[u8], collateral: &[u8], now| {
            matches!(refusal(join(quote, collateral), &file, now), QuoteError::Chain(_))
        };
        for &at in places {
            let altered = [&quote[..at], &[quote[at] ^ 1], &quote[at + 1..]].concat();
            assert!(breaks_chain(&altered, &collateral, now), "byte {at}");
        }
        let younger = String::from_utf8_lossy(&collateral).replace("2024-03-13", "2025-05-14");
        assert!(breaks_chain(&quote, younger.as_bytes(), now));
        assert!(breaks_chain(&quote[..1000], &collateral, now));
        assert!(breaks_chain(&quote, &collateral, UnixTime(now.0 + 60 * DAY)));
        assert!(breaks_chain(&quote, &collateral, UnixTime(now.0 - 60 * DAY)));
        assert_eq!(refusal(join(&quote, &collateral[1..]), &file, now), QuoteError::Malformed);
    }
}

#[test]
fn one_kind_of_quote_does_not_pass_for_the_other() {
    let [enclave, guest] = [SGX_SAMPLE, TDX_SAMPLE].map(|it| verified(it).policy() + LENIENCY);
    let both = enclave + &guest.replace("format = 1", "");
    for (sample, kind) in [(SGX_SAMPLE, EvidenceType::TDX), (TDX_SAMPLE, EvidenceType::SGX)] {
        let relabelled = Evidence { kind, ..evidence(sample) };
        assert_eq!(refusal(relabelled, &both, sample.time), QuoteError::Malformed);
    }
}

#[test]
fn a_clock_that_is_under_an_hour_slow_accepts_new_collateral() {
    const ISSUED: u64 = 1_750_330_571;
    let verifies =
        |moment| VerifiedQuote::new(&evidence(SGX_SAMPLE).data, UnixTime(moment)).is_ok();
    assert!(verifies(ISSUED - 3590) && !verifies(ISSUED - 3610));
}

#[test]
fn an_operator_is_warned_a_month_before_the_evaluation_is_refused() {
    let quote = verified(TDX_SAMPLE);
    let warns =
        |days: u64| quote.age_warning(UnixTime(quote.evaluated_at.0 + days * DAY)).is_some();
    assert!(!warns(334) && warns(335));
}
