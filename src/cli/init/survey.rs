//! What `init` finds out about a repository.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use crate::{clients::git::Git, model::duration::HumanDuration};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Toolchain {
    Cargo,
    Go,
    Pytest,
    #[default]
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Harness {
    Go,
    PytestBenchmark,
    Criterion,
    /// Before 0.5, its times are whole seconds.
    OldCriterion,
    /// iai or Gungraun, which count instructions.
    Counting,
}

#[derive(Debug, Default, Serialize)]
pub struct Survey {
    kind: Toolchain,
    /// Without benchmarks of its own, the time of its tests is a start.
    harness: Option<Harness>,
    /// The project's folder, unless that is the root.
    workdir: Option<String>,
    /// The folders or files that hold the benchmarks, from there.
    places: Vec<String>,
    /// Those whose names a script would have to quote.
    left_out: Vec<String>,
    budget: Option<HumanDuration>,
    watch: Vec<String>,
    /// What pip needs to install a Python project.
    requirements: Vec<&'static str>,
    /// The file that names the toolchain's version.
    version_file: Option<String>,
    default_branch: String,
}

const PYTHON_SETTINGS: [&str; 5] = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements*.txt"];
const PYTHON_MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.cfg", "requirements.txt", "requirements-dev.txt"];

/// Other people's code, and what the Go tool passes over.
const NOT_OURS: [&str; 5] = ["vendor", "third_party", "node_modules", "site-packages", "testdata"];

/// What a duet on a busy machine takes to decide most of a suite, for each of its benchmarks. Our own measurement.
const SECONDS_FOR_EACH: u64 = 6;
const MIN_BUDGET_SECONDS: u64 = 90;
const MAX_BUDGET_SECONDS: u64 = 600;

impl Survey {
    pub fn of(git: &Git) -> Result<Self> {
        let tree = Tree { git, files: git.files()? };
        let with_benchmarks =
            tree.cargo_benchmarks().or_else(|| tree.go_benchmarks()).or_else(|| tree.pytest_benchmarks());
        let mut survey = with_benchmarks.unwrap_or_else(|| Self { kind: tree.toolchain_at_root(), ..Self::default() });
        (survey.places, survey.left_out) = survey.places.into_iter().partition(|place| is_plain(place));

        let within = |name: &str| survey.workdir.as_ref().map_or(name.to_owned(), |folder| format!("{folder}/{name}"));
        let present = |names: &[&str]| Vec::from_iter(names.iter().map(|it| within(it)).filter(|it| tree.has(it)));
        let (sources, manifests) = match survey.kind {
            Toolchain::Cargo => ("**/*.rs", [vec!["**/Cargo.toml".to_owned()], present(&["Cargo.lock"])].concat()),
            Toolchain::Go => ("**/*.go", tree.files.iter().filter(|it| is_go_manifest(it)).cloned().collect()),
            Toolchain::Pytest => ("**/*.py", present(&PYTHON_MANIFESTS)),
            Toolchain::Other if tree.files.iter().any(|file| file.starts_with("src/")) => ("src/**", Vec::new()),
            Toolchain::Other => ("**", Vec::new()),
        };
        let is_package = tree.has(&within("setup.py"))
            || !tree.matches(r"^\[(project|build-system)\]", &[&within("pyproject.toml")]).is_empty();
        let installs = [
            ("-r requirements.txt", tree.has(&within("requirements.txt"))),
            ("-r requirements-dev.txt", tree.has(&within("requirements-dev.txt"))),
            ("-e .", is_package),
        ];
        Ok(Self {
            watch: [vec![sources.to_owned()], manifests].concat(),
            requirements: installs.into_iter().filter_map(|(argument, needed)| needed.then_some(argument)).collect(),
            version_file: (survey.kind == Toolchain::Pytest).then(|| present(&[".python-version"]).pop()).flatten(),
            default_branch: git.default_branch().unwrap_or_else(|| "main".into()),
            ..survey
        })
    }

    pub fn benchmark_name(&self) -> &'static str {
        match self.kind {
            Toolchain::Other => "example",
            _ if self.harness.is_none() => "tests",
            Toolchain::Cargo => "cargo",
            Toolchain::Go => "go",
            Toolchain::Pytest => "pytest",
        }
    }

    fn of_suite(kind: Toolchain, harness: Harness, workdir: &str, benchmarks: usize) -> Self {
        let seconds = (SECONDS_FOR_EACH * benchmarks as u64 + 15) / 30 * 30;
        Self {
            kind,
            harness: Some(harness),
            workdir: Some(workdir.to_owned()).filter(|folder| folder != "."),
            budget: Some(HumanDuration::seconds(seconds.clamp(MIN_BUDGET_SECONDS, MAX_BUDGET_SECONDS))),
            ..Self::default()
        }
    }
}

struct Tree<'a> {
    git: &'a Git,
    files: Vec<String>,
}

impl Tree<'_> {
    fn has(&self, path: &str) -> bool {
        self.files.iter().any(|file| file == path.trim_start_matches("./"))
    }

    /// Returns the file of each line that matches `pattern`, among the project's own `paths`.
    fn matches(&self, pattern: &str, paths: &[&str]) -> Vec<String> {
        let grep = ["grep", "--untracked", "--null", "--count", "--extended-regexp", pattern, "--"];
        let counts = self.git.run(&[&grep, paths].concat()).unwrap_or_default();
        let counts = counts.lines().filter_map(|line| line.split_once('\0')).filter(|(file, _)| is_ours(file));
        counts.flat_map(|(file, count)| vec![file.to_owned(); count.parse().unwrap_or(1)]).collect()
    }

    /// Returns the nearest folder above `file` that has one of `names`.
    fn folder_with<'f>(&self, names: &[&str], file: &'f str) -> Option<&'f str> {
        let mut folders = std::iter::successors(Some(parent(file)), |folder| (*folder != ".").then(|| parent(folder)));
        folders.find(|folder| names.iter().any(|name| self.has(&format!("{folder}/{name}"))))
    }

    fn toolchain_at_root(&self) -> Toolchain {
        let uses_pytest =
            || self.files.iter().any(|it| is_python_test(it)) || !self.matches("pytest", &PYTHON_SETTINGS).is_empty();
        match () {
            () if self.has("Cargo.toml") => Toolchain::Cargo,
            () if self.has("go.mod") => Toolchain::Go,
            () if self.has("pytest.ini") || uses_pytest() => Toolchain::Pytest,
            () => Toolchain::Other,
        }
    }

    /// `#[bench]` needs a nightly compiler, so only the harnesses that print results on stable count.
    fn cargo_benchmarks(&self) -> Option<Survey> {
        let using = |pattern: &str| self.matches(pattern, &["*Cargo.toml"]);
        let counting = using(r"^\s*(iai|iai-callgrind|gungraun)\s*[=.]");
        let manifest =
            using(r"^\s*criterion\s*[=.]|\.criterion\]").into_iter().chain(counting.clone()).min_by_key(String::len)?;
        let harness = match () {
            () if !counting.is_empty() => Harness::Counting,
            () if !using(r#"^\s*criterion\s*=.*"[=^~]?0\.[1-4][."]"#).is_empty() => Harness::OldCriterion,
            () => Harness::Criterion,
        };
        let workspaces = using(r"^\[workspace[].]");
        let around =
            workspaces.iter().map(|it| parent(it)).filter(|it| *it == "." || manifest.starts_with(&format!("{it}/")));
        let workdir = around.max_by_key(|folder| folder.len()).unwrap_or(parent(&manifest));
        let benchmarks = self.matches(r"\.bench_(function|with_input)\(", &["*.rs"]).len();
        Some(Survey::of_suite(Toolchain::Cargo, harness, workdir, benchmarks))
    }

    fn go_benchmarks(&self) -> Option<Survey> {
        let in_tests = |pattern| self.matches(pattern, &["*_test.go"]);
        let (tagged, for_linux) = (in_tests("^//go:build "), in_tests(r"^//go:build .*(!|go1\.|linux|unix|amd64|cgo)"));
        let mut found = in_tests("^func Benchmark");
        found.retain(|file| {
            (!tagged.contains(file) || for_linux.contains(file)) && self.folder_with(&["go.mod"], file).is_some()
        });
        let places: BTreeSet<_> = found.iter().map(|file| parent(file).to_owned()).collect();
        let survey = Survey::of_suite(Toolchain::Go, Harness::Go, ".", found.len());
        (!places.is_empty()).then(|| Survey { places: Vec::from_iter(places), ..survey })
    }

    fn pytest_benchmarks(&self) -> Option<Survey> {
        let with_tests = self.matches(r"^\s*(async )?def test", &["*.py"]);
        let in_tests =
            |pattern| Vec::from_iter(self.matches(pattern, &["*.py"]).into_iter().filter(|it| with_tests.contains(it)));
        let declared = in_tests(r"def test\w*\((.*[ ,])?benchmark[,:)]|^\s+benchmark(: .*)?,$");
        let called = in_tests(r"(^\s+|= )benchmark(\.pedantic)?\(");
        let workdir =
            self.folder_with(&["pyproject.toml", "setup.py"], declared.first().or(called.first())?).unwrap_or(".");
        let prefix = if workdir == "." { String::new() } else { format!("{workdir}/") };
        let files = declared.iter().chain(&called).filter_map(|file| file.strip_prefix(&prefix));
        // A folder of benchmarks gets its new files run too. Among other tests, collecting all would slow every run.
        let place = |file: &str| match parent(file) {
            folder if folder.contains("bench") && is_python_test(file) => folder.to_owned(),
            _ => file.to_owned(),
        };
        let survey =
            Survey::of_suite(Toolchain::Pytest, Harness::PytestBenchmark, workdir, declared.len().max(called.len()));
        Some(Survey { places: Vec::from_iter(files.map(place).collect::<BTreeSet<_>>()), ..survey })
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

fn is_ours(file: &str) -> bool {
    !file.split('/').rev().skip(1).any(|folder| NOT_OURS.contains(&folder) || folder.starts_with(['.', '_']))
}

fn is_plain(path: &str) -> bool {
    !path.starts_with('-') && path.chars().all(|letter| letter.is_alphanumeric() || "_-+./".contains(letter))
}

fn is_go_manifest(file: &str) -> bool {
    is_ours(file) && is_plain(file) && matches!(file.rsplit('/').next(), Some("go.mod" | "go.sum"))
}

fn is_python_test(file: &str) -> bool {
    let name = file.rsplit('/').next().unwrap_or_default();
    name.starts_with("test_") && name.ends_with(".py") || name.ends_with("_test.py")
}
