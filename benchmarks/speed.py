"""Times bench-action beside a baseline, and prints metrics in the `json` format.

Usage: speed.py BENCHMARK BINARY. Needs git, PyYAML, jq, hyperfine, GNU time and sshd.
"""

import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any

Json = dict[str, Any]
Command = list[str | Path]

# Inside a workflow, the program under test must not take the job's event for its own.
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "RUNNER_"))}
ENV |= {f"GIT_{role}_{key}": "speed" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}

BENCHMARK_FILE = """\
name: model-NUMBER
watch: [src/part-NUMBER/**]
vars: {model: org/model-NUMBER, port: 8000}
matrix:
  tp: [1, 2]
env: {LOG_LEVEL: WARNING}
service:
  container: {image: "serving:1.0", devices: nvidia, shm: 12g}
  run: serve {{ model }} --tp {{ tp }} --port {{ port }}
  ready: {http: "http://127.0.0.1:{{ port }}/health", timeout: 20m}
run: load --model {{ model }} --port {{ port }}
results: vllm
metrics:
  output-throughput: {threshold: 3%, min: 1500 tok/s}
  p99-ttft: {threshold: 10%, max: 500ms}
"""

EXACT_COUNT = "results: {pattern: 'n=(?<n>.)'}\nmetrics: {n: {exact: true, better: lower}}"

LOAD_WITH_PYYAML = """\
import pathlib, time, yaml
started = time.perf_counter()
for path in pathlib.Path("benchmarks").iterdir():
    yaml.safe_load(path.read_text())
print(time.perf_counter() - started)
"""


def output(folder: Path, *command: str | Path) -> str:
    return subprocess.run(command, cwd=folder, env=ENV, check=True, stdout=subprocess.PIPE, text=True).stdout


def seconds(folder: Path, *command: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, env=ENV, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - started


def peak_bytes(folder: Path, *command: str | Path) -> int:
    record = folder.parent / "peak"
    seconds(folder, "time", "--format=%M", f"--output={record}", *command)
    return int(record.read_text()) * 1024


def in_turn(rounds: int, *contenders: Callable[[], float]) -> list[float]:
    """Each contender's median. They take turns, so that a slow spell hits all alike."""
    return [median(times) for times in zip(*([measure() for measure in contenders] for _ in range(rounds)))]


def metric(name: str, value: float, unit: str = "", better: str = "lower") -> Json:
    return {"name": name, "value": value, "unit": unit, "better": better}


def commit(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    output(folder, "git", "-c", "init.defaultBranch=main", "init", "--quiet")
    output(folder, "git", "add", "--all")
    output(folder, "git", "-c", "gc.auto=0", "commit", "--quiet", "--message=change")
    return folder


def plan(binary: Path, scratch: Path) -> list[Json]:
    def repository(count: int) -> Path:
        files = {f"benchmarks/{n}.yaml": BENCHMARK_FILE.replace("NUMBER", str(n)) for n in range(count)}
        sources = {f"src/part-{n % 1000}/{n}.rs": "" for n in range(50_000 - count)}
        folder = commit(scratch / str(count), files | sources)
        return commit(folder, {name: f"{text}repeat: 2\n" for name, text in list(files.items())[:20]})

    small, large = repository(1000), repository(10_000)
    # A clone has its objects in one pack, as on a runner.
    output(scratch, "git", "clone", "--quiet", "--depth=2", small.as_uri(), "clone")
    command: Command = [binary, "plan", "--json", "--base", "HEAD~1", "--head", "HEAD"]
    if len(json.loads(output(small, *command))["benchmarks"]) != 40:
        sys.exit("the plan did not select the 20 files that changed")
    # Otherwise the kernel is still writing the repositories out, on one of the cores.
    os.sync()
    ours, cloned, tenfold, pyyaml = in_turn(
        15,
        lambda: seconds(small, *command),
        lambda: seconds(scratch / "clone", *command),
        lambda: seconds(large, *command),
        lambda: float(output(small, sys.executable, "-c", LOAD_WITH_PYYAML)),
    )
    return [
        metric("1000-files", ours, "s"),
        metric("1000-files-in-a-clone", cloned, "s"),
        metric("10000-files", tenfold, "s"),
        metric("pyyaml", pyyaml, "s"),
        metric("times-as-fast-as-pyyaml", pyyaml / ours, better="higher"),
        metric("times-as-fast-as-pyyaml-in-a-clone", pyyaml / cloned, better="higher"),
        metric("ten-times-the-files", tenfold / ours),
    ]


def noisy_metrics(count: int) -> list[Json]:
    return [metric(f"metric-{n}", random.gauss(1, 0.005), "s") for n in range(count)]


def history(binary: Path, scratch: Path) -> list[Json]:
    judge: Command = [binary, "run", "--from", "output.json", "--name", "wide"]
    record: Command = [binary, "report", "--record", "history"]

    def checkout_with(runs: int) -> Path:
        origin = commit(scratch / f"origin-{runs}", {"output.json": json.dumps(noisy_metrics(50))})
        seconds(origin, *judge)
        template = json.loads((origin / "bench-results/wide/result.json").read_text()) | {"commit": None}
        with (origin / "runs.jsonl").open("w") as lines:
            for age in range(1, runs + 1):
                started = (datetime.now(UTC) - timedelta(hours=age)).isoformat()
                metrics = [each | {"gate": True} for each in noisy_metrics(50)]
                print(json.dumps(template | {"started": started, "metrics": metrics}), file=lines)
        seconds(origin, binary, "history", "import", "runs.jsonl")
        output(origin, "git", "config", "uploadpack.allowFilter", "true")
        output(origin, "git", "gc", "--quiet")
        output(scratch, "git", "clone", "--quiet", "--depth=1", origin.as_uri(), str(runs))
        return scratch / str(runs)

    judge_by_history: Command = [*judge, "--base", "main"]
    small, large = checkout_with(100), checkout_with(10_000)
    few, many = in_turn(
        15,
        lambda: seconds(small, *judge_by_history) + seconds(small, *record),
        lambda: seconds(large, *judge_by_history) + seconds(large, *record),
    )
    memory = max(peak_bytes(large, *judge_by_history), peak_bytes(large, *record))
    if json.loads((large / "bench-results/wide/result.json").read_text())["verdict"] != "unchanged":
        sys.exit("the run was not judged against the recorded ones")
    return [
        metric("100-runs", few, "s"),
        metric("10000-runs", many, "s"),
        metric("hundred-times-the-runs", many / few),
        metric("memory", memory, "B"),
    ]


def report(binary: Path, scratch: Path) -> list[Json]:
    judged = {"gate": True, "baseline": {"from": "paired", "value": 1}, "change": 0.001, "verdict": "unchanged"}
    files = [scratch / f"bench-results/{n}/result.json" for n in range(256)]
    for file in files:
        metrics = [
            each | judged | {"samples": [each["value"]], "interval": [-0.01, 0.01]} for each in noisy_metrics(100)
        ]
        result = {"version": 1, "id": file.parent.name, "status": "passed", "verdict": "unchanged", "metrics": metrics}
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(result, indent=2))
    ours, jq = in_turn(15, lambda: seconds(scratch, binary, "report"), lambda: seconds(scratch, "jq", "empty", *files))
    return [metric("report", ours, "s"), metric("jq", jq, "s"), metric("times-jq", ours / jq)]


def clock(binary: Path, scratch: Path) -> list[Json]:
    folder = commit(scratch, {"benchmarks/nap.yaml": "run: sleep 0.1\nrepeat: 10\n"})

    def ours() -> float:
        seconds(folder, binary, "run")
        return float(json.loads((folder / "bench-results/nap/result.json").read_text())["metrics"][0]["value"])

    def hyperfine() -> float:
        seconds(folder, "hyperfine", "-N", "--runs=10", "--export-json=times.json", "bash -c 'sleep 0.1'")
        return float(json.loads((folder / "times.json").read_text())["results"][0]["median"])

    measured, reference = in_turn(7, ours, hyperfine)
    return [
        metric("bench-action", measured, "s"),
        metric("hyperfine", reference, "s"),
        metric("distance-from-hyperfine", abs(measured - reference), "s"),
    ]


def flood(binary: Path, scratch: Path) -> list[Json]:
    printing = f"head --bytes=1G < <(yes '{'a line of a log ' * 5}')"
    folder = commit(scratch / "flood", {"benchmarks/flood.yaml": f"secrets: [KEY]\nrun: {printing}\n"})
    run: Command = ["env", "KEY=a-secret-to-look-for", binary, "run"]

    def afresh(*command: str | Path) -> float:
        output(folder, "rm", "-rf", "bench-results", "log")
        os.sync()
        return seconds(folder, *command)

    ours, tee = in_turn(5, lambda: afresh(*run), lambda: afresh("bash", "-c", f"{printing} | tee log"))
    return [
        metric("bench-action", ours, "s"),
        metric("tee", tee, "s"),
        metric("share-of-tees-speed", tee / ours, better="higher"),
        metric("memory", peak_bytes(folder, *run), "B"),
    ]


def ssh(binary: Path, scratch: Path) -> list[Json]:
    for name in ("key", "host_key"):
        output(scratch, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = [f"ListenAddress=127.0.0.1:{port}", f"HostKey={scratch}/host_key", "PidFile=none", "UsePAM=no"]
    settings += [f"AuthorizedKeysFile={scratch}/key.pub", "StrictModes=no", f"SetEnv=HOME={scratch} TMPDIR={scratch}"]
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f/dev/null", *(f"-o{it}" for it in settings)]) as sshd:
        try:
            return through_port(binary, scratch, port)
        finally:
            sshd.terminate()


def through_port(binary: Path, scratch: Path, port: int) -> list[Json]:
    # The proxy keeps a copy of all that is sent.
    config = f"""\
ProxyCommand bash -c "exec 3<>/dev/tcp/127.0.0.1/{port}; exec 4<&0; tee -a {scratch}/sent <&4 >&3 & exec cat <&3"
IdentityFile {scratch}/key
UserKnownHostsFile {scratch}/known_hosts
"""
    (scratch / "known_hosts").write_text("box " + (scratch / "host_key.pub").read_text())
    files = {f"src/{n % 50}/{n}": random.randbytes(10_000).hex() for n in range(5000)}
    project = "runners: {default: {ssh: {host: box, config: config}}}"
    folder = commit(scratch / "work", files | {"config": config, ".github/bench.yaml": project})
    commit(folder, {"benchmarks/a.yaml": "run: echo n=1\n" + EXACT_COUNT})
    run: Command = [binary, "run", "--all", "--base=HEAD"]
    seconds(folder, *run)
    sent = []

    def far() -> float:
        (folder / "src/0/0").write_text(random.randbytes(10_000).hex())
        (scratch / "sent").unlink()
        took = seconds(folder, *run)
        sent.append((scratch / "sent").stat().st_size)
        # The far side tidies up after the client has gone.
        time.sleep(1)
        return took

    ours, bare = in_turn(7, far, lambda: seconds(folder, "ssh", "-Fconfig", "box", "true"))
    return [
        metric("bench-action", ours, "s"),
        metric("ssh-true", bare, "s"),
        metric("times-ssh-true", ours / bare),
        metric("sent", median(sent), "B"),
    ]


def main(name: str, binary: str) -> None:
    random.seed(1)
    benchmark = {each.__name__: each for each in (plan, history, report, clock, flood, ssh)}[name]
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(benchmark(Path(binary).resolve(), Path(scratch))))


if __name__ == "__main__":
    main(*sys.argv[1:])
