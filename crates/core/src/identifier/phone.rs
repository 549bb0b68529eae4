//! The canonical form of a phone number, which is E.164.

use alloc::string::String;
use core::fmt;
use core::str::FromStr;

use zeroize::Zeroizing;

use super::{Identifier, IdentifierError, Kind};

/// The shortest numbers in the world have 4 digits. E.164 allows 15, and a prefix adds a few.
const DIGITS: core::ops::RangeInclusive<usize> = 4..=22;

const MAX_TEXT_LEN: usize = 128;

/// The country or territory in which a phone number's national form is dialled, such as `GB`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Region([u8; 2]);

impl Region {
    fn code(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl FromStr for Region {
    type Err = IdentifierError;

    /// From a code of ISO 3166, in either case.
    fn from_str(text: &str) -> Result<Self, IdentifierError> {
        let code =
            <[u8; 2]>::try_from(text.as_bytes()).map_err(|_| IdentifierError::UnknownRegion)?;
        let region = Self(code.map(|letter| letter.to_ascii_uppercase()));
        numbering::check(region).map(|()| region)
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Region").field(&self.code()).finish()
    }
}

impl Identifier {
    /// A phone number, with any spacing. One that does not start with `+` is read as it is dialled
    /// in `region`. It need not be a number that is in use, since callers forge theirs.
    ///
    /// It is an error unless circlegame's feature `phone` is on.
    pub fn phone(text: &str, region: Option<Region>) -> Result<Self, IdentifierError> {
        let dialled = dialled(text).ok_or(IdentifierError::NotPhone)?;
        let number = Zeroizing::new(numbering::e164(&dialled, region)?);
        Ok(Self::reduce(Kind::PHONE, number.as_bytes()))
    }
}

pub(super) fn has_form(text: &str) -> bool {
    dialled(text).is_some()
}

/// The digits, after a plus if there is one.
fn dialled(text: &str) -> Option<Zeroizing<String>> {
    let text = Some(text.strip_prefix("tel:").unwrap_or(text))
        .filter(|text| text.len() <= MAX_TEXT_LEN)?;
    let mut dialled = Zeroizing::new(String::with_capacity(text.len()));
    for c in text.chars() {
        match c {
            '0'..='9' => dialled.push(c),
            '+' if dialled.is_empty() => dialled.push(c),
            // Dashes of every width, and the marks of direction that address books put in.
            '-' | '.' | '/' | '(' | ')' | '\u{2010}'..='\u{2015}' | '\u{2212}' => {}
            '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' => {}
            _ if c.is_whitespace() => {}
            _ => return None,
        }
    }
    DIGITS.contains(&dialled.trim_start_matches('+').len()).then_some(dialled)
}

/// The crate's plans say how each region dials. Its parser is only the last resort, since it drops
/// digits from valid numbers: the 8 of Russia's `+7 800`, and the 0 of `0039 06` dialled in London.
#[cfg(feature = "phone")]
mod numbering {
    use alloc::format;
    use alloc::string::{String, ToString};

    use phonenumber::metadata::DATABASE;
    use phonenumber::{Metadata, Mode, PhoneNumber};

    use super::{IdentifierError, Region};

    pub(super) fn check(region: Region) -> Result<(), IdentifierError> {
        DATABASE.by_id(region.code()).map(drop).ok_or(IdentifierError::UnknownRegion)
    }

    pub(super) fn e164(dialled: &str, region: Option<Region>) -> Result<String, IdentifierError> {
        let number = match dialled.strip_prefix('+') {
            Some(digits) => international(digits),
            None => national(dialled, region.ok_or(IdentifierError::NeedsRegion)?),
        };
        number.ok_or(IdentifierError::NotPhone)
    }

    fn international(digits: &str) -> Option<String> {
        let (plans, number) = (1..=3).filter(|_| !digits.starts_with('0')).find_map(|len| {
            let (code, number) = digits.split_at_checked(len)?;
            Some((DATABASE.by_code(&code.parse::<u16>().ok()?)?, number))
        })?;
        let plan = plans.iter().find(|plan| plan.is_main_country_for_code()).or(plans.first())?;
        // People write `+44 (0)20`.
        let bare = without_trunk(plan, number)
            .filter(|_| number.starts_with('0') || !has_length(plan, number));
        join(plan, bare.unwrap_or(number))
    }

    fn national(dialled: &str, region: Region) -> Option<String> {
        let plan = DATABASE.by_id(region.code())?;
        let exit = plan.international_prefix().and_then(|prefix| prefix.find(dialled));
        if let Some(exit) = exit.filter(|exit| exit.start() == 0) {
            return international(&dialled[exit.end()..]);
        }
        let number = without_trunk(plan, dialled).unwrap_or(dialled);
        if has_length(plan, number) {
            return join(plan, number);
        }
        // A country code with no plus, a carrier's code, or Argentina's 15.
        let parsed = phonenumber::parse(region.code().parse().ok(), dialled).ok();
        let after_code = dialled.strip_prefix(&plan.country_code().to_string());
        match (
            after_code.filter(|rest| has_length(plan, rest)),
            parsed.filter(PhoneNumber::is_valid),
        ) {
            (Some(rest), _) => join(plan, rest),
            (None, Some(valid)) => Some(valid.format().mode(Mode::E164).to_string()),
            (None, None) => join(plan, number),
        }
    }

    /// A trunk prefix other than zero can also be a number's first digit.
    fn without_trunk<'a>(plan: &Metadata, number: &'a str) -> Option<&'a str> {
        let rest = number.strip_prefix(plan.national_prefix()?)?;
        (number.starts_with('0') || has_length(plan, rest)).then_some(rest)
    }

    fn has_length(plan: &Metadata, number: &str) -> bool {
        let all = plan.descriptors();
        let uses =
            [all.fixed_line(), all.mobile(), all.toll_free(), all.premium_rate(), all.voip()];
        let mut lengths = uses.into_iter().flatten().flat_map(|one| one.possible_length());
        lengths.any(|len| usize::from(*len) == number.len())
    }

    fn join(plan: &Metadata, number: &str) -> Option<String> {
        (2..=17).contains(&number.len()).then(|| format!("+{}{number}", plan.country_code()))
    }
}

#[cfg(not(feature = "phone"))]
mod numbering {
    use alloc::string::String;

    use super::{IdentifierError, Region};

    pub(super) fn check(_: Region) -> Result<(), IdentifierError> {
        Err(IdentifierError::PhoneNotBuiltIn)
    }

    pub(super) fn e164(_: &str, _: Option<Region>) -> Result<String, IdentifierError> {
        Err(IdentifierError::PhoneNotBuiltIn)
    }
}

#[cfg(all(test, feature = "phone"))]
mod tests {
    use alloc::format;
    use alloc::vec::Vec;

    use phonenumber::metadata::DATABASE;

    use super::*;

    fn e164(text: &str, region: &str) -> Result<String, IdentifierError> {
        numbering::e164(&dialled(text).ok_or(IdentifierError::NotPhone)?, region.parse().ok())
    }

    #[test]
    fn every_spelling_has_one_form() {
        for (text, region, form) in [
            ("+44 (0)20 7946 0123", "", "+442079460123"),
            ("\u{202a}+1 (202) 555\u{2011}0143\u{202c}", "GB", "+12025550143"),
            ("1-202-555-0143", "us", "+12025550143"),
            ("442079460123", "GB", "+442079460123"),
            ("0039 06 1234 5678", "GB", "+390612345678"),
            ("8 (800) 123-45-67", "RU", "+78001234567"),
            ("011 15-2345-6789", "AR", "+5491123456789"),
            ("(111) 111-1111", "US", "+11111111111"),
            ("1 111 111 1111", "US", "+11111111111"),
            ("+1 111 111 1111", "", "+11111111111"),
        ] {
            assert_eq!(e164(text, region).as_deref(), Ok(form), "{text}");
        }
        assert_eq!(e164("020 7946 0123", ""), Err(IdentifierError::NeedsRegion));
        assert_eq!("UK".parse::<Region>(), Err(IdentifierError::UnknownRegion));
        for text in ["", "+", "+44", "+999 1234567", "+0 1234567", "1-800-FLOWERS", "1+2025550143"]
        {
            assert_eq!(e164(text, "US"), Err(IdentifierError::NotPhone), "{text}");
        }
    }

    #[test]
    fn every_example_of_every_region_is_the_same_however_it_is_dialled() {
        let mut wrong = Vec::new();
        let mut count = 0;
        for plan in DATABASE.iter().filter(|plan| plan.id().len() == 2) {
            let kinds = plan.descriptors();
            let kinds = [
                kinds.fixed_line(),
                kinds.mobile(),
                kinds.toll_free(),
                kinds.premium_rate(),
                kinds.voip(),
            ];
            for national in kinds.into_iter().flatten().filter_map(|kind| kind.example()) {
                let whole = format!("{}{national}", plan.country_code());
                // Israel dials its service numbers without the trunk prefix.
                let is_service = plan.id() == "IL" && national.starts_with('1');
                let trunk = plan.national_prefix().filter(|_| !is_service).unwrap_or_default();
                for (text, region) in [
                    (format!("+{whole}"), ""),
                    (format!("00{whole}"), "GB"),
                    (format!("{trunk}{national}"), plan.id()),
                ] {
                    count += 1;
                    if e164(&text, region) != Ok(format!("+{whole}")) {
                        wrong.push((e164(&text, region), text, region));
                    }
                }
            }
        }
        assert!(count > 2000 && wrong.is_empty(), "{count}: {wrong:?}");
    }
}
