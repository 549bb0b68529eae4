//! What a header, a key, a type or a heading says of the values that it names.

use std::collections::HashMap;

use circlegame_core::Kind;

use super::contact;
use super::vocabulary::{Sense, Senses};

/// Longer text is no name, and only its end is read as a heading.
const MAX_LEN: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Label {
    Kind(Kind),
    /// Hashes whose length must tell their kind.
    Hash,
    /// Files, by their hashes or their names.
    File,
    /// Servers, by their names, addresses or URLs.
    Network,
    Email,
    Phone,
    /// Indicators of any sort.
    Value,
    /// The sort of another field's value.
    Type,
    /// The name of a file, a threat or a server.
    Name,
    Note,
    /// Hashes of something other than files, as imphashes and certificates' are.
    Lookalike,
    /// Hashes or URLs that may or may not be entries.
    Unclear,
    /// What must not be listed, as an allow-list or a victim.
    Harmless,
    /// What is only mentioned and is not malicious, such as a source or a package.
    Context,
    /// Values of another type that may look like ours, as file names and mutexes do.
    Other,
    Unknown,
}

impl Label {
    pub(super) const DOMAIN: Self = Self::Kind(Kind::DOMAIN);

    /// For the name of a column, a key or a type.
    pub(super) fn of(name: &str) -> Self {
        Self::of_name(name).0
    }

    /// As [`Self::of`], if every word is known.
    pub(super) fn of_plain(name: &str) -> Option<Self> {
        let (label, is_plain) = Self::of_name(name);
        is_plain.then_some(label)
    }

    /// For a heading, or the words before a value, which may be a sentence.
    pub(super) fn of_prose(text: &str) -> Self {
        let text = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_LEN))..];
        if let Some(label) = contact::label(text) {
            return label;
        }
        let senses = Senses::of(text);
        let is_one = senses.iter().count() == 1 && !senses.has(Sense::Measure);
        let label = match Self::of_senses(&senses) {
            _ if senses.has_unknown => Self::of_sentence(senses),
            // "Mail servers" heads entries, and "Blocklist, less false positives" is not an allow-list.
            Self::Context if !is_one => Self::of_sentence(senses),
            Self::Harmless if senses.iter().next() == Some(Sense::Value) => Self::Value,
            Self::Harmless if senses.has(Sense::Network) && senses.has(Sense::File) => {
                Self::Network
            }
            label => label,
        };
        // As in `MD5  Imphash`, which heads both.
        let names_ours = || {
            let text = text.to_lowercase().replace(" and ", ",").replace("  ", ",");
            text.split([',', ';', '|', '/', '&', '\t']).any(|part| Self::of(part).is_hash())
        };
        match label {
            Self::Lookalike if names_ours() => Self::Unclear,
            Self::Type | Self::Name | Self::Note => Self::Unknown,
            label => label,
        }
    }

    pub(super) fn is_hash(self) -> bool {
        matches!(self, Self::Hash | Self::Kind(Kind::MD5 | Kind::SHA1 | Kind::SHA256 | Kind::NTLM))
    }

    /// Whether a name that is not defanged is expected here.
    pub(super) fn takes_names(self) -> bool {
        matches!(self, Self::DOMAIN | Self::Network | Self::Value)
    }

    pub(super) fn takes_entries(self) -> bool {
        matches!(self, Self::Kind(_) | Self::Hash) || self.takes_names()
    }

    /// A list may have its authors' beside its entries, so these labels do not always take entries.
    pub(super) fn is_contact(self) -> bool {
        matches!(self, Self::Email | Self::Phone)
    }

    /// The label, and whether every word is known.
    fn of_name(name: &str) -> (Self, bool) {
        if name.len() > MAX_LEN {
            return (Self::Unknown, false);
        } else if let Some(label) = contact::label(name) {
            return (label, true);
        }
        let senses = Senses::of(name);
        let label = Self::of_senses(&senses);
        (label, !senses.has_unknown && label != Self::Unknown)
    }

    fn of_senses(senses: &Senses) -> Self {
        let has = |sense| senses.has(sense);
        let first = senses.iter().next();
        let last = senses.iter().next_back().filter(|_| !senses.ends_unknown);
        let hash = Self::of_hashes(senses);
        let is_of_servers = has(Sense::Domain) || has(Sense::Network);
        match last {
            Some(Sense::Type) => Self::Type,
            Some(Sense::Value) if first == Some(Sense::Type) => Self::Type,
            _ if has(Sense::Harmless) => Self::Harmless,
            _ if first == Some(Sense::Victim)
                && matches!(last, Some(Sense::Domain | Sense::Network | Sense::Victim))
                && !senses.has_unknown =>
            {
                Self::Harmless
            }
            _ if has(Sense::Lookalike)
                && (first != Some(Sense::File) || hash.is_some() || senses.iter().count() < 3) =>
            {
                Self::Lookalike
            }
            _ if has(Sense::Certificate)
                && !has(Sense::File)
                && (hash.is_some() || !is_of_servers) =>
            {
                Self::Lookalike
            }
            // A sample's ID is often its hash.
            Some(Sense::Token) if first != Some(Sense::File) => Self::Other,
            Some(Sense::Measure) if !matches!(hash, Some(Self::Kind(_))) => Self::Context,
            Some(Sense::Value) if first == Some(Sense::Measure) && hash.is_none() => Self::Context,
            _ if hash.is_some() && has(Sense::Parent) => Self::Unclear,
            _ if hash.is_some_and(Self::is_hash) && has(Sense::Domain) => Self::Value,
            _ if hash.is_some() => hash.unwrap_or(Self::Hash),
            Some(Sense::Note) => Self::Note,
            Some(Sense::FileName) => Self::Other,
            _ if has(Sense::Context) || has(Sense::Victim) && !senses.has_unknown => Self::Context,
            // As PhishTank's `phish_detail_url`.
            Some(Sense::Network) if has(Sense::Note) && !has(Sense::Domain) => Self::Context,
            _ if has(Sense::Domain) && !has(Sense::Network) && !senses.has_unknown => Self::DOMAIN,
            _ if is_of_servers => Self::Network,
            _ if has(Sense::FileName) || has(Sense::File) && has(Sense::Name) => Self::Other,
            _ if has(Sense::File) => Self::File,
            Some(Sense::Password) => Self::Other,
            _ if senses.surely_has(Sense::Token) && last.is_some() => Self::Other,
            Some(Sense::Name) if has(Sense::Token) => Self::Other,
            _ if has(Sense::Note) => Self::Note,
            _ if has(Sense::Value) && last.is_some() => Self::Value,
            _ if has(Sense::Name) => Self::Name,
            _ => Self::Unknown,
        }
    }

    /// The first noun is the subject: "Domains that spoof legitimate sites" lists domains.
    fn of_sentence(senses: Senses) -> Self {
        let opening = senses.iter().next().filter(|_| !senses.starts_unknown);
        let ends_in_token = senses.iter().next_back() == Some(Sense::Token) && !senses.ends_unknown;
        let senses = senses.in_sentence();
        let has = |sense| senses.has(sense);
        let opening = opening.filter(|sense| has(*sense));
        let is_of_files = has(Sense::File) || has(Sense::Value);
        let subject = senses.iter().find_map(|sense| match sense {
            // As in "Traffic to legitimate domains".
            Sense::Network if has(Sense::Harmless) => None,
            Sense::Domain | Sense::Network => Some(Self::Network),
            Sense::Harmless | Sense::Context => Some(Self::Context),
            Sense::FileName => Some(Self::Other),
            Sense::Token if !is_of_files => Some(Self::Other),
            Sense::File => Some(Self::File),
            _ => None,
        });
        match (subject, Self::of_hashes(&senses)) {
            _ if opening == Some(Sense::Harmless) && !(has(Sense::Network) && has(Sense::File)) => {
                Self::Harmless
            }
            _ if (has(Sense::Lookalike) || opening == Some(Sense::Certificate)) && !is_of_files => {
                Self::Lookalike
            }
            (Some(Self::Network), _) if !has(Sense::Certificate) => Self::Network,
            _ if has(Sense::Lookalike) && opening != Some(Sense::File) => Self::Unclear,
            _ if has(Sense::Certificate) && !is_of_files => Self::Unclear,
            (_, Some(Self::Kind(Kind::NTLM))) => Self::Unclear,
            (_, Some(hash)) => hash,
            (None, None) if ends_in_token => Self::Other,
            (subject, None) => subject.unwrap_or(Self::Unknown),
        }
    }

    fn of_hashes(senses: &Senses) -> Option<Self> {
        let mut kinds = senses.iter().filter_map(|sense| match sense {
            Sense::Algorithm(kind) => Some(kind),
            _ => None,
        });
        let has_other = senses.has(Sense::OtherAlgorithm);
        match kinds.next() {
            Some(kind) if !has_other && kinds.all(|other| other == kind) => Some(Self::Kind(kind)),
            Some(_) => Some(Self::Hash),
            None if has_other => Some(Self::Lookalike),
            None => senses.has(Sense::Hash).then_some(Self::Hash),
        }
    }
}

/// The labels of the keys and types that a list repeats in every record.
#[derive(Default)]
pub(super) struct Labels(HashMap<String, (Label, bool)>);

impl Labels {
    const CAPACITY: usize = 1 << 12;

    pub(super) fn of(&mut self, name: &str) -> Label {
        self.look_up(name).0
    }

    pub(super) fn of_plain(&mut self, name: &str) -> Option<Label> {
        let (label, is_plain) = self.look_up(name);
        is_plain.then_some(label)
    }

    /// For a row's type or a list's key, which may instead name a threat, as "password stealer" does.
    pub(super) fn of_type(&mut self, name: &str) -> Label {
        match self.look_up(name) {
            // MISP's types for victims.
            _ if name.starts_with("target-") => Label::Other,
            (label, true)
            | (label @ (Label::Kind(_) | Label::Hash | Label::Lookalike | Label::Network), _) => {
                label
            }
            (label @ (Label::Other | Label::Harmless), _) if Label::of_prose(name) == label => {
                label
            }
            _ => Label::Unknown,
        }
    }

    fn look_up(&mut self, name: &str) -> (Label, bool) {
        if name.len() > MAX_LEN {
            return (Label::Unknown, false);
        } else if let Some(known) = self.0.get(name) {
            return *known;
        } else if self.0.len() == Self::CAPACITY {
            self.0.clear();
        }
        let found = Label::of_name(name);
        self.0.insert(name.into(), found);
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_one_label_in_any_spelling() {
        for (names, label) in [
            (
                "SHA-256,sha256_hash,FileHash-SHA256,sha256sums,Payload SHA 256",
                Label::Kind(Kind::SHA256),
            ),
            ("Dropper Hash,checksums,MD5/SHA1,hashes", Label::Hash),
            ("domain_name,Hostnames,FQDN", Label::DOMAIN),
            ("C&C servers,ip:port,c2,domain|ip,Websites", Label::Network),
            ("ioc_type,Type of indicator,iocType,Algorithm", Label::Type),
            ("ja3_md5,Cert SHA1,imphash,sha3_384_hash,x509-fingerprint-sha1", Label::Lookalike),
            ("File name,file_path_name,Mutexes,domain_id,DLL name", Label::Other),
            ("name server,pkg_name,first_seen,source_url", Label::Context),
            ("false_positives,Victim domain", Label::Harmless),
        ] {
            for name in names.split(',') {
                assert_eq!((name, Label::of(name)), (name, label));
                assert_eq!((name, Label::of(&name.to_uppercase())), (name, label));
            }
        }
    }
}
