//! What a text's first lines say about the rest.

use circlegame_core::Kind;

use super::links::Links;
use crate::lists::form::{Form, Top};
use crate::lists::formats::rules;
use crate::lists::label::Label;
use crate::lists::lines::Line;
use crate::lists::network::likely_phone;
use crate::lists::phrase::values;
use crate::lists::tokens::{Token, tokens};
use crate::lists::words::{bare, has_hex_run, is_hash};
use crate::lists::{Format, Reader};

/// A list with this many names for each file's name has those only by mistake.
const NAMES_FOR_A_STRAY: usize = 50;

/// A line with more words than this is a sentence, and no row.
const MAX_ROW_WORDS: usize = 6;

#[derive(Clone, Copy)]
pub(in crate::lists) struct Style {
    /// Whether most lines are entries, so that any other is a fault and no prose.
    pub(super) is_list: bool,
    /// Whether it has the bullets or the headings of a report.
    pub(super) is_report: bool,
    /// Whether most lines are domains, so that an unusual name is one too.
    pub(super) is_names: bool,
    pub(super) links: Links,
    pub(super) is_phones: bool,
    /// Whether it has enough file names to expect more.
    pub(super) has_files: bool,
    /// Whether it configures a DNS server, so that a name in a setting is no entry.
    pub(super) has_settings: bool,
    /// One of Loki's comments may be a hash. If most rows have two, it is a table with no header.
    pub(super) has_pairs: bool,
    /// Whether most rows have a domain beside their hash, where others have a file's name.
    pub(super) has_name_column: bool,
    /// Whether it looks like a list of passwords.
    pub(in crate::lists) is_mostly_words: bool,
    /// The last of the lines that a blank one sets apart above the first entry, or 0.
    pub(super) title_end: u64,
}

impl Style {
    pub(in crate::lists) fn of(reader: &Reader, rows: &[Line<'_>]) -> Self {
        let texts: Vec<_> = rows.iter().map(Line::text).collect();
        let texts: Vec<_> = texts.iter().map(|text| bare(text)).collect();
        let firsts: Vec<_> = texts.iter().map(|text| first_form(text)).collect();
        let number = |fits: fn(Form) -> bool| firsts.iter().filter(|form| fits(**form)).count();
        let names = number(Form::is_domain);
        let files = number(|form| form.is_file() && form != Form::Path);
        let values = number(|form| {
            form.is_indicator()
                || form.is_file()
                || matches!(form, Form::Name { top: Top::OftenFile, .. })
        });
        let words = texts.iter().zip(&firsts).filter(|(text, form)| {
            let is_word =
                matches!(form, Form::Word | Form::Number | Form::Name { top: Top::Unknown, .. });
            is_word
                && !text.contains(char::is_whitespace)
                && text.contains(char::is_alphanumeric)
                && !text.ends_with(':')
                && !has_hex_run(text)
        });
        // A heading that an entry follows.
        let is_headed = (1..texts.len()).any(|at| {
            firsts[at].is_indicator()
                && !firsts[at - 1].is_indicator()
                && Label::of_prose(texts[at - 1]).takes_entries()
        });
        let has_bullets = texts.iter().any(|text| text.starts_with("- ") || text.starts_with("* "));
        let is_defanged = firsts.iter().any(|form| form.is_defanged());
        let hashes = texts.iter().filter(|text| has_hex_run(text)).count();
        let pairs = texts
            .iter()
            .filter(|text| text.split(';').filter(|field| is_hash(bare(field))).count() == 2)
            .count();
        let named = texts.iter().filter(|text| has_hash_and_name(text)).count();
        let titles = firsts.iter().take_while(|form| !form.is_indicator()).count();
        let mut top = rows.iter().take(titles).zip(rows.iter().skip(1));
        let is_told = reader.kind == Some(Kind::DOMAIN) || reader.format == Some(Format::Domains);
        let phones: Vec<_> = texts.iter().filter_map(|text| likely_phone(text)).collect();
        // Bare digits are passwords too.
        let are_marked = reader.region.is_some()
            || phones.iter().any(|number| number.contains(|c: char| !c.is_ascii_digit()));
        let is_phones = are_marked && 2 * phones.len() >= rows.len() && !phones.is_empty();
        let values = values + if is_phones { phones.len() } else { 0 };
        let words = words.count();
        // If every row is a name and one is surely a domain, then `update.zip` is a domain too.
        let unusual = number(|form| matches!(form, Form::Name { top: Top::OftenFile, .. }));
        let has_only_names = names > 0 && names + unusual + usize::from(titles == 1) == rows.len();
        Self {
            is_list: 2 * (values + words) > rows.len() && !has_bullets,
            is_report: has_bullets || is_headed && is_defanged,
            is_names: is_told || has_only_names || 2 * names > rows.len(),
            links: Links::of(reader, rows, &texts, &firsts),
            is_phones,
            has_files: NAMES_FOR_A_STRAY * files > names,
            has_settings: texts.iter().any(|text| rules::is_of_resolver(text))
                && !has_bullets
                && !is_defanged
                && hashes == 0,
            has_pairs: pairs > 1 && 2 * pairs > hashes,
            has_name_column: named > 1 && 2 * named > hashes,
            is_mostly_words: words >= 3
                && words > 2 * values
                && 2 * words > rows.len()
                && !is_headed
                && !is_defanged,
            title_end: top.find(|(_, next)| next.follows_blank).map_or(0, |(line, _)| line.number),
        }
    }

    /// Markdown always has prose.
    pub(in crate::lists::formats) fn of_markdown(self) -> Self {
        Self { is_list: false, is_report: true, ..self }
    }
}

fn has_hash_and_name(text: &str) -> bool {
    let words = tokens(text).filter_map(|token| {
        if let Token::Word(_, word) = token { Some(Form::of(word)) } else { None }
    });
    let forms: Vec<_> = words.take(MAX_ROW_WORDS + 1).collect();
    let is_name = |form: &Form| *form == Form::Name { top: Top::Domain, is_defanged: false };
    forms.len() <= MAX_ROW_WORDS && forms.contains(&Form::Hash) && forms.iter().any(is_name)
}

fn first_form(text: &str) -> Form {
    if rules::fits(text) {
        return Form::Name { top: Top::Domain, is_defanged: false };
    }
    let found = values(&text[..text.floor_char_boundary(1 << 10)], Label::Value);
    let first = found.iter().find(|value| !value.is_in_prose || value.form.is_plain_entry());
    first.map_or(Form::Word, |value| value.form)
}
