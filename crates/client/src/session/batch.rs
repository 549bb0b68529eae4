//! The queries of one request, and the way back from their hits to its answers.

use std::sync::Arc;

use circlegame_core::Digest;
use circlegame_core::matching::{Family, Plan};
use circlegame_oblivious::{Secret, wipe};
use zeroize::Zeroizing;

use crate::{Answer, DictionaryInfo, Error, Identifier};

/// How many identifiers a request takes, and what they cost.
#[derive(Clone, Copy, Debug)]
pub(super) struct Capacity {
    pub(super) max_queries: usize,
    pub(super) queries_per_item: usize,
}

/// What a request's answers depend on, besides the hits.
pub(super) struct Batch {
    plan: Arc<Plan>,
    /// The identifiers of each item. Several are the hashes of a file or a password, and share the
    /// queries of one item.
    forms: usize,
    /// One for each item, if it has a single form and the dictionary has rules.
    families: Vec<Family>,
}

impl Capacity {
    /// The queries for this many identifiers, of which each `forms` are one item.
    pub(super) fn queries(self, identifiers: usize, forms: usize) -> usize {
        identifiers.div_ceil(forms) * self.queries_per_item.max(forms)
    }

    /// The most identifiers that make whole items.
    pub(super) fn identifiers(self, forms: usize) -> usize {
        self.max_queries / self.queries_per_item.max(forms) * forms
    }

    /// The same, but an error if not even one item fits.
    pub(super) fn check(self, forms: usize) -> Result<usize, Error> {
        let (queries, most) = (self.queries(forms, forms), self.max_queries);
        (queries <= most)
            .then(|| self.identifiers(forms))
            .ok_or(Error::TooManyQueries { queries, most })
    }
}

impl Batch {
    pub(super) fn new(
        plan: &Arc<Plan>,
        identifiers: &[Identifier],
        forms: usize,
    ) -> (Self, Zeroizing<Vec<Digest>>) {
        let mut batch = Self { plan: plan.clone(), forms, families: Vec::new() };
        if plan.queries_per_item() == 1 {
            let queries = identifiers.iter().map(|identifier| *identifier.exact_digest());
            return (batch, Zeroizing::new(queries.collect()));
        }
        let (items, width) = (identifiers.len().div_ceil(forms), batch.width());
        let mut queries = Zeroizing::new(vec![Digest::default(); items * width]);
        batch.families.reserve_exact(items);
        for (item, queries) in identifiers.chunks(forms).zip(queries.chunks_mut(width)) {
            batch.families.push(plan.expand(&item[0], queries));
            for (form, query) in item.iter().zip(queries) {
                *query = *form.exact_digest();
            }
        }
        (batch, queries)
    }

    /// From a record for each query, as `dictionary` gave them, to an answer for each identifier.
    pub(super) fn fold(
        &self,
        records: &[u8],
        record_len: usize,
        dictionary: &DictionaryInfo,
    ) -> Vec<Answer> {
        let (values, version) = (dictionary.values(), dictionary.version());
        let read = |record: &[u8]| Answer::read(record, values.as_ref(), version);
        if self.plan.queries_per_item() == 1 {
            return records.chunks(record_len).map(read).collect();
        }
        let items = records.chunks(self.width() * record_len);
        if self.forms > 1 {
            let forms = items.flat_map(|item| item.chunks(record_len).take(self.forms));
            return forms.map(read).collect();
        }
        let mut record = Zeroizing::new(vec![0; record_len]);
        let answer = |(item, family): (&[u8], &Family)| {
            let into = Secret::expose_into(&mut record, "it is the caller's answer");
            self.plan.fold(*family, Secret::slice(item), into);
            read(&record)
        };
        items.zip(&self.families).map(answer).collect()
    }

    fn width(&self) -> usize {
        self.plan.queries_per_item().max(self.forms)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        wipe(&mut self.families);
    }
}
