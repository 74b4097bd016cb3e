//! The stand-in's own routes: comments, issues, pull requests, commits and jobs.

use serde_json::{Value, json};

use super::{BOT, FakeGitHub, Reply, Request, lock};

/// GitHub refuses a longer comment or issue.
const LONGEST_BODY: usize = 65_536;

#[derive(Debug, Default)]
pub struct Data {
    /// Who the token belongs to, if not the workflow. A name that ends in `[bot]` is an app's.
    pub login: Option<String>,
    /// Each with the number of its issue or pull request.
    pub comments: Vec<(u64, Value)>,
    pub issues: Vec<Value>,
    /// As in an event's `pull_request`.
    pub pulls: Vec<Value>,
    /// The ids and messages of a branch's commits, oldest first.
    pub commits: Vec<(String, String)>,
    /// The workflow run's, each with its annotations.
    jobs: Vec<(Value, Vec<Value>)>,
    last_id: u64,
}

impl Data {
    pub fn add_comment(&mut self, number: u64, author: &str, body: &str) -> Value {
        let id = self.next_id();
        let url = format!("https://github.example.test/acme/demo/issues/{number}#issuecomment-{id}");
        let comment = json!({"id": id, "body": body, "user": user(author), "html_url": url});
        self.comments.push((number, comment.clone()));
        comment
    }

    pub fn add_issue(&mut self, author: &str, fields: &Value) -> Value {
        let number = self.next_id();
        let issue = json!({
            "id": number, "number": number, "state": "open", "user": user(author),
            "title": fields["title"], "body": fields["body"], "labels": fields.get("labels").unwrap_or(&json!([])),
            "html_url": format!("https://github.example.test/acme/demo/issues/{number}"),
        });
        self.issues.push(issue.clone());
        issue
    }

    /// Adds a job to the workflow run. One without a conclusion is still running, on the runner `runner of NAME`.
    pub fn add_job(&mut self, name: &str, conclusion: Option<&str>, annotations: &[&str]) {
        let id = self.next_id();
        let job = json!({
            "id": id, "name": name, "conclusion": conclusion, "runner_name": format!("runner of {name}"),
            "status": if conclusion.is_some() { "completed" } else { "in_progress" },
            "check_run_url": format!("https://api.github.example.test/repos/acme/demo/check-runs/{id}"),
        });
        let annotation = |message| json!({"path": ".github", "annotation_level": "failure", "message": message});
        self.jobs.push((job, annotations.iter().map(annotation).collect()));
    }

    /// Opens the pull request in `event`, or brings it up to date.
    pub fn set_pull_request(&mut self, event: &Value) {
        let pull = &event["pull_request"];
        self.pulls.retain(|known| known["number"] != pull["number"]);
        self.pulls.push(pull.clone());
    }

    pub fn comments_on(&self, number: u64) -> Vec<Value> {
        self.comments.iter().filter(|(on, _)| *on == number).map(|(_, comment)| comment.clone()).collect()
    }

    /// Far above the numbers that tests give their pull requests.
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        1000 + self.last_id
    }

    fn author(&self) -> String {
        self.login.as_deref().unwrap_or(BOT).to_owned()
    }
}

fn user(login: &str) -> Value {
    json!({"login": login, "type": if login.ends_with("[bot]") { "Bot" } else { "User" }})
}

type Route = fn(&mut Data, &Request) -> Option<Reply>;

const ROUTES: [(&str, &str, Route); 14] = [
    ("GET", "/user", who_am_i),
    ("GET", "issues/{number}/comments", |data, request| Some(request.page(data.comments_on(request.number("number"))))),
    ("POST", "issues/{number}/comments", add_comment),
    ("PATCH", "issues/comments/{id}", edit_comment),
    ("DELETE", "issues/comments/{id}", delete_comment),
    ("GET", "issues", list_issues),
    ("POST", "issues", |data, request| Some(Reply::created(data.add_issue(&data.author(), &request.body)))),
    ("PATCH", "issues/{number}", edit_issue),
    ("GET", "pulls", list_pulls),
    ("GET", "pulls/{number}", get_pull),
    ("GET", "commits/{sha}/pulls", pulls_with_commit),
    ("GET", "compare/{range}", compare),
    ("GET", "actions/runs/{run}/jobs", list_jobs),
    ("GET", "check-runs/{id}/annotations", list_annotations),
];

pub fn mount(github: &FakeGitHub) {
    for (method, path, route) in ROUTES {
        let pattern = if path.starts_with('/') { path.to_owned() } else { format!("/repos/{{owner}}/{{repo}}/{path}") };
        let data = github.data.clone();
        github.mount(method, &pattern, move |request| {
            if request.body["body"].as_str().is_some_and(|body| body.chars().count() > LONGEST_BODY) {
                return Reply::error(422, "Body is too long (maximum is 65536 characters)");
            }
            route(&mut lock(&data), request).unwrap_or_else(Reply::not_found)
        });
    }
}

fn who_am_i(data: &mut Data, _: &Request) -> Option<Reply> {
    Some(match data.author() {
        app if app.ends_with("[bot]") => Reply::error(403, "Resource not accessible by integration"),
        person => Reply::ok(user(&person)),
    })
}

fn add_comment(data: &mut Data, request: &Request) -> Option<Reply> {
    Some(Reply::created(data.add_comment(request.number("number"), &data.author(), request.body["body"].as_str()?)))
}

fn edit_comment(data: &mut Data, request: &Request) -> Option<Reply> {
    let (_, comment) = data.comments.iter_mut().find(|(_, comment)| comment["id"] == request.number("id"))?;
    comment["body"] = request.body["body"].clone();
    Some(Reply::ok(comment.clone()))
}

fn delete_comment(data: &mut Data, request: &Request) -> Option<Reply> {
    let place = data.comments.iter().position(|(_, comment)| comment["id"] == request.number("id"))?;
    data.comments.remove(place);
    Some(Reply::no_content())
}

fn list_issues(data: &mut Data, request: &Request) -> Option<Reply> {
    let state = request.query.get("state").map_or("open", String::as_str);
    let newest_first = data.issues.iter().rev().filter(|issue| state == "all" || issue["state"] == state);
    Some(request.page(newest_first.cloned().collect()))
}

fn edit_issue(data: &mut Data, request: &Request) -> Option<Reply> {
    let issue = data.issues.iter_mut().find(|issue| issue["number"] == request.number("number"))?;
    issue.as_object_mut()?.extend(request.body.as_object()?.clone());
    Some(Reply::ok(issue.clone()))
}

fn list_pulls(data: &mut Data, request: &Request) -> Option<Reply> {
    let head_of = |pull: &Value| {
        let (owner, _) = pull["head"]["repo"]["full_name"].as_str()?.split_once('/')?;
        Some(format!("{owner}:{}", pull["head"]["ref"].as_str()?))
    };
    let wanted = request.query.get("head");
    let pulls = data.pulls.iter().filter(|pull| wanted.is_none() || head_of(pull).as_ref() == wanted);
    Some(request.page(pulls.cloned().collect()))
}

fn get_pull(data: &mut Data, request: &Request) -> Option<Reply> {
    data.pulls.iter().find(|pull| pull["number"] == request.number("number")).cloned().map(Reply::ok)
}

fn pulls_with_commit(data: &mut Data, request: &Request) -> Option<Reply> {
    let has_it =
        |pull: &&Value| [&pull["merge_commit_sha"], &pull["head"]["sha"]].contains(&&json!(request.param("sha")));
    Some(request.page(data.pulls.iter().filter(has_it).cloned().collect()))
}

fn list_jobs(data: &mut Data, request: &Request) -> Option<Reply> {
    Some(request.page_in("jobs", data.jobs.iter().map(|(job, _)| job.clone()).collect()))
}

fn list_annotations(data: &mut Data, request: &Request) -> Option<Reply> {
    let (_, annotations) = data.jobs.iter().find(|(job, _)| job["id"] == request.number("id"))?;
    Some(request.page(annotations.clone()))
}

fn compare(data: &mut Data, request: &Request) -> Option<Reply> {
    let (old, new) = request.param("range").split_once("...")?;
    let after = |wanted: &str| data.commits.iter().position(|(id, _)| id == wanted).map(|place| place + 1);
    let between = data.commits.get(after(old)?..after(new)?).unwrap_or_default();
    let commits: Vec<_> = between.iter().map(|(id, text)| json!({"sha": id, "commit": {"message": text}})).collect();
    Some(Reply::ok(json!({"total_commits": commits.len(), "commits": commits})))
}
