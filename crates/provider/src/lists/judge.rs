//! The one place that decides what a value is, from its form and its label.

use circlegame_core::{IdentifierError, Kind};

use super::error::{Cause, Flaw};
use super::form::{Form, OFTEN_EXTENSIONS, Top, name_within};
use super::identify::parse;
use super::label::Label;
use super::phrase::{Value, values};
use super::sink::Sink;
use super::words::{bare, has_extension, has_hex_run, is_hash, is_missing};
use super::{Format, Outcome, Reader, Skip};

impl Sink<'_> {
    /// Reads a field that should hold entries, and says whether it had a value. One that gives no
    /// entry gets a row that says why.
    pub(super) fn cell(&mut self, line: u64, text: &str, label: Label) -> Result<bool, Cause> {
        let text = bare(text);
        if is_hash(text) {
            return self.value(line, Value { text, form: Form::Hash, label, is_in_prose: false });
        } else if is_missing(text) {
            return Ok(false);
        }
        // A narrow column wraps a long hash.
        if label == Label::Kind(Kind::SHA256)
            && text.len() < 80
            && let joined = text.replace(char::is_whitespace, "")
            && joined.len() == 64
            && is_hash(&joined)
        {
            return self.value(line, Value::alone(&joined, label));
        }
        let found = values(text, label);
        if self.values(line, &found)? {
            return Ok(true);
        }
        let is_elsewhere = |value: &Value<'_>| matches!(value.form, Form::Url | Form::Address);
        let outcome = match label {
            Label::DOMAIN if found.iter().any(|value| value.form.is_domain()) => {
                Flaw::InProse.into()
            }
            Label::Network | Label::Value
                if found.iter().any(is_elsewhere)
                    && (label == Label::Network || !self.reader.is_for_queries()) =>
            {
                Outcome::Skipped(Skip::UrlOrAddress)
            }
            Label::Network | Label::File => return Ok(false),
            _ => Outcome::Rejected(self.reader.fault(text, found.first(), label)),
        };
        self.put(line, text.as_bytes(), outcome).map(|()| true)
    }

    /// Reads a field that was not meant for entries, in case it plainly holds some.
    pub(super) fn stray(&mut self, line: u64, text: &str, label: Label) -> Result<bool, Cause> {
        let mut found = plain_entries(text, label);
        // A hash there may be the ID of a reference or a user. A defanged name is still an entry.
        found.retain(|value| {
            self.reader.may_ask(value.form) && (label != Label::Context || value.form != Form::Hash)
        });
        self.values(line, &found)
    }

    /// Says whether any of them got a row.
    pub(super) fn values(&mut self, line: u64, values: &[Value<'_>]) -> Result<bool, Cause> {
        values.iter().try_fold(false, |any, value| Ok(self.value(line, *value)? | any))
    }

    /// Says whether it got a row. A word that does not even look like an entry gets none.
    pub(super) fn value(&mut self, line: u64, value: Value<'_>) -> Result<bool, Cause> {
        match value.form {
            Form::Hash => {
                let outcome = self.reader.judge_hash(value);
                self.put(line, value.text.as_bytes(), outcome)?;
                self.truncation.label_last(value.label);
            }
            Form::Name { top, is_defanged } => {
                match self.reader.judge_name(value, top, is_defanged) {
                    NameDecision::Entry => self.name(line, value.text)?,
                    NameDecision::NotADomain => return Ok(false),
                    NameDecision::LeftOut(outcome) => {
                        self.put(line, value.text.as_bytes(), outcome)?
                    }
                }
            }
            Form::Joined
                if value.label == Label::DOMAIN && has_extension(value.text, OFTEN_EXTENSIONS) =>
            {
                self.name(line, value.text)?;
            }
            Form::Hex | Form::Shortened if value.label.is_hash() => {
                let why = self.reader.fault(value.text, Some(&value), value.label);
                self.put(line, value.text.as_bytes(), Outcome::Rejected(why))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A name that the format's own syntax marks as one. It may have a wildcard.
    pub(super) fn name(&mut self, line: u64, word: &str) -> Result<(), Cause> {
        let (name, has_subdomains) = name_within(word);
        self.name_or_rule(line, name, has_subdomains)
    }

    pub(super) fn name_or_rule(
        &mut self,
        line: u64,
        name: &str,
        has_subdomains: bool,
    ) -> Result<(), Cause> {
        let outcome = match self.reader.marked(Kind::DOMAIN, name) {
            Outcome::Rejected(_) if name.contains('\u{fffd}') => Flaw::NotUtf8.into(),
            Outcome::Rejected(_) => Outcome::Rejected(self.reader.fault(
                name,
                Some(&Value::alone(name, Label::DOMAIN)),
                Label::DOMAIN,
            )),
            outcome => outcome,
        };
        let has_subdomains = has_subdomains && matches!(outcome, Outcome::Accepted(_));
        self.put(line, name.as_bytes(), outcome)?;
        if has_subdomains {
            self.put(line, name.as_bytes(), Outcome::Skipped(Skip::Subdomains))
        } else {
            Ok(())
        }
    }
}

/// A quick test that most text with no hash and no defanged name fails.
pub(super) fn may_hold_entry(text: &str) -> bool {
    memchr::memchr3(b'[', b'(', b'{', text.as_bytes()).is_some() || has_hex_run(text)
}

/// The whole hashes and defanged names in a text.
pub(super) fn plain_entries(text: &str, label: Label) -> Vec<Value<'_>> {
    if !may_hold_entry(text) {
        return Vec::new();
    }
    let mut found = values(text, label);
    found.retain(|value| value.form.is_plain_entry());
    found
}

/// What to do with a word that has the form of a domain name.
enum NameDecision {
    Entry,
    /// It gets a row that says why.
    LeftOut(Outcome),
    /// It gets no row, as a file's name or a word of a sentence does not.
    NotADomain,
}

impl Reader {
    fn judge_hash(&self, Value { text, label, .. }: Value<'_>) -> Outcome {
        let by_length = match text.len() {
            32 => Kind::MD5,
            40 => Kind::SHA1,
            _ => Kind::SHA256,
        };
        match label {
            Label::Lookalike | Label::Other => Outcome::Skipped(Skip::OtherType),
            Label::Harmless if !self.is_for_queries() => Outcome::Skipped(Skip::Withdrawn),
            Label::Unclear => Flaw::Unclear.into(),
            _ if self.format == Some(Format::Domains) => Flaw::NotAsked.into(),
            Label::Kind(Kind::NTLM) => self.marked(Kind::NTLM, text),
            // Reports often mislabel a hash, whose length then tells the truth.
            Label::Kind(kind) if kind != Kind::DOMAIN => self.marked(by_length, text),
            _ if self.kind == Some(Kind::DOMAIN) => Flaw::NotAsked.into(),
            _ => self.hash(text).into(),
        }
    }

    fn judge_name(&self, value: Value<'_>, top: Top, is_defanged: bool) -> NameDecision {
        let is_of_files =
            matches!(value.label, Label::File | Label::Other) || value.label.is_hash();
        let is_unasked = self.format == Some(Format::Hashes)
            || self.kind.is_some_and(|kind| kind != Kind::DOMAIN) && value.label != Label::DOMAIN;
        let decision = match (value.label, top) {
            (_, Top::File) => NameDecision::NotADomain,
            (_, Top::OftenFile) if is_of_files => NameDecision::NotADomain,
            (Label::File | Label::Other, Top::Unknown) => NameDecision::NotADomain,
            (Label::Other, Top::SometimesFile) => NameDecision::NotADomain,
            _ if value.is_in_prose && !is_defanged => NameDecision::NotADomain,
            (Label::Harmless, _) if !self.is_for_queries() => {
                NameDecision::LeftOut(Outcome::Skipped(Skip::Withdrawn))
            }
            _ if is_defanged => NameDecision::Entry,
            (Label::DOMAIN, _) => NameDecision::Entry,
            (_, Top::Unknown) => NameDecision::NotADomain,
            (_, Top::SometimesFile) if is_of_files => NameDecision::LeftOut(Flaw::MaybeFile.into()),
            (Label::Other | Label::Context | Label::Lookalike, _) => {
                NameDecision::LeftOut(Flaw::OnlyMentioned.into())
            }
            (Label::Network, _) => NameDecision::Entry,
            (_, Top::OftenFile) => NameDecision::LeftOut(Flaw::MaybeFile.into()),
            _ => NameDecision::Entry,
        };
        match decision {
            NameDecision::Entry if is_unasked => NameDecision::LeftOut(Flaw::NotAsked.into()),
            decision => decision,
        }
    }

    /// Why a text that should be an entry is none, going by its first value.
    pub(super) fn fault(
        &self,
        text: &str,
        first: Option<&Value<'_>>,
        label: Label,
    ) -> super::RowError {
        let kind = match label {
            Label::Kind(kind) => Some(kind),
            _ => self.kind,
        };
        let (text, form) = first.map_or((text, Form::Word), |value| (value.text, value.form));
        match form {
            Form::Url => Flaw::Url.into(),
            Form::Address => Flaw::Address.into(),
            Form::Email => Flaw::Email.into(),
            Form::Shortened => Flaw::Shortened.into(),
            Form::Joined => Flaw::Joined.into(),
            Form::Path | Form::Name { top: Top::File | Top::OftenFile, .. } => {
                Flaw::FileName.into()
            }
            Form::Name { top: Top::Unknown, .. } if kind.is_none() => Flaw::UnknownTop.into(),
            _ => match kind {
                Some(Kind::DOMAIN) if form != Form::Hex => IdentifierError::NotDomain.into(),
                Some(kind) if kind != Kind::DOMAIN => {
                    parse(kind, text.as_bytes()).err().unwrap_or(Flaw::NoEntry.into())
                }
                _ if form == Form::Hex || label.is_hash() => {
                    self.hash(text).err().unwrap_or(Flaw::NoEntry.into())
                }
                _ => Flaw::NoEntry.into(),
            },
        }
    }

    /// Whether a value of this form is worth a query, in a place that need not hold any.
    fn may_ask(&self, form: Form) -> bool {
        !self.is_for_queries() || form == Form::Hash || self.holds(Kind::DOMAIN)
    }
}
