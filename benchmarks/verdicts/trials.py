"""Counts how often each way to compare is right about real work, and prints metrics in the `json` format.

Usage: trials.py gzip|go|instructions BINARY [TRIALS]. Needs git, hyperfine, valgrind, Go, and Debian's
golang-github-dustin-go-humanize-dev. Each trial's verdicts go to standard error.
"""

import itertools
import json
import multiprocessing
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import NormalDist, mean, median
from typing import Any

Json = dict[str, Any]
# For each contender, its figures in one trial.
Trial = dict[str, dict[str, float]]

# Inside a workflow, the program under test must not take the job's event for its own.
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "RUNNER_"))}
ENV |= {f"GIT_{role}_{key}": "trial" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}

LIBRARY = Path(os.environ.get("BENCH_GO_LIBRARY", "/usr/share/gocode/src/github.com/dustin/go-humanize"))

# Both sides have this wrapper, so that they differ only in the work.
PLANTED = """\
package humanize

var calls int

func ParseBytes(text string) (uint64, error) {
	if calls++; calls%5 == 0 && isSlower {
		parseBytes(text)
	}
	return parseBytes(text)
}

var isSlower = SLOWER
"""


def compete(parent: int) -> None:
    # In a session of its own, the scheduler gives it as much as each side.
    os.setsid()
    random.seed()
    while os.getppid() == parent:
        until = time.monotonic() + random.uniform(0.05, 1)
        while time.monotonic() < until:
            pass
        time.sleep(random.uniform(0.05, 1))


@contextmanager
def busy() -> Iterator[None]:
    """Keeps everything to two cores, beside three processes that start and stop at random."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    competitors = [multiprocessing.Process(target=compete, args=(os.getpid(),)) for _ in range(3)]
    for competitor in competitors:
        competitor.start()
    try:
        yield
    finally:
        for competitor in competitors:
            competitor.kill()


class Repository:
    def __init__(self, folder: Path, binary: Path) -> None:
        self.folder, self.binary = folder, binary
        self.run("git", "init", "--quiet")
        self.write(".gitignore", "bench-results\n")

    def run(self, *command: str | Path) -> str:
        ran = subprocess.run(command, cwd=self.folder, env=ENV, check=False, capture_output=True, text=True)
        if ran.returncode:
            sys.exit(f"{command} failed:\n{ran.stdout}{ran.stderr}")
        return ran.stdout

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def commit(self) -> None:
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message=base")

    def judge(self, name: str, *flags: str) -> Json:
        """Compares the working tree with the commit."""
        self.run(self.binary, "run", f"benchmarks/{name}.yaml", "--base=HEAD", "--fail-on=failure", *flags)
        result: Json = json.loads((self.folder / "bench-results" / name / "result.json").read_text())
        return result

    def hyperfine(self, runs: int, threshold: float, base: str, head: str) -> dict[str, float]:
        """Holds the ratio of hyperfine's two means to the threshold, since it gives no verdict of its own."""
        export = self.folder / ".git" / "hyperfine.json"
        self.run("hyperfine", f"--runs={runs}", f"--export-json={export}", base, head)
        times = [result["times"] for result in json.loads(export.read_text())["results"]]
        return by_ratio(mean(times[1]) / mean(times[0]), 1 + threshold) | {"seconds": sum(map(sum, times))}


def by_ratio(ratio: float, threshold: float) -> dict[str, float]:
    return {"regressed": ratio >= threshold, "unchanged": 1 / threshold < ratio < threshold}


def figures(result: Json) -> dict[str, float]:
    verdicts = {verdict: float(result["verdict"] == verdict) for verdict in ("regressed", "unchanged")}
    return verdicts | {"seconds": result["seconds"]}


def compressing(repository: Repository, keys: dict[str, str], lines: int, more: float) -> Callable[[bool], Trial]:
    """The threshold in `keys` is half of the share by which a slower head has `more` input."""

    def text(count: float) -> str:
        words = random.Random(1)
        return "".join(f"{words.randrange(10**6):06}\n" for _ in range(round(count)))

    for name, key in keys.items():
        repository.write(f"benchmarks/{name}.yaml", f"run: gzip < input > /dev/null\n{key}")
    for name in ("input", "base-input"):
        repository.write(name, text(lines))
    repository.commit()

    def trial(is_slower: bool) -> Trial:
        repository.write("input", text(lines * (1 + more * is_slower)))
        ours = {name: figures(repository.judge(name)) for name in keys}
        return ours | {"hyperfine": repository.hyperfine(15, more / 2, "gzip < base-input", "gzip < input")}

    return trial


def gzip(repository: Repository) -> Callable[[bool], Trial]:
    keys = {way: f"compare: {way}\nbudget: 30 runs" for way in ("duet", "paired")}
    return compressing(repository, keys, 100_000, 0.1)


def instructions(repository: Repository) -> Callable[[bool], Trial]:
    keys = {"instructions": "measure: instructions", "paired": "compare: paired\nbudget: 30 runs"}
    return compressing(repository, {name: f"{key}\nthreshold: 1%" for name, key in keys.items()}, 30_000, 0.02)


def by_rank_test(metric: Json) -> tuple[bool, bool]:
    """Returns whether benchstat's rule, Mann-Whitney at 5% on ten runs a side, shows 5% worse, or nothing at all."""
    base, head = metric["baseline"]["samples"][:10], metric["samples"][:10]
    wins = sum((new > old) + (new == old) / 2 for old, new in itertools.product(base, head))
    pairs = len(base) * len(head)
    differs = abs(wins - pairs / 2) / (pairs * (len(base) + len(head) + 1) / 12) ** 0.5 > NormalDist().inv_cdf(0.975)
    return differs and median(head) >= 1.05 * median(base), not differs


def go(repository: Repository) -> Callable[[bool], Trial]:
    shutil.copytree(LIBRARY, repository.folder, dirs_exist_ok=True)
    repository.write("go.mod", "module github.com/dustin/go-humanize\n\ngo 1.21\n")
    source = (repository.folder / "bytes.go").read_text()
    repository.write("bytes.go", source.replace("func ParseBytes(", "func parseBytes("))
    repository.write("planted.go", PLANTED.replace("SLOWER", "calls != 0"))
    repository.run(repository.binary, "init")
    # A profile comes after the verdict, and would only lengthen the trials.
    as_written = re.sub(r"(?m)^profile:\n( .*\n)+", "", (repository.folder / "benchmarks/go.yaml").read_text())
    repository.write("benchmarks/go.yaml", as_written)
    repository.write("benchmarks/paired.yaml", as_written.replace("compare: duet", "compare: paired"))
    repository.commit()

    def times(result: Json) -> list[Json]:
        return [metric for metric in result["metrics"] if metric["unit"] == "s"]

    def is_planted(metric: Json) -> bool:
        return bool(metric["name"].startswith("BenchmarkParseBytes "))

    def trial(is_slower: bool) -> Trial:
        def of_suite(result: Json) -> dict[str, float]:
            # A slowdown is caught only if the right benchmark's time is named.
            blamed = [it for it in result["metrics"] if it["gate"] and it["verdict"] == "regressed"]
            is_red = any(is_planted(it) and it["unit"] == "s" for it in blamed) if is_slower else bool(blamed)
            cleared = mean(it["verdict"] == "unchanged" for it in times(result))
            return {"regressed": is_red, "unchanged": cleared, "seconds": result["seconds"]}

        repository.write("planted.go", PLANTED.replace("SLOWER", "calls == 0" if is_slower else "calls != 0"))
        duet = repository.judge("go")
        # As many pairs as for gzip, which is enough for the rank test.
        paired = repository.judge("paired", "--budget=30 runs")
        ranked = [by_rank_test(it) for it in times(paired) if is_planted(it) or not is_slower]
        by_ranks = {"regressed": float(any(it[0] for it in ranked)), "unchanged": mean(it[1] for it in ranked)}
        return {"duet": of_suite(duet), "paired": of_suite(paired), "rank-test": by_ranks}

    return trial


def main() -> None:
    work, binary = {"gzip": gzip, "go": go, "instructions": instructions}[sys.argv[1]], Path(sys.argv[2]).resolve()
    count = int(sys.argv[3]) if len(sys.argv) > 3 else 40
    seen: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        trial = work(Repository(Path(folder), binary))
        with nullcontext() if work is instructions else busy():
            for number, change in itertools.product(range(count), ("same", "slower")):
                outcome = trial(change == "slower")
                print(number + 1, change, json.dumps(outcome), file=sys.stderr, flush=True)
                for contender, own in outcome.items():
                    for name, value in own.items():
                        seen[f"{contender}/{change}/{name}"].append(value if name == "seconds" else 100 * value)
    units = {name: "s" if name.endswith("seconds") else "%" for name in seen}
    print(json.dumps([{"name": name, "value": mean(values), "unit": units[name]} for name, values in seen.items()]))


if __name__ == "__main__":
    main()
