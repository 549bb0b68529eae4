//! What a heading says of the lines below it, and how far that reaches.

use circlegame_core::Kind;

use super::Style;
use crate::lists::Reader;
use crate::lists::form::{Form, Top};
use crate::lists::label::Label;
use crate::lists::phrase::Value;

#[derive(Clone, Copy)]
pub(in crate::lists::formats) struct Section {
    pub(in crate::lists::formats) label: Label,
    /// Whether only another heading ends it, as in Markdown.
    pub(in crate::lists::formats) is_marked: bool,
    last: Option<Last>,
    /// The digits of the hashes that a heading excluded, before a gap put its reach in doubt.
    doubted_digits: Option<usize>,
}

/// What the last line with a value had.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Last {
    Hash(usize),
    Domain,
    File,
    Other,
}

impl Last {
    pub(super) fn of(value: &Value<'_>, has_row: bool) -> Self {
        match value.form {
            Form::Hash => Self::Hash(value.text.len()),
            Form::Name { top: Top::Domain, .. } => Self::Domain,
            Form::Name { .. } if has_row && value.label.takes_names() => Self::Domain,
            Form::Name { top: Top::File | Top::OftenFile, .. } | Form::Path => Self::File,
            _ => Self::Other,
        }
    }
}

impl Default for Section {
    fn default() -> Self {
        Self::new(Label::Unknown)
    }
}

impl Section {
    pub(super) fn new(label: Label) -> Self {
        Self { label, is_marked: false, last: None, doubted_digits: None }
    }

    /// `--kind` overrules a heading, and no heading excludes a query.
    pub(in crate::lists::formats) fn headed(label: Label, reader: &Reader) -> Self {
        let is_of_hashes = label.is_hash() || matches!(label, Label::Lookalike | Label::Unclear);
        Self::new(match label {
            _ if reader.is_for_queries() && label != Label::Hash => Label::Unknown,
            _ if is_of_hashes && reader.kind.is_some_and(|kind| Label::Kind(kind).is_hash()) => {
                Label::Hash
            }
            Label::File | Label::Context
                if reader.kind.is_some_and(|kind| !Label::Kind(kind).is_hash()) =>
            {
                Label::Unknown
            }
            label => label,
        })
    }

    pub(in crate::lists::formats) fn excludes(&self) -> bool {
        matches!(self.label, Label::Lookalike | Label::Harmless | Label::Unclear)
    }

    pub(super) fn has_hash(&self) -> bool {
        matches!(self.last, Some(Last::Hash(_)))
    }

    pub(super) fn add(&mut self, last: Last) {
        if self.has_hash() && !matches!(last, Last::Hash(_)) && self.excludes() {
            self.end_block();
        }
        self.last = Some(last);
    }

    /// Ends a heading that excludes values, or marks it as unclear if it may still apply.
    pub(super) fn end_block(&mut self) {
        let last = self.last.take();
        match (self.label, last) {
            _ if self.is_marked => (),
            (Label::Lookalike, Some(Last::Hash(digits))) => {
                (self.label, self.doubted_digits) = (Label::Unclear, Some(digits));
            }
            (Label::Lookalike, Some(_)) => self.label = Label::Unclear,
            (Label::Harmless | Label::Context | Label::Other, Some(_)) => {
                self.label = Label::Unknown
            }
            _ => (),
        }
    }

    /// The label for the next line. Without a heading, its neighbours tell a domain from a file.
    pub(super) fn outer(&self, style: &Style) -> Label {
        match (self.label, self.last) {
            (Label::Unknown | Label::Value, Some(Last::File)) if style.has_files => Label::File,
            (Label::Unknown | Label::Value | Label::Network | Label::Hash | Label::Kind(_), _)
                if style.is_names && self.label != Label::Kind(Kind::NTLM) =>
            {
                Label::DOMAIN
            }
            (Label::Unknown | Label::Value, _) if style.links.are_most => Label::Network,
            (Label::Unknown | Label::Value | Label::File | Label::Hash, Some(Last::Domain)) => {
                Label::Network
            }
            (label, _) => label,
        }
    }

    /// Removes the heading's label from hashes that the heading probably does not describe.
    pub(super) fn settle(&mut self, text: &str, found: &mut [Value<'_>]) {
        let hashes = found.iter().filter(|value| value.form == Form::Hash).count();
        for value in
            found.iter_mut().filter(|value| value.form == Form::Hash && value.label == self.label)
        {
            value.label = match self.label {
                // Under "File names", a hash beside a name is that file's.
                Label::Other
                    if text.len() > value.text.len() + 6 && (hashes > 1 || text.contains('.')) =>
                {
                    Label::Unknown
                }
                // Mutexes and IDs are as long as an MD5. A longer hash is more likely a file's.
                Label::Other if value.text.len() > 32 => Label::Unknown,
                Label::Lookalike if hashes > 1 => Label::Unclear,
                Label::Unclear
                    if self.doubted_digits.is_some_and(|digits| digits != value.text.len()) =>
                {
                    Label::Unknown
                }
                label => label,
            };
        }
        if self.label == Label::Other
            && found.iter().any(|value| value.form == Form::Hash && value.label == Label::Unknown)
        {
            self.label = Label::Unknown;
        }
    }
}
