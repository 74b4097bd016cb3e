//! What the gate asks of GitHub, and how it acknowledges a label or a comment.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{GitHub, OptionalReply, Result};
use crate::{clients::actions::event::PullRequest, model::text::percent_encode};

#[derive(Deserialize)]
struct Access {
    permission: String,
}

impl GitHub {
    pub async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.get(&self.route(format!("pulls/{number}"))).await
    }

    /// Returns whether `login` may push. A comment's `author_association` does not tell: a member may only be able to
    /// read.
    pub async fn may_write(&self, login: &str) -> Result<bool> {
        let route = self.route(format!("collaborators/{}/permission", percent_encode(login)));
        let access = self.get::<Access>(&route).await.optional()?;
        // `owner` is Gitea's.
        Ok(access.is_some_and(|access| matches!(access.permission.as_str(), "admin" | "write" | "owner")))
    }

    /// Removes a label. A label that is gone already, as on a rerun, is no error.
    pub async fn remove_label(&self, number: u64, name: &str) -> Result<()> {
        self.delete(&self.route(format!("issues/{number}/labels/{}", percent_encode(name)))).await.optional().map(drop)
    }

    pub async fn react(&self, comment: u64, reaction: &str) -> Result<()> {
        let route = self.route(format!("issues/comments/{comment}/reactions"));
        self.post::<IgnoredAny>(&route, &json!({"content": reaction})).await.map(drop)
    }
}
