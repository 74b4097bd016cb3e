//! The real programs and services that `tests/run` provides.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    ops::Range,
    path::Path,
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use regex::Regex;

/// Fails the calling test unless `tests/run` has set up `need`, and the test is marked as needing it.
///
/// Without the mark, the test would pass under `tests/run` and break plain `cargo test`.
#[track_caller]
pub fn require(need: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap();
    assert!(marked_needs(test).iter().any(|name| name == need), "mark {test} with #[ignore = \"needs {need}\"]");
    let provided = std::env::var("BENCH_TEST_RIG").unwrap_or_default();
    assert!(
        provided.split_whitespace().any(|name| name == need),
        "this test needs {need}, which `tests/run` has not set up"
    );
}

/// The names in the `#[ignore = "needs docker, registry"]` of the test with this full name.
fn marked_needs(test: &str) -> Vec<String> {
    let (module, function) = test.rsplit_once("::").unwrap();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it").join(module.replace("::", "/"));
    let source = fs::read_to_string(path.with_extension("rs")).or_else(|_| fs::read_to_string(path.join("mod.rs")));
    let source = source.unwrap();
    let mark = Regex::new(&format!(r#"#\[ignore = "needs ([^";]+).*\n(?:async )?fn {function}\("#)).unwrap();
    mark.captures(&source).map_or_else(Vec::new, |found| found[1].split(", ").map(str::to_owned).collect())
}

/// A Debian image with bash, git, python3, curl, valgrind and wrk. Needs `docker`.
pub const DEBIAN_IMAGE: &str = "bench-test/debian:local";

/// An image with nothing but busybox. Needs `docker`.
pub const BUSYBOX_IMAGE: &str = "bench-test/busybox:local";

/// Debian with nothing added, in place of the Dockerfile's base image. Needs `docker`.
pub const SLIM_IMAGE: &str = "bench-test/slim:local";

/// Below those that the system hands out, so that no connection takes one before its server has started.
const PORTS: Range<u16> = 12_000..32_000;

/// A free loopback port that no other test of this run gets.
pub fn free_port() -> u16 {
    static TURN: LazyLock<AtomicUsize> = LazyLock::new(|| rand::random_range(0..PORTS.len()).into());
    let next = || PORTS.start + (TURN.fetch_add(1, Ordering::Relaxed) % PORTS.len()) as u16;
    PORTS.map(|_| next()).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// A server that lives as long as this does.
pub struct Server(Child);

impl Server {
    /// Starts `command`, and waits until it listens on the loopback `port`.
    pub fn start(command: &mut Command, port: u16) -> Self {
        let mut server =
            Self(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        super::wait_until("the server listens", || {
            assert!(server.0.try_wait().unwrap().is_none(), "{command:?} ended");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A word for naming images, containers and runs, which no other test on this machine has.
pub fn unique() -> String {
    rand::random::<u32>().to_string()
}

#[test]
#[should_panic(expected = "with #[ignore = \"needs docker\"]")]
fn a_test_cannot_need_the_rig_without_being_marked() {
    require("docker");
}
