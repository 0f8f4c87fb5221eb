//! A network of its own, with only a loopback, for a warden that runs without bubblewrap.

use maverick_core::Result;
use nix::sched::{CloneFlags, unshare};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::process::{getegid, geteuid};

/// Moves this process, which must have one thread, to a new network namespace.
pub(super) fn isolate() -> Result<()> {
    // Only root gets one directly. Others are privileged enough inside a user namespace.
    if unshare(CloneFlags::CLONE_NEWNET).is_err() {
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET)?;
        fs_err::write("/proc/self/setgroups", "deny")?;
        fs_err::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs_err::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    raise_loopback()
}

/// `ip link set lo up`, as rtnetlink(7) spells it.
fn raise_loopback() -> Result<()> {
    const RTM_NEWLINK: u16 = 16;
    const REQUEST_AND_ACK: u16 = 5;
    const LOOPBACK: u32 = 1;
    const IFF_UP: u32 = 1;
    let request = [
        // `nlmsghdr`: length, type, flags, sequence and port.
        &32_u32.to_ne_bytes()[..],
        &RTM_NEWLINK.to_ne_bytes(),
        &REQUEST_AND_ACK.to_ne_bytes(),
        &[0; 8],
        // `ifinfomsg`: family and type, index, flags, and which flags to change.
        &[0; 4],
        &LOOPBACK.to_ne_bytes(),
        &IFF_UP.to_ne_bytes(),
        &IFF_UP.to_ne_bytes(),
    ];
    let socket = socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    rustix::io::write(&socket, &request.concat())?;
    let mut reply = [0; 20];
    rustix::io::read(&socket, &mut reply)?;
    let [.., a, b, c, d] = reply;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        error => Err(std::io::Error::from_raw_os_error(-error).into()),
    }
}
