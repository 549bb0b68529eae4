//! The one place that decides what a value is, from its form and its label.

use circlegame_core::defang::is_defanged;
use circlegame_core::{Identifier, IdentifierError, Kind};

use super::error::{Cause, Flaw};
use super::exceptions::Reach;
use super::form::{Form, OFTEN_EXTENSIONS, Top, is_top, name_within};
use super::label::Label;
use super::network::{is_one_email, is_url_cell, range};
use super::phrase::{Value, values};
use super::sink::Sink;
use super::words::{
    bare, has_extension, has_hex_run, is_hash, is_missing, strip_prefix_in_any_case,
};
use super::{Format, Outcome, Reader, RowError, Skip};

impl Sink<'_> {
    /// Reads a field that should hold entries, and says whether it had a value. One that gives no
    /// entry gets a row that says why.
    pub(super) fn cell(&mut self, line: u64, text: &str, label: Label) -> Result<bool, Cause> {
        let text = bare(text);
        let whole = |form| Value { text, form, label, is_in_prose: false };
        match label {
            _ if is_missing(text) => return Ok(false),
            Label::Phone | Label::Kind(Kind::PHONE) => {
                return self.phones(line, text, label).map(|()| true);
            }
            Label::Email if is_hash(text) => return Ok(false),
            _ if is_hash(text) => return self.value(line, whole(Form::Hash)),
            _ if label.is_hash() || label == Label::File => (),
            _ if is_url_cell(text) => return self.value(line, whole(Form::Url)),
            _ if is_one_email(text) => return self.value(line, whole(Form::Email)),
            _ if range(text).is_some() => return self.value(line, whole(Form::Address)),
            Label::Value if self.reader.takes_as_phone(text) => {
                return self.phones(line, text, label).map(|()| true);
            }
            // A word alone, or a path, would pass for a host.
            Label::Kind(Kind::URL)
                if text.contains('.') && !text.contains([' ', '\n']) && !text.starts_with('/') =>
            {
                return self.entry(line, Kind::URL, text).map(|()| true);
            }
            _ => (),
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
        let mut found = values(text, label);
        for value in found.iter_mut().filter(|value| value.form.is_of_network()) {
            // As in `Support <help@example.org>`.
            value.is_in_prose &= !matches!(label, Label::Email | Label::Kind(Kind::EMAIL));
        }
        // Beside hashes or files, a link most often leads to an analysis.
        if label.is_hash() || label == Label::File {
            found.retain(|value| !value.form.is_of_network() || is_defanged(value.text));
        }
        if self.values(line, &found)? {
            return Ok(true);
        }
        let outcome = match label {
            Label::DOMAIN if found.iter().any(|value| value.form.is_domain()) => {
                Flaw::InProse.into()
            }
            Label::Network | Label::File | Label::Email => return Ok(false),
            _ => Outcome::Rejected(self.reader.fault(text, found.first(), label)),
        };
        self.put(line, text.as_bytes(), outcome).map(|()| true)
    }

    /// Reads a field that was not meant for entries, in case it plainly holds some.
    pub(super) fn stray(&mut self, line: u64, text: &str, label: Label) -> Result<bool, Cause> {
        let mut found = if may_hold_entry(text) { values(text, label) } else { Vec::new() };
        found.retain(|value| {
            value.form.is_plain_entry() || value.form.is_of_network() && is_defanged(value.text)
        });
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
            Form::Url | Form::Address | Form::Email => return self.network_value(line, value),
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
        let reader = self.reader;
        // Only the list itself can ask for a top-level domain. In a hosts file, `dev` is a machine.
        let is_for_top = has_subdomains && !reader.is_for_queries() && is_top(name);
        let has_subdomains = (has_subdomains || reader.has_subdomains) && !reader.is_for_queries();
        let outcome = match reader.marked(Kind::DOMAIN, name) {
            Outcome::Rejected(_) if is_for_top => {
                Identifier::subdomains(name).map_err(Into::into).into()
            }
            Outcome::Rejected(_) if name.contains('\u{fffd}') => Flaw::NotUtf8.into(),
            Outcome::Rejected(_) => Outcome::Rejected(reader.fault(
                name,
                Some(&Value::alone(name, Label::DOMAIN)),
                Label::DOMAIN,
            )),
            outcome => outcome,
        };
        let (Outcome::Accepted(entry), true) = (&outcome, has_subdomains) else {
            return self.put(line, name.as_bytes(), outcome);
        };
        let rule = entry.with_subdomains();
        self.with_exceptions(|sink| {
            // Older clients know no rules, and find only the name's own entry.
            if rule.is_none() || !reader.is_for_exclusions {
                sink.put(line, name.as_bytes(), outcome)?;
            }
            rule.map_or(Ok(()), |rule| sink.put(line, name.as_bytes(), Ok(rule)))
        })
    }

    /// A name, a zone or a network that its list lets through.
    pub(super) fn exception(
        &mut self,
        line: u64,
        text: &str,
        exception: Result<Identifier, RowError>,
        reach: Reach,
    ) -> Result<(), Cause> {
        let outcome = match exception {
            Ok(exception) if self.reader.is_for_exclusions => Outcome::Accepted(exception),
            Ok(exception) => {
                self.collection.pending.exceptions.add(exception, reach);
                Outcome::Skipped(Skip::Exception)
            }
            Err(_) => Outcome::Skipped(Skip::OtherType),
        };
        self.put(line, text.as_bytes(), outcome)
    }
}

/// A quick test that most text with no hash and no defanged name fails.
pub(super) fn may_hold_entry(text: &str) -> bool {
    memchr::memchr3(b'[', b'(', b'{', text.as_bytes()).is_some()
        || has_hex_run(text)
        || memchr::memchr2_iter(b'x', b'X', text.as_bytes())
            .any(|at| strip_prefix_in_any_case(&text[at..], "xxp").is_some())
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
            Label::Harmless if !self.takes_harmless() => Outcome::Skipped(Skip::Withdrawn),
            Label::Unclear => Flaw::Unclear.into(),
            _ if self.format == Some(Format::Domains) => Flaw::NotAsked.into(),
            Label::Kind(Kind::NTLM) => self.marked(Kind::NTLM, text),
            // Reports often mislabel a hash, whose length then tells the truth.
            Label::Kind(_) if label.is_hash() => self.marked(by_length, text),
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
            (Label::Harmless, _) if !self.takes_harmless() => {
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
    pub(super) fn fault(&self, text: &str, first: Option<&Value<'_>>, label: Label) -> RowError {
        let kind = match label {
            Label::Kind(kind) => Some(kind),
            _ => self.kind,
        };
        let (text, form) = first.map_or((text, Form::Word), |value| (value.text, value.form));
        match form {
            Form::Url | Form::Address | Form::Email => Flaw::NotAsked.into(),
            Form::Shortened => Flaw::Shortened.into(),
            Form::Joined => Flaw::Joined.into(),
            Form::Path | Form::Name { top: Top::File | Top::OftenFile, .. } => {
                Flaw::FileName.into()
            }
            Form::Name { top: Top::Unknown, .. } if kind.is_none() => Flaw::UnknownTop.into(),
            _ => match kind {
                Some(Kind::DOMAIN) if form != Form::Hex => IdentifierError::NotDomain.into(),
                Some(Kind::URL) => IdentifierError::NotUrl.into(),
                Some(kind) if kind != Kind::DOMAIN => {
                    self.parse(kind, text.as_bytes()).err().unwrap_or(Flaw::NoEntry.into())
                }
                _ if form == Form::Hex || label.is_hash() => {
                    self.hash(text).err().unwrap_or(Flaw::NoEntry.into())
                }
                _ => Flaw::NoEntry.into(),
            },
        }
    }

    /// Whether a value of this form is worth a query, in a place that need not hold any.
    pub(super) fn may_ask(&self, form: Form) -> bool {
        let kind = match form {
            Form::Hash => return true,
            Form::Url => Kind::URL,
            Form::Address => Kind::IP,
            Form::Email => Kind::EMAIL,
            _ => Kind::DOMAIN,
        };
        !self.is_for_queries() || self.holds(kind)
    }
}
