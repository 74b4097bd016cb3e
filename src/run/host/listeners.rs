//! Who listens on a port, from Linux's `/proc`. A neighbour's server answers a probe as well as ours would.

use std::{collections::HashSet, fs, io, net::IpAddr, path::Path, sync::LazyLock};

use regex::Regex;

use super::processes;

/// Programs that have something else start the server, which is then no descendant of ours.
static DELEGATES: LazyLock<Regex> = LazyLock::new(|| {
    let programs = "docker|podman|nerdctl|kubectl|srun|ssh|sudo|systemctl|systemd-run|supervisorctl|tmux|ray";
    Regex::new(&format!(r"\b({programs})\b")).expect("a valid pattern")
});

static SOCKET: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"socket:\[([0-9]+)\]").expect("a valid pattern"));

/// Prints what [`has_stranger`] reads, from inside a container.
pub const SURVEY: &str = "cat /proc/net/tcp /proc/net/tcp6; ls -l /proc/[0-9]*/fd/";

struct Listener {
    uid: u32,
    inode: u64,
}

/// Returns those in the kernel's `table` that a connection to the loopback's `port` could reach.
fn listeners(table: &str, port: u16) -> impl Iterator<Item = Listener> {
    const LISTENING: &str = "0A";
    table.lines().filter_map(move |line| {
        let [_, local, _, LISTENING, _, _, _, uid, _, inode, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (address, own_port) = local.split_once(':')?;
        let is_reached = u16::from_str_radix(own_port, 16) == Ok(port)
            && parse_address(address).is_some_and(|it| it.is_loopback() || it.is_unspecified());
        is_reached.then_some(Listener { uid: uid.parse().ok()?, inode: inode.parse().ok()? })
    })
}

/// The kernel prints an address as 32-bit words in the machine's byte order.
fn parse_address(hex: &str) -> Option<IpAddr> {
    let words = hex.as_bytes().chunks(8).map(|word| u32::from_str_radix(str::from_utf8(word).ok()?, 16).ok());
    let bytes: Vec<_> = words.collect::<Option<Vec<_>>>()?.into_iter().flat_map(u32::to_ne_bytes).collect();
    let as_v6 = || <[u8; 16]>::try_from(&bytes[..]).ok().map(|bytes| IpAddr::from(bytes).to_canonical());
    <[u8; 4]>::try_from(&bytes[..]).ok().map(IpAddr::from).or_else(as_v6)
}

fn sockets_in(links: &str) -> impl Iterator<Item = u64> {
    SOCKET.captures_iter(links).filter_map(|found| found[1].parse().ok())
}

/// Whether the output of [`SURVEY`] shows a listener on `port` that is not the container's.
pub fn has_stranger(survey: &str, port: u16) -> bool {
    let ours: HashSet<_> = sockets_in(survey).collect();
    let is_whole = survey.contains(" -> ") && !survey.contains("Permission denied");
    is_whole && listeners(survey, port).any(|listener| !ours.contains(&listener.inode))
}

/// Whether something that `script` cannot have started listens on `port`.
pub fn has_stranger_on_host(port: u16, script: &str) -> bool {
    let table = String::from_iter(["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(fs::read_to_string));
    let (descendants, mut ours) = (processes::descendants(), HashSet::new());
    for (pid, name) in &descendants {
        match sockets_of(format!("/proc/{pid}").as_ref()) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return false,
            _ if DELEGATES.is_match(name) => return false,
            sockets => ours.extend(sockets.unwrap_or_default()),
        }
    }
    // Root's, in another cgroup, may be a container or a unit that a script of the user's has started out of our sight.
    let is_stranger = |it: Listener| !ours.contains(&it.inode) && (it.uid != 0 || is_in_our_cgroup(it.inode));
    !DELEGATES.is_match(script) && listeners(&table, port).any(is_stranger)
}

fn sockets_of(process: &Path) -> io::Result<Vec<u64>> {
    let mut sockets = Vec::new();
    for descriptor in fs::read_dir(process.join("fd"))? {
        match fs::read_link(descriptor?.path()) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
            link => sockets.extend(sockets_in(&link.unwrap_or_default().to_string_lossy())),
        }
    }
    Ok(sockets)
}

fn is_in_our_cgroup(socket: u64) -> bool {
    let cgroup = |process: &Path| fs::read(process.join("cgroup")).ok();
    let mut all = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
    let holder = all.find(|process| sockets_of(process).is_ok_and(|sockets| sockets.contains(&socket)));
    holder.is_some_and(|holder| {
        cgroup(&holder) == cgroup("/proc/self".as_ref())
            && !fs::read_to_string(holder.join("comm")).is_ok_and(|name| DELEGATES.is_match(&name))
    })
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn every_listener_that_the_loopback_reaches_must_be_ours() {
        let row = |local: &str, state: &str, inode: u32| {
            format!("0: {local} 00000000:0000 {state} 0:0 0:0 0 1000 0 {inode} 1\n")
        };
        let ours = row("0100007F:1F40", "0A", 7) + "3 -> socket:[7]\n";
        for (other, is_stranger) in [
            (row("00000000000000000000000000000000:1F40", "0A", 8), true),
            (row("0100007F:1F40", "0A", 8), true),
            (row("0500000A:1F40", "0A", 8), false),
            (row("0100007F:1F41", "0A", 8), false),
            (row("0100007F:1F40", "01", 8), false),
            (row("0100007F:1F40", "0A", 8) + "ls: /proc/9/fd/: Permission denied\n", false),
        ] {
            assert_eq!(has_stranger(&format!("{ours}{other}"), 8000), is_stranger, "{other}");
        }
    }
}
