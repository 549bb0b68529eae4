//! Lines that block a name or a URL: those of hosts files, ad blockers, dnsmasq, Unbound and BIND.

use circlegame_core::Kind;

use crate::lists::Skip;
use crate::lists::error::{Cause, Flaw};
use crate::lists::exceptions::{Rank, Reach};
use crate::lists::form::{Form, Top, is_address, is_top};
use crate::lists::lines::Line;
use crate::lists::pending::{Hold, Revision};
use crate::lists::sink::Sink;
use crate::lists::words::{is_among, strip_prefix_in_any_case, trim};

/// What hosts files have for the machine itself. Names that start with `ip6-` are too.
const LOCAL_NAMES: &str = "localhost localhost.localdomain local broadcasthost 0.0.0.0";

/// The options with which an ad blocker's rule still blocks the whole name.
const WHOLE_OPTIONS: &str = "important all doc document dnsrewrite reason badfilter";

/// The types of Unbound's zones that let queries through.
const OPEN_ZONES: &str = "transparent typetransparent always_transparent inform nodefault noview";

pub(super) enum Rule<'a> {
    /// An address, and the names after it.
    Hosts(&'a str, &'a str),
    /// Names with a slash between them, which are blocked with all below them.
    Zones(&'a str),
    Name(&'a str),
    Adblock(AdblockRule<'a>),
    /// A rule for a part of a site or a page.
    Partial,
    /// Zones that are let through, or sent to another resolver.
    Passes(&'a str),
    /// A setting.
    Open,
}

/// An ad blocker's rule for every request to a name, an address or a URL.
pub(super) struct AdblockRule<'a> {
    target: &'a str,
    kind: Kind,
    may_be_folder: bool,
    is_exception: bool,
    options: &'a str,
}

pub(in crate::lists) fn fits(text: &str) -> bool {
    Rule::of(text).is_some()
}

/// Whether this is a rule of a DNS server, whose settings may stand around it.
pub(super) fn is_of_resolver(text: &str) -> bool {
    Rule::of_resolver(text).is_some()
}

impl<'a> Rule<'a> {
    pub(super) fn of(text: &'a str) -> Option<Self> {
        Self::of_hosts(text).or_else(|| Self::of_filter(text)).or_else(|| Self::of_resolver(text))
    }

    pub(super) fn read(self, line: Line<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
        let number = line.number;
        match self {
            Self::Hosts(_, names) => fields(names)
                .filter(|name| !is_local(name))
                .try_for_each(|name| sink.name(number, name)),
            Self::Zones(names) => names.split('/').try_for_each(|name| {
                sink.name_or_rule(number, name.trim_start_matches(['*', '.']), true)
            }),
            Self::Name(name) => sink.name(number, name),
            Self::Adblock(filter) => filter.read(line, sink),
            Self::Partial => sink.reject(line, Flaw::PartialRule),
            Self::Passes(names) => names.split('/').try_for_each(|name| {
                let zone = sink
                    .reader
                    .parse(Kind::SUBDOMAINS, name.trim_start_matches(['*', '.']).as_bytes());
                sink.exception(number, name, zone, Reach::Yields)
            }),
            Self::Open => sink.skip(line, Skip::OtherType),
        }
    }

    /// Reports also put names after an address, but with other words, or defanged.
    fn of_hosts(text: &'a str) -> Option<Self> {
        let (address, names) = text.split_once(is_separator)?;
        if address != "0" && !is_address(address) {
            return None;
        }
        let names = ["#", " ;", "\t;", " //"]
            .iter()
            .fold(names, |names, mark| names.split(mark).next().unwrap_or(names));
        let is_sink = is_among(address, "0 0.0.0.0 :: ::1 127.0.0.1");
        let mut are_names = fields(names).map(|name| {
            is_local(name) || matches!(Form::of(name), Form::Name { top, .. } if top != Top::File)
        });
        let has_names = are_names
            .next()
            .is_some_and(|is_name| is_sink || is_name && are_names.all(|is_name| is_name));
        has_names.then_some(Self::Hosts(address, names))
    }

    fn of_filter(text: &'a str) -> Option<Self> {
        let first = text.split(char::is_whitespace).next().unwrap_or(text);
        let (rule, is_exception) =
            first.strip_prefix("@@").map_or((first, false), |rule| (rule, true));
        let (pattern, options) = rule.split_once('$').unwrap_or((rule, ""));
        // `example.org##.banner` hides part of a page.
        let hides_part = first.split_once('#').is_some_and(|(_, rest)| {
            ["#", "@#", "?#", "$#", "%#"].iter().any(|mark| rest.starts_with(mark))
        });
        let name = pattern.trim_start_matches('|');
        let bare = name.trim_end_matches('|').trim_end_matches('^');
        // A row of a table starts with a bar too.
        let is_anchored =
            pattern.starts_with("||") && !bare.contains('|') || pattern.starts_with("|http");
        let is_marked = is_exception
            || is_anchored
            || name.trim_end_matches('|').ends_with('^')
            || options.contains("domain=");
        if hides_part {
            return Some(Self::Partial);
        } else if !is_marked || !first.contains(char::is_alphanumeric) {
            return None;
        }
        let blocks_pages = options.split(',').any(|option| is_among(option, "doc document"));
        let is_whole = options.split(',').all(|option| {
            option.is_empty()
                || option == "popup" && blocks_pages
                || is_among(option.split('=').next().unwrap_or(option), WHOLE_OPTIONS)
        });
        // Without its `^`, a rule may be for the start of a name.
        let is_closed = bare.len() < name.len();
        let is_plain = !bare.contains([':', '/']);
        let of_name = if pattern.len() - name.len() == 1 { Kind::DOMAIN } else { Kind::SUBDOMAINS };
        let kind = match Form::of(bare) {
            Form::Name { top, .. } if is_plain => Some(of_name).filter(|_| {
                is_closed || top != Top::Unknown && top != Top::File && !bare.ends_with('.')
            }),
            Form::Address if is_closed => Some(Kind::IP),
            Form::Url | Form::Name { .. } if is_anchored && !bare.contains(['*', '^']) => {
                Some(Kind::URL).filter(|_| is_closed || bare.ends_with('/') || !options.is_empty())
            }
            _ => Some(Kind::SUBDOMAINS)
                .filter(|_| is_anchored && is_closed && is_top(bare.trim_start_matches("*."))),
        };
        Some(match kind.filter(|_| is_whole && !(is_exception && bare.starts_with(['*', '.']))) {
            Some(kind) => Self::Adblock(AdblockRule {
                target: bare.trim_start_matches(['*', '.']),
                kind,
                may_be_folder: name.ends_with('^')
                    && bare.rsplit_once('/').is_some_and(|(_, last)| {
                        !last.is_empty() && !last.contains(['.', '?', '='])
                    }),
                is_exception,
                options,
            }),
            None => Self::Partial,
        })
    }

    fn of_resolver(text: &'a str) -> Option<Self> {
        if let Some((option, rest)) = text
            .split_once("=/")
            .filter(|(option, _)| is_among(option, "address server local ipset nftset"))
        {
            let (names, target) =
                rest.split_whitespace().next()?.rsplit_once('/').unwrap_or((rest, ""));
            let blocks = is_among(option, "address")
                || is_among(option, "server local") && is_among(target, " 0.0.0.0");
            return Some(match blocks {
                true => Self::Zones(names),
                false if is_among(option, "server local") => Self::Passes(names),
                false => Self::Open,
            });
        }
        let words = |keyword| {
            strip_prefix_in_any_case(text, keyword)
                .map(|rest| rest.split(['"', '\'', ' ', '\t']).filter(|word| !word.is_empty()))
        };
        if let Some(mut words) = words("local-zone:") {
            let name = words.next()?;
            Some(if words.next().is_some_and(|sort| is_among(sort, OPEN_ZONES)) {
                Self::Passes(name)
            } else {
                Self::Zones(name)
            })
        } else if let Some(mut words) = words("local-data:") {
            words.next().map(Self::Name)
        } else {
            words("zone \"").filter(|_| text.contains('{'))?.next().map(|name| {
                if text.contains("forward") { Self::Passes(name) } else { Self::Zones(name) }
            })
        }
    }
}

impl AdblockRule<'_> {
    fn read(&self, line: Line<'_>, sink: &mut Sink<'_>) -> Result<(), Cause> {
        let has = |wanted| self.options.split(',').any(|option| is_among(option, wanted));
        let Self { target, kind, .. } = *self;
        let rank = if has("important") { Rank::Important } else { Rank::Plain };
        // `$badfilter` cancels only an identical rule.
        let own = Revision::new(&format!("{target} {kind} {}", rank as u8), 0);
        let hold = Hold { version: Some(own), rank: Some(rank) };
        match (self.is_exception, has("badfilter")) {
            (false, false) => sink.unless_cancelled(hold, |sink| match kind {
                // Its `^` matches a slash too.
                Kind::URL if self.may_be_folder => {
                    sink.entry(line.number, kind, target)?;
                    sink.entry(line.number, kind, &format!("{target}/"))
                }
                Kind::IP | Kind::URL => sink.entry(line.number, kind, target),
                _ => sink.name_or_rule(line.number, target, kind == Kind::SUBDOMAINS),
            }),
            (false, true) => {
                sink.collection.pending.cancel(own);
                sink.skip(line, Skip::Withdrawn)
            }
            // A hole for a URL would also clear what other lists say of its host.
            (true, false) if kind == Kind::URL && !sink.reader.is_for_exclusions => {
                sink.reject(line, Flaw::PartialRule)
            }
            (true, false) => {
                let exception = sink.reader.parse(kind, target.as_bytes());
                sink.exception(line.number, target, exception, Reach::Cancels(rank))
            }
            (true, true) => sink.skip(line, Skip::Withdrawn),
        }
    }
}

/// A spreadsheet may have put its own separator after the address.
fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ';' | '|' | '"')
}

fn fields(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_separator).map(trim).filter(|field| !field.is_empty())
}

pub(super) fn is_local(name: &str) -> bool {
    is_among(name, LOCAL_NAMES)
        || strip_prefix_in_any_case(name, "ip6-").is_some() && !name.contains('.')
}
