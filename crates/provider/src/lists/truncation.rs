//! Tells whether a list's last line, which has no line end, was cut short.
//!
//! Many whole lists lack the last line end, so only a line that is unlike the rest counts.

use circlegame_core::Kind;

use super::Outcome;
use super::form::{Form, Top, is_address, starts_top};
use super::label::Label;
use super::lines::LastLine;
use super::words::{bare, hex_len, is_comment, is_hash, trim};

/// Remembers what the rows so far looked like, to compare the last line with them.
#[derive(Default)]
pub(super) struct TruncationCheck {
    line: u64,
    /// The last row's length, and whether it was rejected.
    len: usize,
    is_rejected: bool,
    /// Whether its line has an entry.
    has_entry: bool,
    /// The digits of the last hash on that line, and the digits that its label promised.
    digits: usize,
    promised: Option<usize>,
    /// The fewest and the most digits of the hashes that ended earlier lines.
    earlier: Option<(usize, usize)>,
    has_names: bool,
    has_addresses: bool,
    /// A table's only row with too few fields, if it has just one.
    pub(super) short_row: Option<u64>,
}

impl TruncationCheck {
    pub(super) fn add(&mut self, line: u64, len: usize, outcome: &Outcome) {
        if line != self.line {
            if self.digits > 0 {
                let (fewest, most) = self.earlier.unwrap_or((self.digits, self.digits));
                self.earlier = Some((fewest.min(self.digits), most.max(self.digits)));
            }
            (self.line, self.digits, self.has_entry) = (line, 0, false);
        }
        (self.len, self.promised) = (len, None);
        self.is_rejected = matches!(outcome, Outcome::Rejected(_));
        if let Outcome::Accepted(identifier) = outcome {
            self.has_entry = true;
            match identifier.kind() {
                Kind::DOMAIN => self.has_names = true,
                Kind::IP | Kind::NETWORK => self.has_addresses = true,
                kind if Label::Kind(kind).is_hash() => self.digits = len,
                _ => (),
            }
        }
    }

    /// Says that the row which starts on one line ends on another.
    pub(super) fn extend(&mut self, first: u64, last: u64) {
        for line in [Some(&mut self.line), self.short_row.as_mut()]
            .into_iter()
            .flatten()
            .filter(|line| **line == first)
        {
            *line = last;
        }
    }

    pub(super) fn label_last(&mut self, label: Label) {
        self.promised = match label {
            Label::Kind(Kind::MD5 | Kind::NTLM) => Some(32),
            Label::Kind(Kind::SHA1) => Some(40),
            Label::Kind(Kind::SHA256) => Some(64),
            _ => None,
        };
    }

    pub(super) fn is_cut(&self, ending: &LastLine) -> bool {
        // A cut within a character leaves its mark.
        let text = trim(ending.text.trim_end_matches('\u{fffd}'));
        if bare(text).is_empty() || is_comment(text) {
            return false;
        }
        let is_judged = self.line == ending.number;
        let has_entry = is_judged && self.has_entry;
        let lead = text.trim_end_matches(is_in_name);
        let word = text[lead.len()..].trim_start_matches('-');
        let is_word_judged = is_judged && (self.len == word.len() || !has_entry);
        let is_hex = !word.is_empty() && hex_len(word) == word.len() && word.len() < 64;
        let repeats_start = ending.previous.len() > text.len() && ending.previous.starts_with(text);

        let is_cut_rule =
            !has_entry && repeats_start || lacks_its_end(lead, word, &ending.previous);

        if self.short_row == Some(ending.number)
            || self.has_addresses && is_part_of_address(text, has_entry)
            || self.has_names && is_cut_rule
            || is_hex && self.earlier.is_none() && ends_run(lead, word)
        {
            true
        } else if is_hex && is_hash(word) {
            let usual = self.earlier.filter(|(fewest, most)| fewest == most).map(|(_, most)| most);
            is_word_judged && self.promised.or(usual).is_some_and(|digits| digits > word.len())
        } else if is_hex
            && is_judged
            && self.is_rejected
            && (self.len == word.len() || word.len() >= 16)
        {
            true
        } else if is_hex && (self.earlier.is_some() || self.digits > 0) {
            let stands_as_before = is_like_hash_line(text, &ending.previous);
            stands_as_before || !has_entry && leads_to_hash(lead, word)
        } else {
            self.has_names && is_word_judged && is_part_of_name(lead, word, self.is_rejected)
        }
    }
}

/// `192.0.2.0/2` would list a quarter of all addresses.
fn is_part_of_address(text: &str, has_entry: bool) -> bool {
    match text.split_once('/') {
        Some((address, len)) => {
            is_address(address) && (len.is_empty() || matches!(len, "1" | "2" | "3"))
        }
        None => !has_entry && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'),
    }
}

/// Whether a name stops within a defanging mark, or lacks what follows the one on the line before,
/// as the `^` of an ad blocker's rule.
fn lacks_its_end(lead: &str, name: &str, previous: &str) -> bool {
    let after_name = previous.strip_prefix(lead).map(|rest| rest.trim_start_matches(is_in_name));
    let is_rule = lead.ends_with(['|', '/', '"'])
        && (lead.contains(['=', ':']) || lead == "||")
        && !lead.contains("//");
    let is_record = lead.is_empty() && previous.to_lowercase().contains(" cname ");
    ["[", "[.", "[.]"].iter().any(|end| name.ends_with(end))
        || !name.is_empty()
            && (is_record
                || is_rule && after_name.is_some_and(|rest| rest.starts_with(['^', '/', '"'])))
}

/// Whether these digits are fewer than those of the two hashes before them on their line.
fn ends_run(lead: &str, digits: &str) -> bool {
    let mut words = lead.rsplit(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let last = words.next().unwrap_or_default();
    let before = words.next().unwrap_or_default();
    is_hash(last)
        && last.len() == before.len()
        && digits.len() < last.len()
        && words.next().is_none_or(|word| word.len() == last.len())
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || ".-_[]".contains(c)
}

/// Whether the line before has a hash where this one ends.
fn is_like_hash_line(text: &str, previous: &str) -> bool {
    let words = |line| {
        str::split(line, [' ', '\t', ',', ';', '|', '`', '"', '=', '*', ':', '(', ')'])
            .filter(|word| !word.is_empty())
    };
    let (ours, theirs): (Vec<_>, Vec<_>) = (words(text).collect(), words(previous).collect());
    let is_alike = |(one, other): (&&str, &&str)| {
        is_hash(one) == is_hash(other) && one.contains('.') == other.contains('.')
    };
    let Some((_, lead)) = ours.split_last() else { return false };
    theirs.get(lead.len()).is_some_and(|word| is_hash(word))
        && lead.iter().zip(&theirs).all(is_alike)
        && lead.iter().any(|word| is_hash(word) || word.contains('.'))
}

/// Whether the words before these hex digits, or the digits themselves, suggest a hash.
fn leads_to_hash(lead: &str, digits: &str) -> bool {
    let is_mixed = digits.contains(char::is_alphabetic) && digits.contains(char::is_numeric);
    let is_of_hash = |label: Label| label.is_hash() || label == Label::File;
    let has_colon = lead.trim_end().ends_with(':');
    !lead.contains(char::is_alphabetic)
        || Label::of_plain(lead).is_some_and(Label::is_hash)
        || lead.trim_end().ends_with('=') && lead.contains(')')
        // "Hashes in all: 25" is whole.
        || has_colon && is_of_hash(Label::of_prose(lead)) && !digits.bytes().all(|byte| byte.is_ascii_digit())
        || is_mixed && digits.len() > 8 && !lead.ends_with(['/', '\\', '=']) && Label::of_prose(lead) != Label::Other
}

fn is_part_of_name(lead: &str, word: &str, is_rejected: bool) -> bool {
    let top = word.rsplit(['.', ']']).next().unwrap_or(word);
    match Form::of(word) {
        _ if lead.contains(['/', '@', '+']) && !lead.contains("=/") => false,
        Form::Name { top: Top::Unknown, .. } => starts_top(top),
        Form::Word => is_rejected && !lead.trim_end().ends_with(char::is_alphabetic),
        _ => false,
    }
}
