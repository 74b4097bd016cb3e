//! What the operating system says of this machine and its processes.

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// Converts `ru_maxrss` to bytes.
pub fn peak_bytes(max_rss: libc::c_long) -> u64 {
    max_rss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}

/// Returns whether this process was started to outlive its terminal, as by `nohup`.
#[allow(unsafe_code, reason = "no safe wrapper reads a signal's action without setting it")]
pub fn ignores_hangup() -> bool {
    // SAFETY: `sigaction` is plain numbers, for which zero is valid.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: with no new action, it only writes the current one to a live local.
    unsafe { libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) };
    action.sa_sigaction == libc::SIG_IGN
}

/// Returns whether the file system of `path` has next to no room, or no inode, left.
pub fn is_disk_full(path: &std::path::Path) -> bool {
    const NEXT_TO_NOTHING_BYTES: f64 = 65_536.0;
    nix::sys::statvfs::statvfs(path).is_ok_and(|disk| {
        let free = disk.blocks_available() as f64 * disk.fragment_size() as f64;
        disk.blocks() > 0 && free < NEXT_TO_NOTHING_BYTES || disk.files() > 0 && disk.files_available() == 0
    })
}
