//! What `init` finds out about a repository.

use anyhow::Result;
use serde::Serialize;

use crate::clients::git::Git;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Toolchain {
    Cargo,
    Go,
    Pytest,
    Other,
}

#[derive(Debug, Serialize)]
pub struct Survey {
    kind: Toolchain,
    /// Without benchmarks of its own, the time of its tests is a start.
    has_benchmarks: bool,
    watch: Vec<String>,
    /// What pip needs to install a Python project.
    requirements: Vec<&'static str>,
    default_branch: String,
}

const PYTHON_SETTINGS: [&str; 5] = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements*.txt"];

impl Survey {
    pub fn of(git: &Git) -> Result<Self> {
        let files = git.files()?;
        let has = |name: &str| files.iter().any(|file| file == name);
        let mentions = |pattern: &str, paths: &[&str]| {
            git.run(&[&["grep", "--untracked", "--quiet", "--extended-regexp", pattern, "--"], paths].concat()).is_ok()
        };
        let is_python_test = |file: &String| {
            let name = file.rsplit('/').next().unwrap_or_default();
            name.starts_with("test_") && name.ends_with(".py") || name.ends_with("_test.py")
        };

        let (kind, has_benchmarks, sources, manifests): (_, _, _, &[_]) = if has("Cargo.toml") {
            // `#[bench]` needs a nightly compiler, so only the harnesses that print results on stable count.
            let found = mentions(r"^\s*(criterion|iai|iai-callgrind|gungraun)\s*[=.]|\.criterion\]", &["*Cargo.toml"]);
            (Toolchain::Cargo, found, "**/*.rs", &["**/Cargo.toml", "Cargo.lock"])
        } else if has("go.mod") {
            (Toolchain::Go, mentions("^func Benchmark", &["*_test.go"]), "**/*.go", &["go.mod", "go.sum"])
        } else if has("pytest.ini") || files.iter().any(is_python_test) || mentions("pytest", &PYTHON_SETTINGS) {
            let found = mentions(r"def test\w*\((.*[ ,])?benchmark[,:)]|(^\s+|= )benchmark(\.pedantic)?\(", &["*.py"]);
            (
                Toolchain::Pytest,
                found,
                "**/*.py",
                &["pyproject.toml", "setup.cfg", "requirements.txt", "requirements-dev.txt"],
            )
        } else {
            (
                Toolchain::Other,
                false,
                if files.iter().any(|file| file.starts_with("src/")) { "src/**" } else { "**" },
                &[],
            )
        };

        let installs = [
            ("-r requirements.txt", has("requirements.txt")),
            ("-r requirements-dev.txt", has("requirements-dev.txt")),
            ("-e .", has("setup.py") || mentions(r"^\[(project|build-system)\]", &["pyproject.toml"])),
        ];
        Ok(Self {
            kind,
            has_benchmarks,
            watch: [sources]
                .iter()
                .chain(manifests.iter().filter(|name| has(name.trim_start_matches("**/"))))
                .map(|&path| path.into())
                .collect(),
            requirements: installs.into_iter().filter_map(|(argument, needed)| needed.then_some(argument)).collect(),
            default_branch: git.default_branch().unwrap_or_else(|| "main".into()),
        })
    }

    pub fn benchmark_name(&self) -> &'static str {
        match self.kind {
            Toolchain::Other => "example",
            _ if !self.has_benchmarks => "tests",
            Toolchain::Cargo => "cargo",
            Toolchain::Go => "go",
            Toolchain::Pytest => "pytest",
        }
    }
}
