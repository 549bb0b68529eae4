//! Tells whether a list's hashes are those of files, where its first lines show that.

use circlegame_core::Purpose;

use super::form::Form;
use super::formats::checksums;
use super::label::Label;
use super::lines::Line;
use super::phrase::values;
use super::vocabulary::{Sense, Senses};
use super::words::{bare, fold, has_hex_run, is_among, is_comment};

/// Words that only a list of threats has, beside those for files and their other hashes.
const THREAT_WORDS: &str = "malware malwarebazaar virusshare virustotal threatfox loki trojan ransomware \
    backdoor stealer ioc iocs indicator indicators pkg package";

/// The most of a line that is looked at, since a JSON file may be one line.
const MAX_LEN: usize = 1 << 10;

/// The most lines with words that are looked at.
const MAX_LINES: usize = 40;

pub(super) fn of(head: &[Line<'_>]) -> Option<Purpose> {
    let mut names_files = false;
    let mut names_passwords = false;
    let mut labels_passwords = false;
    let worded = head.iter().map(Line::text).filter(|text| Form::of(bare(text)) != Form::Hash);
    for text in worded.take(MAX_LINES) {
        let text = &text[..text.floor_char_boundary(MAX_LEN)];
        let has_hash = has_hex_run(text) && !is_comment(text);
        let forms: Vec<_> = values(text, Label::Unknown).iter().map(|value| value.form).collect();
        if checksums::is_of_file(bare(text))
            || has_hash && forms.iter().any(|form| form.is_file())
            || forms.iter().any(|form| form.is_defanged())
        {
            return Some(Purpose::Files).filter(|_| !names_passwords || !labels_passwords);
        }
        let senses = Senses::of(text);
        names_passwords |= senses.has(Sense::Password);
        labels_passwords |= text.split([',', ';', '\t', '|', ':']).any(|name| {
            Label::of_plain(name).is_some_and(Label::is_hash)
                && Senses::of(name).has(Sense::Password)
        });
        // A list with both MD5 and SHA-256 is of files, since password lists use one hash.
        names_files |=
            ["md5", "sha256"].iter().all(|name| fold(text).contains(name)) && !is_comment(text);
        let is_threat = |word: &str| is_among(word, THREAT_WORDS);
        names_files |= senses.has(Sense::Lookalike)
            || text.split(|c: char| !c.is_alphanumeric()).any(is_threat);
        // A comment such as "this file has 20 hashes" is about the list.
        let is_label = |name: &str| {
            let senses = Senses::of(name);
            !senses.has_unknown && (senses.has(Sense::File) || senses.has(Sense::FileName))
        };
        names_files |= text.split([',', ';', '\t', '|', ':']).any(is_label);
    }
    match (names_files, names_passwords) {
        (true, false) => Some(Purpose::Files),
        (false, _) if labels_passwords => Some(Purpose::Passwords),
        _ => None,
    }
}
