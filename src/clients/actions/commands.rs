//! The text of workflow commands and of the runner's command files.

/// Formats `::name key=value::data`, escaped.
pub fn command(name: &str, properties: &[(&str, String)], data: &str) -> String {
    let escape = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let properties: Vec<_> = properties
        .iter()
        .map(|(key, value)| format!("{key}={}", escape(value).replace(':', "%3A").replace(',', "%2C")))
        .collect();
    let space = if properties.is_empty() { "" } else { " " };
    format!("::{name}{space}{}::{}", properties.join(","), escape(data))
}

/// Formats one record of `GITHUB_OUTPUT` or `GITHUB_STATE`.
pub fn record(name: &str, value: &str) -> String {
    if value.contains(['\r', '\n']) {
        let delimiter = random_token();
        format!("{name}<<{delimiter}\n{value}\n{delimiter}\n")
    } else {
        format!("{name}={value}\n")
    }
}

/// Returns a word that no benchmark's output can foresee.
pub fn random_token() -> String {
    format!("{:032x}", rand::random::<u128>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_and_properties_cannot_end_a_command() {
        assert_eq!(command("error", &[("file", "a,b:c".into())], "5%\n::x"), "::error file=a%2Cb%3Ac::5%25%0A::x");
    }

    #[test]
    fn a_value_with_lines_cannot_add_a_record() {
        let record = record("name", "a\nother=b");
        let delimiter = record.lines().last().unwrap();
        assert_eq!(record, format!("name<<{delimiter}\na\nother=b\n{delimiter}\n"));
    }
}
