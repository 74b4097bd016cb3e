"""A model server in miniature. What it is asked goes to $HOME/trace; files named `die-at-N` and the like upset it."""

import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOME = Path(os.environ["HOME"])
state: set[str] = set()


def note(line: str) -> None:
    with (HOME / "trace").open("a") as trace:
        print(os.environ["BENCH_SIDE"], line, file=trace)


def is_due(event: str, load: str) -> bool:
    """`EVENT-at-LOAD` holds every time, and `EVENT-once-at-LOAD` once."""
    once = HOME / f"{event}-once-at-{load}"
    was_there = once.exists()
    once.unlink(missing_ok=True)
    return was_there or any((folder / f"{event}-at-{load}").exists() for folder in (HOME, Path()))


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        _, what, load, *_ = f"{self.path}/".split("/")
        body = self.measure(load) if what == "load" else ""
        if what in ("warm", "reset"):
            note(what)
            state.discard("cached")
        self.send_response(503 if "sick" in state else 200)
        self.end_headers()
        self.wfile.write(body.encode())

    def measure(self, load: str) -> str:
        note(load)
        if is_due("die", load):
            print("out of memory", flush=True)
            os._exit(9)
        if is_due("hang", load):
            (HOME / "hanging").write_text(load)
            time.sleep(600)
        if is_due("sicken", load):
            state.add("sick")
        slowness = (2 if is_due("slow", load) else 1) * (0.25 if "cached" in state else 1)
        if Path("has-cache").exists():
            state.add("cached")
        return f"latency={10 * int(load) * slowness}ms rate={100 / slowness}"


note("start")
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
