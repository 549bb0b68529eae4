//! Conditions on rows and records.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::str::FromStr;

use jiff::civil::Date;

use crate::lists::words::is_missing;

/// A condition on one column, such as `ioc_type=md5_hash|sha256_hash` or `vt_detection>=4`.
///
/// `=` and `!=` compare text without regard to ASCII case, with `|` between choices. `1`
/// equals `true`, and `0` equals `false`. `<`, `<=`,
/// `>` and `>=` compare numbers or ISO dates, and an empty field passes none of them.
#[derive(Clone, Debug)]
pub struct Filter {
    pub(in crate::lists) column: String,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    Among(Vec<String>, bool),
    Number(f64, &'static [Ordering]),
    Date(String, &'static [Ordering]),
}

/// Text that is no [`Filter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("give COLUMN=TEXT or COLUMN!=TEXT, or one of < <= > >= and a number or an ISO date")]
#[non_exhaustive]
pub struct FilterError;

impl FromStr for Filter {
    type Err = FilterError;

    fn from_str(text: &str) -> Result<Self, FilterError> {
        let is_sign = |c| "=!<>".contains(c);
        let (column, rest) =
            text.split_at(text.find(is_sign).filter(|at| *at > 0).ok_or(FilterError)?);
        let (sign, value) = rest.split_at(rest.find(|c| !is_sign(c)).unwrap_or(rest.len()));
        let value = value.trim();
        let among =
            |is| Test::Among(value.split('|').map(|choice| choice.trim().into()).collect(), is);
        let order = |passing| match number(value) {
            Some(bound) => Ok(Test::Number(bound, passing)),
            None if starts_with_date(value) => Ok(Test::Date(value.replace('T', " "), passing)),
            None => Err(FilterError),
        };
        let test = match sign {
            "=" | "==" => among(true),
            "!=" => among(false),
            "<" => order(&[Less])?,
            "<=" => order(&[Less, Equal])?,
            ">" => order(&[Greater])?,
            ">=" => order(&[Greater, Equal])?,
            _ => return Err(FilterError),
        };
        Ok(Self { column: column.trim().into(), test })
    }
}

impl Filter {
    /// For a field with any number of values. One must pass, or with `!=` all of them.
    pub(in crate::lists) fn passes_list<'a>(
        &self,
        texts: impl Iterator<Item = &'a str>,
    ) -> Option<bool> {
        let each: Vec<_> = texts.map(|text| self.passes(text.trim())).collect::<Option<_>>()?;
        Some(match self.test {
            Test::Among(_, false) => !each.contains(&false),
            _ => each.contains(&true),
        })
    }

    /// `None` if the field cannot be compared.
    pub(in crate::lists) fn passes(&self, text: &str) -> Option<bool> {
        let field = text.as_bytes();
        match &self.test {
            Test::Among(choices, is) => Some(
                choices.iter().any(|choice| truth(text).eq_ignore_ascii_case(truth(choice))) == *is,
            ),
            _ if is_missing(text) => Some(false),
            Test::Number(bound, passing) => {
                Some(passing.contains(&number(text)?.partial_cmp(bound)?))
            }
            Test::Date(bound, passing) => {
                // Cut to the bound's length, so that `<=2026-01-31` passes any time on that day.
                let start =
                    field.iter().take(bound.len()).map(|c| if *c == b'T' { b' ' } else { *c });
                starts_with_date(text).then(|| passing.contains(&start.cmp(bound.bytes())))
            }
        }
    }
}

/// MISP writes one flag as `true` in JSON, and as `1` in CSV and XML.
fn truth(text: &str) -> &str {
    match text {
        "1" => "true",
        "0" => "false",
        _ => text,
    }
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Only the form `2026-01-31` counts, since dates are compared as text.
fn starts_with_date(text: &str) -> bool {
    // MySQL exports a missing date as zeros.
    let is_date = |day: &str| day == "0000-00-00" || day.parse::<Date>().is_ok();
    text.get(..10).is_some_and(|day| day.as_bytes()[4] == b'-' && is_date(day))
}
