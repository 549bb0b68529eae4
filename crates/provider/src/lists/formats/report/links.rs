//! What a text's first lines say about its URLs and addresses.

use std::collections::BTreeSet;

use circlegame_core::Kind;
use circlegame_core::defang::is_defanged;

use crate::lists::Reader;
use crate::lists::form::{Form, is_address};
use crate::lists::label::Label;
use crate::lists::lines::Line;
use crate::lists::network::{has_scheme, host_of, is_private};
use crate::lists::phrase::values;

#[derive(Clone, Copy)]
pub(super) struct Links {
    /// Whether most lines are URLs, IP addresses or email addresses.
    pub(super) are_most: bool,
    /// Whether most are URLs or email addresses that are not defanged.
    pub(super) are_plain: bool,
    /// Whether most of its names, URLs and addresses are defanged.
    pub(super) are_defanged: bool,
    /// Whether it starts with a plain link, set apart as a source is.
    pub(super) has_source_on_top: bool,
    /// Whether the URLs that follow other values all lead to one site, which is then a source.
    pub(super) has_source_column: bool,
    /// Whether its lines start with different addresses, as those of a list of sinkholes do not.
    pub(super) has_varied_addresses: bool,
    /// What sets further fields apart from most URLs, and how many such fields there are at least.
    fields: Option<(char, usize)>,
    /// Whether those may be part of the URL all the same.
    may_be_whole: bool,
}

impl Links {
    /// `firsts` has the form of each row's first value.
    pub(super) fn of(reader: &Reader, rows: &[Line<'_>], texts: &[&str], firsts: &[Form]) -> Self {
        let count = |fits: &dyn Fn(usize) -> bool| (0..rows.len()).filter(|at| fits(*at)).count();
        let is_plain = |at: usize| {
            matches!(firsts.get(at), Some(Form::Url | Form::Email)) && !is_defanged(texts[at])
        };
        let (own, plain) = (count(&|at| firsts[at].is_of_network()), count(&is_plain));
        let with_names = own + count(&|at| firsts[at].is_domain());
        let defanged = count(&|at| {
            firsts[at].is_defanged() || firsts[at].is_of_network() && is_defanged(texts[at])
        });
        let titles = firsts.iter().take_while(|form| !form.is_indicator()).count();
        let stands_apart = rows.get(titles + 1).is_some_and(|next| {
            next.follows_blank || !is_plain(titles + 1) && (titles > 0 || with_names == 1)
        });
        let later = texts.iter().filter(|text| text.contains("//") && text.len() < 1 << 10);
        let later = later.flat_map(|text| values(text, Label::Value).into_iter().skip(1));
        let sites: BTreeSet<_> = later
            .filter(|value| value.form == Form::Url)
            .map(|value| host_of(value.text))
            .collect();
        let starts = texts.iter().filter_map(|text| text.split([' ', '\t', ',', ';', '|']).next());
        let addresses: Vec<_> =
            starts.filter(|word| is_address(word) && !is_private(word)).collect();
        let distinct = BTreeSet::from_iter(&addresses).len();
        Self {
            are_most: 2 * own > rows.len(),
            are_plain: 2 * plain > rows.len() || plain > 1 && plain == rows.len() - titles,
            are_defanged: 2 * defanged >= with_names.max(1),
            has_source_on_top: is_plain(titles) && stands_apart,
            has_source_column: sites.len() == 1,
            has_varied_addresses: distinct > 1 && 2 * distinct > addresses.len(),
            fields: fields(rows),
            may_be_whole: rows.len() == 1
                || reader.kind == Some(Kind::URL) && !reader.is_for_queries(),
        }
    }

    /// The URL that starts a line, without further fields. If a separator or a space may belong to
    /// it or not, there is a second reading.
    pub(super) fn readings<'a>(&self, text: &'a str) -> (&'a str, Option<&'a str>) {
        let text = text.split_once(" #").map_or(text, |(url, _)| url.trim_end());
        let long = match self.fields.filter(|_| !self.may_be_whole) {
            Some((separator, count)) => {
                text.rsplitn(count + 1, separator).last().unwrap_or(text).trim_end()
            }
            None => text,
        };
        let ends_url =
            |c: char| c == ' ' || self.fields.is_some_and(|(separator, _)| c == separator);
        let short = long.split(ends_url).next().unwrap_or(long);
        // A folder would list far more than was meant.
        let is_safe =
            short.len() < long.len() && !short.ends_with('/') && !short.ends_with(host_of(short));
        (long, is_safe.then_some(short))
    }
}

/// A few URLs have commas, but what follows those goes on as a path or a query does.
fn fields(rows: &[Line<'_>]) -> Option<(char, usize)> {
    let texts: Vec<_> = rows.iter().map(Line::text).collect();
    let urls: Vec<_> = texts
        .iter()
        .map(|text| text.trim())
        .filter(|text| has_scheme(text) || text.contains('/'))
        .collect();
    ['\t', ',', ';', '|'].into_iter().find_map(|separator| {
        let has_field = |text: &&&str| {
            text.rsplit_once(separator).is_some_and(|(before, last)| {
                let is_count = last.bytes().all(|byte| byte.is_ascii_digit());
                let goes_on = last.contains('=')
                    || Form::of(last).is_file()
                    || last.contains('/') && last.contains(char::is_alphabetic);
                last.is_empty() || !(goes_on || is_count && before.contains('?'))
            })
        };
        let counts: Vec<_> =
            urls.iter().filter(has_field).map(|text| text.matches(separator).count()).collect();
        counts
            .iter()
            .min()
            .filter(|_| 2 * counts.len() > urls.len())
            .map(|least| (separator, *least))
    })
}
