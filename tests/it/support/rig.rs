//! The real programs and services that `tests/run` provides.

/// Whether `tests/run` set up `need`. Plain `cargo test` has none, and the test returns early.
pub fn has(need: &str) -> bool {
    let provided = std::env::var("BENCH_TEST_RIG").unwrap_or_default().split_whitespace().any(|name| name == need);
    if !provided {
        eprintln!("skipped: this test needs {need}; `tests/run` sets it up");
    }
    provided
}

/// A Debian image with bash, git, python3, curl and wrk. Needs `docker`.
pub const DEBIAN_IMAGE: &str = "bench-test/debian:local";

/// An image with nothing but busybox. Needs `docker`.
pub const BUSYBOX_IMAGE: &str = "bench-test/busybox:local";

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
