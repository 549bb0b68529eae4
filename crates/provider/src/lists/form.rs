//! What one word looks like, whatever its list says of it.

use std::borrow::Cow;

use circlegame_core::defang::refang;
use circlegame_core::parse_address;

use super::network::range;
use super::words::{has_hex_run, hex_len, is_among, is_hash, starts_with_hash};

/// Top-level names that are in use, and that IANA does not delegate.
const UNDELEGATED: &str = "example test invalid localhost local localdomain internal lan home corp \
    onion i2p bit bazar coin emc lib eth";

/// Extensions of files. Those of the second list are top-level domains too, and so are those of the
/// third, which more often name a server.
const EXTENSIONS: &str = "exe dll sys scr ocx cpl drv efi msi msp msc msix appx bat cmd ps1 psm1 vbs \
    vbe vba js jse wsf wsh hta jar class lnk pif reg inf ini cfg conf config chm hlp bin dat db tmp \
    temp log bak txt rtf pdf doc docx docm dot dotm dotx xls xlsx xlsm xlsb xll xlam ppt pptx pptm ppam \
    odt csv tsv xml json yml yaml html htm mht php asp aspx ashx jsp cgi css svg jpg jpeg png gif bmp \
    ico mp3 mp4 wav avi rar tar gz tgz bz2 xz ace arj iso img vhd vhdx dmg pkg deb rpm apk dex ipa \
    elf ko dylib plist kext pyc pyd rb lua au3 ahk swf eml msg pdb pem crt pfx url yar yara sqlite enc \
    locked encrypted out lock pid sock scpt war";
pub(super) const OFTEN_EXTENSIONS: &str = "zip mov sh py so md cab java";
const SOMETIMES_EXTENSIONS: &str = "app one pl ps pub run";

/// Top-level domains that no package's name is likely to end in.
const COMMON_TOPS: &str = "xyz top info biz site online club shop icu vip buzz";

/// Names of software that reports mention.
const FRAMEWORKS: &str = "asp.net vb.net ado.net system.io system.net";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Hash,
    /// A long run of hex digits that is no hash of ours.
    Hex,
    /// The start of a hash, and then dots.
    Shortened,
    /// A hash within a longer word, such as a file's name.
    Joined,
    Name {
        top: Top,
        is_defanged: bool,
    },
    Url,
    Address,
    Email,
    Path,
    Number,
    Word,
}

/// What a name's last label suggests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Top {
    Domain,
    SometimesFile,
    OftenFile,
    File,
    /// Neither a top-level domain nor a known extension. Or the name is reversed, as a package's is.
    Unknown,
}

impl Form {
    pub(super) fn of(word: &str) -> Self {
        let hex = hex_len(word);
        if is_hash(word) {
            return Self::Hash;
        } else if hex == word.len() && hex >= 16 {
            return Self::Hex;
        } else if hex >= 8 && (word[hex..].starts_with("...") || word[hex..].starts_with('…')) {
            return Self::Shortened;
        }
        let plain = refang(word);
        let (host, path) = plain.split_at(plain.find(['/', '?']).unwrap_or(plain.len()));
        let is_mask = path.bytes().skip(1).all(|byte| byte.is_ascii_digit() || byte == b'.');
        // Spaces around a mark may be those of a sentence about marks.
        let is_defanged = matches!(plain, Cow::Owned(_)) && !word.contains(' ');
        if plain.contains("://") {
            Self::Url
        } else if plain.contains('\\') {
            Self::Path
        } else if is_address(host) {
            if is_mask { Self::Address } else { Self::Url }
        } else if range(word).is_some() {
            Self::Address
        } else if host.split_once('@').is_some_and(|(_, name)| name.contains('.')) {
            Self::Email
        } else {
            match (Top::of(name_within(host).0), path) {
                (Some(Top::File | Top::OftenFile), "")
                    if starts_with_hash(word) && word[hex..].starts_with(['.', '_', '-']) =>
                {
                    Self::Joined
                }
                (Some(top), "" | "/") => Self::Name { top, is_defanged },
                (Some(top), _) if top != Top::File && (is_defanged || top != Top::Unknown) => {
                    Self::Url
                }
                // A terminal's colour code ends in `m`.
                (_, "") if word.split(['.', '_', '-', 'm', '\x1b']).any(is_hash) => Self::Joined,
                (_, "") if has_hex_run(word) => Self::Hex,
                _ if plain.bytes().all(|byte| b"0123456789.-/:+".contains(&byte)) => Self::Number,
                (_, "") => Self::Word,
                _ if word.starts_with(['/', '~', '.', '%', '$']) || has_hex_run(word) => Self::Path,
                _ => Self::Word,
            }
        }
    }

    /// Whether it is an entry wherever it stands.
    pub(super) fn is_plain_entry(self) -> bool {
        self == Self::Hash || self.is_defanged()
    }

    pub(super) fn is_defanged(self) -> bool {
        matches!(self, Self::Name { top, is_defanged: true } if top != Top::File)
    }

    /// Whether it is more likely a domain than anything else.
    pub(super) fn is_domain(self) -> bool {
        self.is_defanged()
            || matches!(self, Self::Name { top: Top::Domain | Top::SometimesFile, .. })
    }

    pub(super) fn is_file(self) -> bool {
        matches!(self, Self::Name { top: Top::File, .. } | Self::Path)
    }

    /// Whether it is data, and so not a word of a header or a title.
    pub(super) fn is_indicator_or_file(self) -> bool {
        self.is_indicator() || self.is_file()
    }

    /// Whether it is a URL, an IP address or an email address.
    pub(super) fn is_of_network(self) -> bool {
        matches!(self, Self::Url | Self::Address | Self::Email)
    }

    /// Whether it is an indicator of any sort, even a hash that no dictionary holds.
    pub(super) fn is_indicator(self) -> bool {
        self.is_domain() || self.is_of_network() || matches!(self, Self::Hash | Self::Hex)
    }
}

impl Top {
    fn of(name: &str) -> Option<Self> {
        let is_label = |label: &str| {
            !label.is_empty()
                && label
                    .chars()
                    .all(|c| !c.is_ascii() || c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        };
        let name = name.strip_suffix(DOTS).unwrap_or(name);
        let (rest, top) = name.rsplit_once(DOTS)?;
        if !top.starts_with(char::is_alphabetic) || !name.split(DOTS).all(is_label) {
            return None;
        }
        let is_reversed =
            rest.split_once('.').is_some_and(|(first, _)| is_among(first, "com org net"));
        Some(if is_among(name, FRAMEWORKS) {
            Self::Unknown
        } else if is_among(top, "com net org") || !top.is_ascii() {
            Self::Domain
        } else if is_reversed
            && top.len() > 2
            && !is_among(top, UNDELEGATED)
            && !is_among(top, COMMON_TOPS)
        {
            Self::Unknown
        } else if is_among(top, OFTEN_EXTENSIONS) {
            Self::OftenFile
        } else if is_among(top, SOMETIMES_EXTENSIONS) {
            Self::SometimesFile
        } else if tld::exist_case_insensitive(top) || is_among(top, UNDELEGATED) {
            Self::Domain
        } else if is_among(top, EXTENSIONS) {
            Self::File
        } else {
            Self::Unknown
        })
    }
}

/// What UTS 46 reads as a full stop.
const DOTS: [char; 4] = ['.', '。', '．', '｡'];

/// A name without its port, and without the wildcard that also means the names below it. Says
/// whether it had that.
pub(super) fn name_within(word: &str) -> (&str, bool) {
    let word = word.strip_suffix('/').unwrap_or(word);
    let host = without_port(word);
    let after_star = host.strip_prefix(['*', '+']).unwrap_or(host);
    let dot = circlegame_core::defang::mark(after_star)
        .filter(|(_, meant)| *meant == ".")
        .map(|(len, _)| len);
    match dot.or(after_star.starts_with('.').then_some(1)) {
        Some(len) => (&after_star[len..], true),
        None => (host, false),
    }
}

pub(super) fn is_top(label: &str) -> bool {
    tld::exist_case_insensitive(label) || is_among(label, "example test onion")
}

/// Whether this is the start, and not the whole, of a top-level domain.
pub(super) fn starts_top(label: &str) -> bool {
    let label = label.to_ascii_lowercase();
    let mut tops = tld::TLD.iter().copied().chain(UNDELEGATED.split(' '));
    tops.any(|top| top.len() > label.len() && top.starts_with(&label))
}

pub(super) fn is_address(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_hexdigit() || matches!(c, ':' | '['))
        && parse_address(word).is_some()
}

fn without_port(word: &str) -> &str {
    let before = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let host = before.strip_suffix(':').or_else(|| before.strip_suffix("[:]"));
    host.filter(|_| before.len() < word.len()).unwrap_or(word)
}
