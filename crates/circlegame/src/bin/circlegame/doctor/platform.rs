//! Whether a quote's platform deserves a policy.

use anyhow::{Result, anyhow, ensure};
use circlegame::{EvidenceType, Identities, UnixTime};
use circlegame_client::VerifiedQuote;

/// Stale data, which both shells avoid by touching the host's memory in whole words.
const STALE_DATA: [&str; 2] = ["INTEL-SA-00615", "INTEL-SA-00657"];

/// Load value injection, and the product id of the build that fences its loads.
const INJECTION: &str = "INTEL-SA-00334";
const HARDENED: u16 = 2;

const START: &str = "Whoever accepts that risk for the clients can start from this policy:";

/// The policy file, if it accepts no more than what the enclave's own code deals with.
pub(super) fn policy(
    quote: &VerifiedQuote,
    now: UnixTime,
    is_standard_stream: bool,
) -> Result<String> {
    let is_mitigated = |id: &&str| {
        quote.kind() == EvidenceType::SGX && STALE_DATA.contains(id)
            || *id == INJECTION && quote.product() == Some(HARDENED)
    };
    let open: Vec<_> =
        quote.advisories.iter().map(String::as_str).filter(|id| !is_mitigated(id)).collect();
    ensure!(
        open != [INJECTION],
        "it is open to {INJECTION}: use the enclave from `cargo xtask sgx build --lvi-hardening`"
    );
    ensure!(
        open.is_empty() && ["UpToDate", "SWHardeningNeeded"].contains(&quote.status.as_str()),
        "it is {}, and open to [{}]: update its firmware and microcode, and follow those advisories. \
         {START}\n{}",
        quote.status,
        open.join(", "),
        quote.policy()
    );
    let lenient = quote.policy() + "\n# It can hide a year of advisories.\nmax-tcb-age-days = 730";
    let file = if is_standard_stream { lenient.clone() } else { quote.policy() };
    let verdict = file.parse::<Identities>()?.judge(quote, &quote.report_data, now);
    verdict.map_err(|error| anyhow!("{error}. {START}\n{lenient}"))?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use circlegame_audit::fixtures::{QuoteSample, SGX_SAMPLE, TDX_SAMPLE};

    use super::*;

    fn verified(sample: QuoteSample) -> VerifiedQuote {
        let [quote, collateral] = sample.read();
        let evidence = circlegame_protocol::quote::join(&quote, &collateral);
        VerifiedQuote::new(&evidence.data, sample.time).unwrap()
    }

    #[test]
    fn a_patched_guest_gets_a_policy_only_with_a_recent_evaluation() {
        let quote = verified(TDX_SAMPLE);
        let file = policy(&quote, quote.evaluated_at, false).unwrap();
        assert!(
            file.contains("rtmr3 =") && file.contains("platforms =") && !file.contains("statuses")
        );
        assert!(
            policy(&quote, TDX_SAMPLE.time, false)
                .unwrap_err()
                .to_string()
                .contains("early stream")
        );
        assert!(policy(&quote, TDX_SAMPLE.time, true).unwrap().ends_with("max-tcb-age-days = 730"));
    }

    #[test]
    fn only_advisories_that_the_enclave_deals_with_are_accepted() {
        let mut quote = verified(SGX_SAMPLE);
        let refusal = |quote: &VerifiedQuote| {
            policy(quote, quote.evaluated_at, false).unwrap_err().to_string()
        };
        assert!(refusal(&quote).contains("open to [INTEL-SA-00289]"));

        (quote.status, quote.advisories) = ("SWHardeningNeeded".into(), vec![STALE_DATA[0].into()]);
        let file = policy(&quote, quote.evaluated_at, false).unwrap();
        assert!(
            file.ends_with("\"SWHardeningNeeded\"]\nadvisories = [\"INTEL-SA-00615\"]"),
            "{file}"
        );
        quote.advisories.push(INJECTION.into());
        assert!(refusal(&quote).contains("--lvi-hardening"));
    }
}
