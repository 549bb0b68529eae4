//! Finds the values in a line of a report or a table's cell, and the words that label each.

use std::ops::Range;

use super::form::{Form, Top};
use super::label::Label;
use super::tokens::{Token, tokens};
use super::words::is_among;

/// Words that stand between values and say nothing of them.
const NEUTRAL: &str = "port ports tcp udp http https and or";

/// The most words of a label that we do not know, as in `Second stage: example.org`.
const MAX_LEAD_WORDS: usize = 3;

/// One value that a format has found, for [`super::judge`].
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub(super) text: &'a str,
    pub(super) form: Form,
    pub(super) label: Label,
    /// Whether it is part of a sentence, or a remark on another value.
    pub(super) is_in_prose: bool,
}

impl<'a> Value<'a> {
    pub(super) fn alone(text: &'a str, label: Label) -> Self {
        Self { text, form: Form::of(text), label, is_in_prose: false }
    }
}

/// The words since the last value, within one field.
struct LeadingWords {
    range: Range<usize>,
    words: usize,
    is_set_apart: bool,
}

/// `outer` is the label of the column or the section. Words before a value may give it another.
pub(super) fn values(text: &str, outer: Label) -> Vec<Value<'_>> {
    let mut values = Vec::<Value<'_>>::new();
    let mut lead: Option<LeadingWords> = None;
    let mut label = outer;
    let mut is_in_prose = false;
    let mut field_start = 0;
    let mut has_entry = false;
    let is_defanged = text.contains("[.]");
    let mut has_server = false;
    let mut has_remark = false;
    for token in tokens(text) {
        let (at, word) = match token {
            Token::Word(at, word) => (at, word),
            Token::Break('#') if has_entry || has_server && !is_defanged => {
                let start = text.rfind('#').map_or(0, |at| at + 1);
                (lead, has_remark) = (
                    Some(LeadingWords { range: start..text.len(), words: 1, is_set_apart: true }),
                    true,
                );
                break;
            }
            Token::Break(mark) => {
                lead.iter_mut().for_each(|lead| lead.is_set_apart = true);
                is_in_prose |= mark == '(' && has_entry;
                has_remark |= has_entry && "(-–#".contains(mark);
                field_start = values.len();
                continue;
            }
        };
        let form = Form::of(word);
        let end = at + word.len();
        let is_neutral = form == Form::Number || is_among(word, NEUTRAL);
        // As YARA's `pe.imphash`.
        let is_member = form == Form::Name { top: Top::Unknown, is_defanged: false }
            && Label::of(word) == Label::Lookalike;
        if is_neutral || is_member || form == Form::Word {
            match lead.as_mut().filter(|lead| !lead.is_set_apart) {
                Some(lead) => {
                    (lead.range.end, lead.words) = (end, lead.words + usize::from(!is_neutral))
                }
                None if is_neutral => lead = None,
                None => lead = Some(LeadingWords { range: at..end, words: 1, is_set_apart: false }),
            }
            if !is_neutral {
                // Where names are expected, the first may have a description after it.
                let kept = usize::from(outer.takes_names()).min(values.len());
                values[field_start.max(kept)..]
                    .iter_mut()
                    .for_each(|value| value.is_in_prose = true);
                field_start = values.len();
            }
            continue;
        }
        if let Some(lead) = lead.take() {
            (label, is_in_prose) = lead.judge(text, outer, values.is_empty());
        } else if let Some(last) = values.last() {
            // "Imphash: a, b" labels both, but "File name: a.exe, b" may go on to a hash.
            let is_alike =
                form == Form::Hash && last.form == Form::Hash && last.text.len() == word.len();
            if form == Form::Hash && !is_alike && !label.is_hash()
                || last.form == Form::Hash && !is_alike
            {
                label = outer;
            }
            is_in_prose |= last.form == Form::Hash && !label.takes_names();
        }
        has_entry |= form == Form::Hash || form.is_domain();
        has_server |= form.is_of_network();
        values.push(Value { text: word, form, label, is_in_prose });
    }
    // A remark may label the value before it, as in `… (imphash)`.
    if let (Some(lead), [.., last]) = (lead.filter(|_| has_remark), &mut values[..])
        && let Some(label @ (Label::Lookalike | Label::Harmless)) =
            Label::of_plain(&text[lead.range])
        && (label == Label::Harmless
            || last.form == Form::Hash && !matches!(last.label, Label::Kind(_)))
    {
        last.label = label;
    }
    values
}

impl LeadingWords {
    /// The label of the values that follow, and whether they are part of a sentence.
    fn judge(&self, text: &str, outer: Label, is_first: bool) -> (Label, bool) {
        let words = &text[self.range.clone()];
        match Label::of_prose(words) {
            Label::Unknown => {
                let is_label = is_first && self.is_set_apart && self.words <= MAX_LEAD_WORDS;
                (outer, !(is_label && outer.takes_names()))
            }
            label => {
                let is_label = Label::of_plain(words).is_some();
                let is_introduced =
                    text[self.range.end..].trim_start_matches(['*', '_', ' ']).starts_with(':');
                let is_short = self.is_set_apart && self.words <= MAX_LEAD_WORDS;
                // Under a heading that excludes values, prose does not change the label.
                let is_excluded =
                    matches!(outer, Label::Lookalike | Label::Harmless | Label::Unclear);
                let label =
                    if is_excluded && (label.is_hash() || !is_label) { outer } else { label };
                (label, !(is_label || is_introduced || is_short))
            }
        }
    }
}
