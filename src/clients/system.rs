//! What the operating system says of this machine and its processes.

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// `ru_maxrss` in bytes.
pub fn peak_bytes(max_rss: libc::c_long) -> u64 {
    max_rss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}
