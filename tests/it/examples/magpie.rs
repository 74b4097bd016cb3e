//! `examples/magpie`, with a script for Magpie itself.

use crate::{
    actions::act::{self, Act},
    adopt::{MAGPIE, example},
    support::Exits,
};

#[test]
#[ignore = "needs act"]
fn a_changed_file_runs_once_the_variable_opts_in() {
    act::isolated(|| {
        let repo = example("magpie");
        let act = Act::new(&repo).with_program("python3", MAGPIE);
        let event = act.open_pull_request(&[("examples/benchmarks/new.yml", "benchmark: {framework: vllm, model: m}")]);
        act.command(&event).exits(0).says("switched off");
        assert!(!act.artifact("bench-new").exists());
        act.command(&event).args(["--var", "BENCH_PULL_REQUESTS=true"]).exits(0);
        assert!(act.artifact("bench-new").join("new/result.json").exists());
        assert!(matches!(&act.github.comments(1)[..], [only] if only.contains("output-throughput")));
    });
}
