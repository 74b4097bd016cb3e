//! The hidden last line by which a later run knows a comment or an issue as its own.

use serde::{Deserialize, Serialize};

use crate::clients::github::{self, GitHub, issues::Post};

const START: &str = "<!-- bench-action ";
const END: &str = " -->";

/// Who a workflow's own token posts as.
const WORKFLOW_BOT: &str = "github-actions[bot]";

/// Our choice: how often a post whose reply was lost is sent in all.
const MAX_POST_ATTEMPTS: usize = 3;

/// Our choice: the pauses before these add up to twelve seconds, and GitHub gives a request ten.
const LOOKS_FOR_A_LATE_POST: u32 = 3;

/// It stays in users' comments and issues, so fields are only ever added.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Marker {
    /// Which report this is.
    pub key: String,
    /// The job that reports, unless it reports for another run.
    pub job: Option<String>,
    /// Which of the job's selections this is. Absent where that is unknown, and in older posts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suite: Option<String>,
    /// The author, so that a copy in someone else's words is not taken for ours.
    pub by: String,
    pub commit: Option<String>,
    pub run: u64,
    /// For a comment: whether its run failed the check.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fails: Option<bool>,
    /// For an issue: the ids of the benchmarks that fail.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failing: Vec<String>,
    /// For an issue: the commit of the last good run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_good: Option<String>,
}

impl Marker {
    pub fn appended_to(&self, body: &str) -> String {
        let json = serde_json::to_string(self).expect("plain data").replace('>', "\\u003e").replace("--", "-\\u002d");
        format!("{}\n\n{START}{json}{END}", body.trim_end())
    }

    /// Returns this marker as the author of `post` signs it. An app learns its name only from a post of its own.
    pub fn signed_for(&self, post: &Post) -> Self {
        Self { by: post.author().to_owned(), ..self.clone() }
    }

    /// Parses a post's marker. Only the last line counts: any other may be a quotation, or a benchmark's log.
    fn of(post: &Post) -> Option<Self> {
        let last_line = post.body.as_deref()?.trim_end().lines().next_back()?;
        serde_json::from_str(last_line.strip_prefix(START)?.strip_suffix(END)?).ok()
    }

    /// Returns whether both are of one report, job and suite, which is to have only one post.
    pub fn is_duplicate_of(&self, other: &Self) -> bool {
        (&self.key, &self.job, &self.suite) == (&other.key, &other.job, &other.suite)
    }

    fn is_same_report(&self, other: &Self) -> bool {
        self.key == other.key && (self.job == other.job || self.job.is_none() || other.job.is_none())
    }
}

/// Whoever the token posts as.
pub struct Author {
    /// A workflow's or an app's token cannot ask for its name.
    login: Option<String>,
}

impl Author {
    pub async fn of(github: &GitHub) -> github::Result<Self> {
        Ok(Self { login: github.login().await? })
    }

    /// Returns the name that a new post will most likely bear.
    pub fn likely_name(&self) -> String {
        self.login.as_deref().unwrap_or(WORKFLOW_BOT).to_owned()
    }

    /// Returns this author's posts of the same report as `ours`, whatever their suite, oldest first.
    pub fn posts_among(&self, posts: Vec<Post>, ours: &Marker) -> Vec<(Post, Marker)> {
        self.posts(posts).into_iter().filter(|(_, marker)| marker.is_same_report(ours)).collect()
    }

    /// Returns this author's posts that have a marker, oldest first.
    pub fn posts(&self, posts: Vec<Post>) -> Vec<(Post, Marker)> {
        let mut own: Vec<_> = posts
            .into_iter()
            .filter_map(|post| Marker::of(&post).map(|marker| (post, marker)))
            .filter(|(post, marker)| self.wrote(post, marker))
            .collect();
        own.sort_by_key(|(post, _)| post.id);
        own
    }

    /// Makes a post with `body`. After a lost reply it looks whether the post arrived before it sends it again.
    pub async fn post_once(
        &self,
        github: &GitHub,
        body: &str,
        send: impl AsyncFn() -> github::Result<Post>,
        look: impl AsyncFn() -> github::Result<Vec<Post>>,
    ) -> github::Result<Post> {
        let mut tries = 1;
        loop {
            let error = match send().await {
                Err(error) if error.may_have_happened() => error,
                settled => return settled,
            };
            let is_it =
                |post: &Post| self.may_have_written(post) && post.body.as_deref().map(str::trim) == Some(body.trim());
            for looked in 0..if error.may_still_happen() { LOOKS_FOR_A_LATE_POST } else { 1 } {
                github.pause(looked).await;
                if let Some(post) = look().await?.into_iter().rfind(is_it) {
                    return Ok(post);
                }
            }
            if tries == MAX_POST_ATTEMPTS {
                return Err(error);
            }
            tries += 1;
        }
    }

    fn may_have_written(&self, post: &Post) -> bool {
        match &self.login {
            Some(login) => post.author().eq_ignore_ascii_case(login),
            None => post.author().ends_with("[bot]"),
        }
    }

    fn wrote(&self, post: &Post, marker: &Marker) -> bool {
        self.may_have_written(post) && (self.login.is_some() || post.author() == marker.by)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_ends_the_marker_early() {
        let marker = Marker { key: "a --> b ---!> c\n".into(), ..Marker::default() };
        let body = marker.appended_to("text");
        assert_eq!(body.matches("--").count(), 2, "{body}");
        let post: Post = serde_json::from_value(serde_json::json!({"body": body.replace('\n', "\r\n")})).unwrap();
        assert_eq!(Marker::of(&post), Some(marker));
    }
}
