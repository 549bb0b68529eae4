//! The `[[sgx]]` and `[[tdx]]` entries of a policy file.

use serde::Deserialize;

use super::{AcceptedCode, Identity};
use crate::identities::hex;

pub(super) const UP_TO_DATE: &str = "UpToDate";

/// The statuses that a policy may accept. `Revoked` is not among them.
const STATUSES: &[&str] = &[
    UP_TO_DATE,
    "SWHardeningNeeded",
    "ConfigurationNeeded",
    "ConfigurationAndSWHardeningNeeded",
    "OutOfDate",
    "OutOfDateConfigurationNeeded",
    "TDRelaunchAdvised",
    "TDRelaunchAdvisedConfigurationNeeded",
];

/// An evaluation joins Intel's standard stream when it is a year old, so this refuses that stream.
pub(super) const DEFAULT_MOST_DAYS: u32 = 365;

#[derive(Deserialize)]
#[serde(try_from = "Fields")]
pub(in crate::identities) struct SgxEntry(pub(in crate::identities) Identity);

#[derive(Deserialize)]
#[serde(try_from = "Fields")]
pub(in crate::identities) struct TdxEntry(pub(in crate::identities) Identity);

#[derive(Clone, Copy, Deserialize)]
struct Hex<const N: usize>(#[serde(deserialize_with = "hex")] [u8; N]);

/// The fields of both kinds, since serde cannot refuse an unknown one beside a flattened part.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Fields {
    mrenclave: Option<Hex<32>>,
    mrsigner: Option<Hex<32>>,
    product_id: Option<u16>,
    min_svn: Option<u16>,
    mrtd: Option<Hex<48>>,
    rtmr0: Option<Hex<48>>,
    rtmr1: Option<Hex<48>>,
    rtmr2: Option<Hex<48>>,
    rtmr3: Option<Hex<48>>,
    platforms: Option<Vec<Hex<16>>>,
    tcb_statuses: Option<Vec<String>>,
    #[serde(default)]
    advisories: Vec<String>,
    #[serde(default)]
    min_tcb_evaluation: u32,
    max_tcb_age_days: Option<u32>,
}

impl TryFrom<Fields> for SgxEntry {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        match fields.code() {
            Some(AcceptedCode::Guest(_)) | None => {
                Err("give either mrenclave, or mrsigner, product-id and min-svn".into())
            }
            Some(code) => fields.identity(code).map(Self),
        }
    }
}

impl TryFrom<Fields> for TdxEntry {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        match fields.code() {
            Some(code @ AcceptedCode::Guest(_)) => fields.identity(code).map(Self),
            // MRTD covers only the firmware, which would boot any kernel.
            _ => Err("give mrtd and all of rtmr0 to rtmr3, and no field of an enclave".into()),
        }
    }
}

impl Fields {
    /// `None` unless the fields name code in just one way, and wholly.
    fn code(&self) -> Option<AcceptedCode> {
        let registers = [self.mrtd, self.rtmr0, self.rtmr1, self.rtmr2, self.rtmr3];
        let registers: Vec<_> = registers.into_iter().flatten().map(|Hex(it)| it).collect();
        match (self.mrenclave, self.mrsigner, self.product_id, self.min_svn, registers.len()) {
            (Some(Hex(measurement)), None, None, None, 0) => {
                Some(AcceptedCode::Measured(measurement))
            }
            (None, Some(Hex(signer)), Some(product), Some(least_svn), 0) => {
                Some(AcceptedCode::Signed { signer, product, least_svn })
            }
            (None, None, None, None, _) => registers.try_into().ok().map(AcceptedCode::Guest),
            _ => None,
        }
    }

    fn identity(self, code: AcceptedCode) -> Result<Identity, String> {
        let statuses = self.tcb_statuses.unwrap_or_else(|| vec![UP_TO_DATE.into()]);
        if statuses.is_empty() || !statuses.iter().all(|status| STATUSES.contains(&status.as_str()))
        {
            return Err(format!("tcb-statuses takes one or more of {}", STATUSES.join(", ")));
        }
        if self.platforms.as_ref().is_some_and(Vec::is_empty) {
            return Err("platforms takes one or more PPIDs; leave it out to accept any".into());
        }
        Ok(Identity {
            code,
            platforms: self.platforms.map(|ppids| ppids.into_iter().map(|Hex(it)| it).collect()),
            statuses,
            advisories: self.advisories,
            least_evaluation: self.min_tcb_evaluation,
            most_days: self.max_tcb_age_days.unwrap_or(DEFAULT_MOST_DAYS),
        })
    }
}
