//! Whole workflows under `act`, through `action.yml` itself.

use std::{fs, thread};

use super::{Image, sizing};
use crate::{
    actions::{
        act::{self, Act},
        docker,
        workflows::{JOB_FOR_EACH, ONE_JOB, WORKFLOW, benchmark, documented, only_comment, size},
    },
    support::{
        Exits, Repo,
        rig::{self, BUSYBOX_IMAGE},
        wait_until,
    },
};

/// act names containers after the workflow and the image after the action's ref, and tests share one engine.
struct Names(String);

impl Names {
    /// Gives `workflow` these names, and the container action for each step.
    fn apply(&self, workflow: &str) -> String {
        let workflow = workflow.replace("bench-action/host@", "bench-action@");
        format!("name: n{0}\n{1}", self.0, workflow.replace("bench-action@v1", &format!("bench-action@v{}", self.0)))
    }

    fn image(&self) -> String {
        format!("act-org-bench-action-v{}-dockeraction:latest", self.0)
    }
}

impl Drop for Names {
    fn drop(&mut self) {
        docker(&["rmi", &self.image()]);
    }
}

/// One test, because it builds an image of its own.
#[test]
#[ignore = "needs act, docker, root"]
fn the_container_action_runs_under_act() {
    act::isolated_with_containers(|| {
        let image = Image::shared();
        let names = Names(rig::unique());
        a_step_with_no_input_records_a_push_and_comments_on_a_pull_request(&image, &names);
        jobs_hand_the_plan_and_the_results_on(&image, &names);
        a_later_step_opens_the_results_and_the_post_step_cleans_up_after_a_kill(&image, &names);
    });
}

fn parser_with(workflow: &str) -> Repo {
    Repo::with(&[(WORKFLOW, workflow), ("benchmarks/parser.yaml", &benchmark("parser")), ("parser.json", &size(101))])
}

fn a_step_with_no_input_records_a_push_and_comments_on_a_pull_request(image: &Image, names: &Names) {
    let repo = parser_with(&names.apply(&documented(ONE_JOB)));
    let act = Act::new(&repo).in_containers(&image.0, "");
    act.command(&act.push(&[("parser.json", &size(100))])).exits(0).says("Nothing of this job was left running");
    assert!(repo.git(&["ls-tree", "-r", "--name-only", "bench-data"]).contains("parser"));

    act.command(&act.open_pull_request(&[("parser.json", &size(150))])).exits(1).says("Success - Post org/bench");
    let comment = only_comment(&act);
    assert!(comment.contains("regressed") && comment.contains("+50"), "{comment}");
}

fn jobs_hand_the_plan_and_the_results_on(image: &Image, names: &Names) {
    let repo = parser_with(&names.apply(&documented(JOB_FOR_EACH)));
    let act = Act::new(&repo).in_containers(&image.0, "");
    act.command(&act.open_pull_request(&[("parser.json", &size(50))])).exits(0);
    let comment = only_comment(&act);
    assert!(comment.contains("parser") && comment.contains("improved"), "{comment}");
}

const IN_A_SUBFOLDER: &str = r#"on: pull_request
jobs:
  bench:
    runs-on: ubuntu-latest
    steps:
      - {uses: actions/checkout@v7, with: {path: app}}
      - {id: size, uses: org/bench-action@v1, with: {command: run, working-directory: app, paths: benchmarks/size.yaml}}
      - run: grep -q improved "${{ steps.size.outputs.results }}/size/result.json" && echo "opened $((6 * 7))"
      - {uses: org/bench-action@v1, with: {command: run, working-directory: app, paths: benchmarks/waits.yaml}}
"#;

fn a_later_step_opens_the_results_and_the_post_step_cleans_up_after_a_kill(image: &Image, names: &Names) {
    let repo = Repo::with(&[(WORKFLOW, &names.apply(IN_A_SUBFOLDER)), ("size.json", &size(100))]);
    let temp = repo.beside("temp");
    fs::create_dir(&temp).unwrap();
    let waits = format!(
        "container: {{image: '{BUSYBOX_IMAGE}', network: none, mounts: ['/tmp:/temp']}}\ncompare: none\n\
         run: hostname > /temp/started; sleep 300"
    );
    repo.commit(&[("benchmarks/size.yaml", &sizing()), ("benchmarks/waits.yaml", &waits)]);
    // GitHub's runner shares its temporary folder, and act does not.
    let act = Act::new(&repo).in_containers(&image.0, &format!("--volume={}:/tmp", temp.display()));
    let mut run = act.command(&act.open_pull_request(&[("size.json", &size(50))]));

    let running = thread::spawn(move || run.exits(1));
    let started = || fs::read_to_string(temp.join("started")).ok().filter(|id| id.ends_with('\n'));
    wait_until("the benchmark starts", || started().is_some() || running.is_finished());
    let step =
        docker(&["ps", "--quiet", &format!("--filter=name={}", names.0), &format!("--filter=ancestor={}", image.0)]);
    docker(&["kill", step.stdout.trim()]);
    running.join().unwrap().says("opened 42").says("exit with `FAILURE`: 137").never_says("Failure - Post");
    let sibling = format!("--filter=id={}", started().unwrap().trim());
    assert_eq!(docker(&["ps", "--all", "--quiet", &sibling]).stdout, "");
}
