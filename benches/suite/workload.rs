//! A made-up dictionary, and queries whose answers are known.

use std::cell::OnceCell;
use std::ops::Range;

use anyhow::{Result, ensure};
use circlegame_client::{Identifier, ProviderKey};
use circlegame_core::Representation;
use circlegame_core::encoding::Encoding;
use circlegame_host::Dictionary;
use circlegame_provider::{Builder, SecretKey};

use crate::harness::prepare;
use crate::settings::Settings;

/// Item number `n` of the made-up list, which holds the first `entries` of them.
pub(crate) fn item(n: u64) -> Identifier {
    Identifier::sha256(&bytemuck::cast([n, 0, 0, 0]))
}

/// Members and others in turn. There are enough that their slots do not stay in a cache.
pub(crate) struct Queries {
    items: Vec<Identifier>,
    expected: Vec<bool>,
}

impl Queries {
    /// `look_up` is a plain look-up, which tells which of the others are false positives.
    pub(crate) fn new(
        settings: &Settings,
        look_up: impl FnOnce(&[Identifier]) -> Vec<bool>,
    ) -> Result<Self> {
        let Settings { entries, fpr_bits, .. } = *settings;
        let number =
            |i: u64| if i.is_multiple_of(2) { i / 2 * 7919 % entries } else { entries + i };
        let items: Vec<_> =
            (0..4 * settings.largest_batch() as u64).map(number).map(item).collect();
        let expected = look_up(&items);
        ensure!(expected.iter().step_by(2).all(|is_listed| *is_listed), "a member reads as clear");
        let false_positives = expected.iter().skip(1).step_by(2).filter(|is| **is).count();
        let promised = (items.len() / 2) >> fpr_bits;
        ensure!(false_positives <= 2 * promised + 20, "too many others read as listed");
        Ok(Self { items, expected })
    }

    /// The queries with these numbers, in runs. After the last comes the first.
    pub(crate) fn runs(&self, mut numbers: Range<u64>) -> impl Iterator<Item = &[Identifier]> {
        std::iter::from_fn(move || {
            let rest = &self.items[(numbers.start % self.items.len() as u64) as usize..];
            let run = &rest[..rest.len().min((numbers.end - numbers.start) as usize)];
            numbers.start += run.len() as u64;
            (!run.is_empty()).then_some(run)
        })
    }

    /// Checks the answers to the queries with these numbers.
    pub(crate) fn check(
        &self,
        numbers: Range<u64>,
        answers: impl Iterator<Item = bool>,
    ) -> Result<()> {
        let first = (numbers.start % self.items.len() as u64) as usize;
        let expected = self.expected[first..].iter().chain(self.expected.iter().cycle());
        ensure!(answers.eq(expected.take(numbers.count()).copied()), "an answer is wrong");
        Ok(())
    }
}

pub(crate) struct Workload {
    pub(crate) dictionary: Dictionary,
    pub(crate) encoding: Encoding,
    pub(crate) provider: ProviderKey,
    pub(crate) queries: Queries,
}

impl Workload {
    fn new(settings: &Settings, representation: Representation) -> Result<Self> {
        let key = SecretKey::generate("bench")?;
        let builder = Builder::new()?.fpr_bits(settings.fpr_bits).representation(representation);
        let bytes = builder.add_all((0..settings.entries).map(item))?.into_bytes(&key)?;
        let dictionary = Dictionary::from_bytes(&bytes)?;
        let encoding = Encoding::from_header(dictionary.info().header().fields())?;
        let queries = Queries::new(settings, |items| {
            encoding.vartime_contains(dictionary.body(), items.iter().map(Identifier::digest))
        })?;
        Ok(Self { dictionary, encoding, provider: key.public_key(), queries })
    }
}

/// A workload that is built when a benchmark first needs it.
pub(crate) struct OnDemand {
    pub(crate) representation: Representation,
    settings: Settings,
    built: OnceCell<Workload>,
}

impl OnDemand {
    pub(crate) fn new(settings: Settings, representation: Representation) -> Self {
        Self { representation, settings, built: OnceCell::new() }
    }

    pub(crate) fn get(&self) -> Result<&Workload> {
        if let Some(workload) = self.built.get() {
            return Ok(workload);
        }
        let what = format!("Building the {} dictionary", self.representation);
        let workload = prepare(&what, || Workload::new(&self.settings, self.representation))?;
        Ok(self.built.get_or_init(|| workload))
    }
}
