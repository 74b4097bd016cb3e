//! Free ports for services.

use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Context, Result};

/// Below those that the system hands out for connections, so that none takes a port while its server is loading.
const PORTS: std::ops::Range<u16> = 20_000..32_768;
const MAX_TRIES: usize = 200;

/// A port that was free, and that no other job on this network picks while this lasts.
pub struct Port {
    pub number: u16,
    _claim: Claim,
}

impl Port {
    pub fn pick() -> Result<Self> {
        let take = |number| {
            let claim = claim(number).ok()?;
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, number)).ok().map(|_| Self { number, _claim: claim })
        };
        (0..MAX_TRIES).find_map(|_| take(rand::random_range(PORTS))).context("there is no free port for `BENCH_PORT`")
    }
}

#[cfg(target_os = "linux")]
type Claim = std::os::unix::net::UnixDatagram;

/// An abstract socket has the same reach as a port, and ends with its process.
#[cfg(target_os = "linux")]
fn claim(number: u16) -> std::io::Result<Claim> {
    use std::os::{linux::net::SocketAddrExt, unix::net::SocketAddr};
    Claim::bind_addr(&SocketAddr::from_abstract_name(format!("bench-action-port-{number}"))?)
}

#[cfg(not(target_os = "linux"))]
type Claim = std::net::UdpSocket;

#[cfg(not(target_os = "linux"))]
fn claim(number: u16) -> std::io::Result<Claim> {
    Claim::bind((Ipv4Addr::LOCALHOST, number))
}
