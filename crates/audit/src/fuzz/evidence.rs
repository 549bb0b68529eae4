//! Policy files, and the evidence that their verifiers read.

use circlegame_client::session::Connecting;
use circlegame_client::{Board, Identities, TrustZonePin};
use circlegame_protocol::device::Device;
use circlegame_protocol::message::{Message, Offer, VERSIONS};
use circlegame_protocol::{Evidence, EvidenceType, quote};

use crate::fixtures::{SGX_SAMPLE, policy};

const KEY: [u8; 32] = [1; 32];

/// Every field, with values that match nothing in it.
const COLLATERAL: &str = r#"{"pck_crl_issuer_chain":"","root_ca_crl":"3000","pck_crl":"3000",
"tcb_info_issuer_chain":"","tcb_info":"{}","tcb_info_signature":"00","qe_identity_issuer_chain":"",
"qe_identity":"{}","qe_identity_signature":"00"}"#;

fn genuine() -> Evidence {
    Device::attest(&[2; 32], &[3; 16], &KEY)
}

fn file() -> String {
    let pin = TrustZonePin::enrol(&genuine().data, &KEY, Board::Real).unwrap();
    let enclave =
        format!("mrsigner = '{:064}'\nproduct-id = 1\nmin-svn = 1\nadvisories = ['a']", 0);
    let guest =
        ["mrtd", "rtmr0", "rtmr1", "rtmr2", "rtmr3"].map(|it| format!("{it} = '{:096}'\n", 0));
    format!("{pin}\n[[sgx]]\n{enclave}\n[[tdx]]\n{}platforms = ['{:032}']", guest.concat(), 0)
}

pub(super) fn run(input: &[u8]) {
    if let Ok(text) = str::from_utf8(input) {
        text.parse::<Identities>().ok();
    }
    let policy = policy().identities(file().parse().unwrap());
    for evidence in [
        Evidence { kind: EvidenceType::TRUSTZONE, data: input.into() },
        Evidence { kind: EvidenceType::SGX, data: input.into() },
        Evidence { kind: EvidenceType::TDX, data: input.into() },
    ] {
        let is_genuine = evidence == genuine();
        let offer = Offer { version: VERSIONS[0], channel_key: KEY, evidence }.encode();
        let outcome = Connecting::new(policy.clone()).0.attest(&offer, SGX_SAMPLE.time, &[1; 96]);
        assert_eq!(outcome.is_ok(), is_genuine);
    }
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    // A version 3 quote with an ECDSA key, an empty report, and signature data of the least length.
    let mut blank = vec![0; 436 + 584];
    (blank[0], blank[2], blank[436 + 578]) = (3, 2, 5);
    blank[432..436].copy_from_slice(&584u32.to_le_bytes());
    vec![file().into(), genuine().data, quote::join(&blank, COLLATERAL.as_bytes()).data]
}
