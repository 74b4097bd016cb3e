//! Ids: safe as a folder's or an artifact's name, and made from their own benchmark alone.

use crate::model::{
    text,
    vars::{self, Vars},
};

/// Our choice, short enough for a file's name with a hash added. Stored ids rely on it never changing.
const MAX_LENGTH: usize = 80;

pub fn of(name: &str, combination: &Vars) -> String {
    let values: Vec<_> = combination.iter().map(|(key, value)| (key, vars::to_text(value))).collect();
    let spelled = values.iter().fold(name.to_owned(), |id, (key, value)| id + "-" + key + "-" + value);
    // Lower case, since artifact names and some file systems do not tell `A` from `a`.
    let lower = spelled.to_ascii_lowercase();
    let words = lower.split(|letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter));
    let mut id = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    id.truncate(MAX_LENGTH);
    let id = id.trim_matches(['.', '-']);
    let mimics = |value: &str, key: &String| value.contains(key) && format!("-{value}-").contains(&format!("-{key}-"));
    let mimics_a_key = values.iter().any(|(_, value)| combination.keys().any(|key| mimics(value, key)));
    if id == spelled && !mimics_a_key && id != "summary.md" {
        return spelled;
    }
    let hash = text::short_hash(serde_json::json!([name, values]).to_string(), 8);
    if id.is_empty() { hash } else { format!("{id}-{hash}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn a_plain_name_is_its_own_id() {
        assert_eq!(
            of("llama", &Vars::from([("tp".into(), 2.into()), ("py".into(), "3.10".into())])),
            "llama-tp-2-py-3.10"
        );
    }

    #[test]
    fn names_that_differ_keep_safe_ids_that_differ() {
        let long = "x".repeat(300);
        let names = ["a/b", "a-b", "a b", "A-b", "..", "größe", "grüße", "測", &long, &format!("{long}y")];
        let ids: HashSet<_> = names.iter().map(|name| of(name, &Vars::new())).collect();
        assert_eq!(ids.len(), names.len());
        let safe = regex::Regex::new("^[a-z0-9_][a-z0-9._-]{0,99}$").unwrap();
        assert!(ids.iter().all(|id| safe.is_match(id)), "{ids:?}");
    }
}
