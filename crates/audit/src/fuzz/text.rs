//! The parsers of text: lists and key files.

use circlegame_client::{Identifier, ProviderKey};
use circlegame_provider::SecretKey;
use circlegame_provider::lists::HashList;

use crate::fixtures::key;

pub(super) fn run(input: &[u8]) {
    let (mut list, mut last_line) = (HashList::new(input, None), 0);
    while let Ok(Some(row)) = list.next_row() {
        assert!(row.line > std::mem::replace(&mut last_line, row.line));
        let is_hash =
            [32, 40, 64].contains(&row.text.len()) && row.text.iter().all(u8::is_ascii_hexdigit);
        assert_eq!(row.identifier.is_ok(), is_hash);
        if let Ok(identifier) = row.identifier {
            let upper = String::from_utf8_lossy(row.text).to_uppercase();
            assert_eq!(identifier.digest(), Identifier::from_hex(&upper).unwrap().digest());
        }
    }
    let Ok(text) = str::from_utf8(input) else { return };
    let public = text
        .parse::<ProviderKey>()
        .or_else(|_| text.parse::<SecretKey>().map(|key| key.public_key()));
    if let Ok(public) = public {
        assert_eq!(public.to_string().parse(), Ok(public));
    }
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let public = key().public_key().to_string();
    let list = format!("\u{feff}# title\r\n{:032x}\n\n{:040X} # note\n{:064x}", 10, 11, 12);
    vec![public.replace("public", "secret").into(), public.into(), list.into()]
}
