//! Names for email addresses and phone numbers. A list may hold its authors' too, so the name must
//! say no more than that.

use super::label::Label;
use super::vocabulary::words;
use super::words::is_among;

const EMAIL: &str = "email emails mail emailaddress sender senders";
const PHONE: &str =
    "phone phones phonenumber telephone tel mobile msisdn caller callers callerid e164";

/// Words that mark them as an attacker's, even beside other entries.
const HOSTILE: &str = "sender senders caller callers callerid from src reply malicious phishing scam spam fraud attacker \
    actor threat ransom blocked";

const NEUTRAL: &str = "e address addresses addr number numbers no id to company list of used known";

/// The label, if the name is for email addresses or phone numbers.
pub(super) fn label(name: &str) -> Option<Label> {
    let words = words(name);
    // The recipient is the victim.
    if matches!(&words[..], [word] if is_among(word, "to cc bcc")) {
        return Some(Label::Context);
    }
    let is_for = |nouns: &str| {
        words.iter().any(|word| is_among(word, nouns))
            && words
                .iter()
                .all(|word| [nouns, HOSTILE, NEUTRAL].iter().any(|known| is_among(word, known)))
            && (!words.iter().any(|word| word == "to") || words.iter().any(|word| word == "reply"))
    };
    is_for(PHONE).then_some(Label::Phone).or_else(|| is_for(EMAIL).then_some(Label::Email))
}

pub(super) fn is_hostile(name: &str) -> bool {
    words(name).iter().any(|word| is_among(word, HOSTILE))
}
