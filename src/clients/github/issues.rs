//! Issues, comments, and what a report needs to know about pull requests and commits.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{GitHub, OptionalReply, Result};
use crate::{clients::actions::event::PullRequest, model::text::percent_encode};

/// An issue or a comment.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Post {
    pub id: u64,
    /// An issue's number.
    pub number: u64,
    pub body: Option<String>,
    /// Absent once the account is deleted.
    pub user: Option<User>,
    pub html_url: String,
    pull_request: Option<IgnoredAny>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub login: String,
}

/// The commits between two others.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Comparison {
    pub total_commits: usize,
    /// Oldest first, and at most 250.
    pub commits: Vec<Commit>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Commit {
    pub sha: String,
    pub commit: CommitText,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct CommitText {
    pub message: String,
    author: Option<Signature>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Signature {
    name: String,
}

impl CommitText {
    pub fn author(&self) -> &str {
        self.author.as_ref().map_or("", |author| &author.name)
    }
}

impl Post {
    pub fn author(&self) -> &str {
        self.user.as_ref().map_or("", |user| &user.login)
    }
}

impl GitHub {
    /// Returns the login of the token's owner, or `None` for a workflow's or an app's token, which may not ask.
    pub async fn login(&self) -> Result<Option<String>> {
        match self.get::<User>("/user").await.optional() {
            Err(error) if error.is_forbidden() => Ok(None),
            user => Ok(user?.map(|user| user.login)),
        }
    }

    /// Lists the comments on an issue or a pull request, oldest first.
    pub async fn comments(&self, number: u64) -> Result<Vec<Post>> {
        self.list(&self.route(format!("issues/{number}/comments"))).await
    }

    pub async fn add_comment(&self, number: u64, body: &str) -> Result<Post> {
        self.post(&self.route(format!("issues/{number}/comments")), &json!({"body": body})).await
    }

    pub async fn edit_comment(&self, id: u64, body: &str) -> Result<Post> {
        self.patch(&self.route(format!("issues/comments/{id}")), &json!({"body": body})).await
    }

    pub async fn delete_comment(&self, id: u64) -> Result<()> {
        self.delete(&self.route(format!("issues/comments/{id}"))).await.optional().map(drop)
    }

    /// Lists the open issues, without the pull requests that GitHub lists among them.
    pub async fn open_issues(&self) -> Result<Vec<Post>> {
        let posts: Vec<Post> = self.list(&self.route("issues?state=open")).await?;
        Ok(posts.into_iter().filter(|post| post.pull_request.is_none()).collect())
    }

    pub async fn add_issue(&self, fields: &Value) -> Result<Post> {
        self.post(&self.route("issues"), fields).await
    }

    pub async fn edit_issue(&self, number: u64, fields: &Value) -> Result<Post> {
        self.patch(&self.route(format!("issues/{number}")), fields).await
    }

    /// Returns the commit at the tip of a pull request right now.
    pub async fn tip_of(&self, number: u64) -> Result<String> {
        Ok(self.pull_request(number).await?.head.sha)
    }

    /// Lists the open pull requests whose tip is `commit`, on `branch` of the repository `home`.
    pub async fn pull_requests_at(&self, home: &str, branch: &str, commit: &str) -> Result<Vec<u64>> {
        // The route that lists a commit's pull requests does not know a fork's commits.
        let head = percent_encode(&format!("{}:{branch}", home.split('/').next().unwrap_or(home)));
        let pulls: Vec<PullRequest> = self.list(&self.route(format!("pulls?state=open&head={head}"))).await?;
        let is_from_home = |pull: &PullRequest| {
            let name = pull.head.repo.as_ref().and_then(|repo| repo.full_name.as_deref());
            name.is_some_and(|name| name.eq_ignore_ascii_case(home))
        };
        Ok(pulls.iter().filter(|pull| pull.head.sha == commit && is_from_home(pull)).map(|pull| pull.number).collect())
    }

    /// Lists the pull request that merged `commit`, or else the open ones that have it.
    pub async fn pull_requests_with(&self, commit: &str) -> Result<Vec<PullRequest>> {
        let route = self.route(format!("commits/{}/pulls", percent_encode(commit)));
        Ok(self.list(&route).await.optional()?.unwrap_or_default())
    }

    pub async fn commits_between(&self, old: &str, new: &str) -> Result<Comparison> {
        self.get(&self.route(format!("compare/{}...{}", percent_encode(old), percent_encode(new)))).await
    }
}
