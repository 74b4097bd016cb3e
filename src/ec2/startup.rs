//! The script that a new machine runs, as its user data.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::{clients::github::runners::Download, config::ec2::Ec2, model::text::single_quoted};

const SCRIPT: &str = include_str!("startup.sh");
/// EC2's limit on user data.
const MAX_USER_DATA_BYTES: usize = 16 * 1024;

/// The moments by which a machine ends itself.
#[derive(Debug, Clone, Copy, Default)]
pub struct Deadlines {
    /// When `runner start` stops waiting for it.
    pub give_up: Timestamp,
    /// When `runner start` stops waiting for the last of the run's other machines.
    pub others_give_up: Timestamp,
    pub deadline: Timestamp,
}

pub fn render(settings: &Ec2, times: Deadlines, jit_config: &str, downloads: &[Download]) -> Result<String> {
    let build = |architecture: &str| {
        let build = downloads.iter().find(|build| build.os == "linux" && build.architecture == architecture);
        let parts = build.map(|build| {
            [Some(&build.download_url), build.sha256_checksum.as_ref(), build.temp_download_token.as_ref()]
        });
        let words = parts.unwrap_or_default().map(|part| single_quoted(part.map_or("", String::as_str)));
        format!("({})", words.join(" "))
    };
    let variables = [
        ("deadline", times.deadline.as_second().to_string()),
        ("give_up", times.give_up.max(times.others_give_up).as_second().to_string()),
        ("others_give_up", times.others_give_up.as_second().to_string()),
        ("idle", settings.idle_timeout().0.as_secs().max(1).to_string()),
        ("user", single_quoted(settings.user.as_deref().unwrap_or("root"))),
        ("folder", single_quoted(settings.runner_dir.as_deref().unwrap_or_default())),
        ("x64", build("x64")),
        ("arm64", build("arm64")),
        ("jit", single_quoted(jit_config)),
        ("startup", single_quoted(settings.startup.as_deref().unwrap_or_default())),
    ]
    .map(|(name, value)| format!("{name}={value}"));
    let lines = SCRIPT.lines().map(str::trim).filter_map(|line| match line {
        "# SETTINGS" => Some(Cow::Owned(variables.join("\n"))),
        _ if line.is_empty() || line.starts_with("# ") => None,
        _ => Some(line.into()),
    });
    let script = lines.collect::<Vec<_>>().join("\n") + "\n";
    ensure!(
        script.len() <= MAX_USER_DATA_BYTES,
        "the user data is {} bytes over EC2's 16 KB; shorten `startup`",
        script.len() - MAX_USER_DATA_BYTES
    );
    Ok(script)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::ec2::MAX_STARTUP_BYTES;

    fn rendered(startup: &str, jit_bytes: usize) -> Result<String> {
        let settings = serde_json::json!({"types": ["g5.xlarge"], "ami": "ami-0abc", "startup": startup});
        let downloads = ["x64", "arm64"].map(|architecture| Download {
            os: "linux".into(),
            architecture: architecture.into(),
            download_url: "u".repeat(120),
            sha256_checksum: Some("0".repeat(64)),
            temp_download_token: None,
        });
        render(&serde_json::from_value(settings).unwrap(), Deadlines::default(), &"j".repeat(jit_bytes), &downloads)
    }

    #[test]
    fn the_longest_script_that_check_accepts_fits_beside_the_runners_secret() {
        assert!(rendered(&"x".repeat(MAX_STARTUP_BYTES), 5500).is_ok());
        assert!(rendered(&"x".repeat(MAX_STARTUP_BYTES), 9000).unwrap_err().to_string().contains("shorten `startup`"));
    }

    #[test]
    fn the_users_script_is_kept_letter_for_letter() {
        let script = rendered("  # SETTINGS\n\n# it's", 1).unwrap();
        assert!(script.contains("startup='  # SETTINGS\n\n# it'\\''s'\n"), "{script}");
    }
}
