//! The ways in which programs write a secret out again.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD},
};

use crate::model::text::percent_encode;

/// Our own limit: masking a shorter line of a secret, such as a brace, would hide ordinary text.
const MIN_LINE_BYTES: usize = 4;

/// So much of a random word is masked wherever it stands, for programs that cut or wrap what they print.
/// Our choice: long enough not to turn up by chance in a gigabyte of hex.
const FRAGMENT_BYTES: usize = 12;

/// Returns the bytes to look for.
pub fn of(secret: &str) -> Vec<Vec<u8>> {
    let lines = secret.lines().map(str::trim).filter(|line| line.len() >= MIN_LINE_BYTES);
    let plain: Vec<_> = lines.chain([secret]).collect();
    let texts = plain.iter().map(|text| (*text).to_owned()).chain(quoted(secret)).chain(base64(secret));
    let words = secret.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| looks_random(word));
    let fragments = words.flat_map(|word| word.as_bytes().windows(FRAGMENT_BYTES)).map(<[u8]>::to_vec);
    texts.map(String::into_bytes).chain(plain.iter().map(|text| utf16(text))).chain(fragments).collect()
}

/// As JSON, URLs, shells, Python and HTML quote it.
fn quoted(secret: &str) -> [String; 9] {
    let json = serde_json::Value::from(secret).to_string();
    let (json, url) = (&json[1..json.len() - 1], percent_encode(secret));
    let escaping = |special: &str| {
        String::from_iter(secret.chars().flat_map(|it| special.contains(it).then_some('\\').into_iter().chain([it])))
    };
    let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;")];
    [
        json.to_owned(),
        json.replace('/', "\\/"),
        url.replace("%20", "+"),
        url,
        secret.replace('\'', r"'\''"),
        escaping("\\\"$`"),
        escaping(" !\"$&'()*,;<>?[\\]^`{|}"),
        escaping("\\'"),
        entities.iter().fold(secret.to_owned(), |text, (letter, entity)| text.replace(letter, entity)),
    ]
}

/// By itself, and at each offset in a longer text. Only whole three-byte groups are the same whatever follows them.
fn base64(secret: &str) -> Vec<String> {
    if secret.len() < 2 * MIN_LINE_BYTES {
        return Vec::new();
    }
    let whole_groups = (0..3).map(|skip| &secret.as_bytes()[skip..]).map(|rest| &rest[..rest.len() / 3 * 3]);
    let parts = whole_groups.chain([secret.as_bytes()]);
    parts.flat_map(|part| [BASE64_STANDARD_NO_PAD.encode(part), BASE64_URL_SAFE_NO_PAD.encode(part)]).collect()
}

/// Without a final zero, this is found in UTF-16 of either byte order.
fn utf16(text: &str) -> Vec<u8> {
    let mut bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    bytes.pop_if(|last| *last == 0);
    bytes
}

/// Whether it keeps changing between digits, capitals and small letters, as no name does.
fn looks_random(word: &str) -> bool {
    let class = |letter: &u8| (letter.is_ascii_digit(), letter.is_ascii_uppercase());
    3 * word.as_bytes().windows(2).filter(|pair| class(&pair[0]) != class(&pair[1])).count() >= word.len() * 3 / 4
}
