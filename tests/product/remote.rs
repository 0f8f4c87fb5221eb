//! A client on another machine, through a real `sshd` and a forwarded socket.

use std::net::TcpListener;

use maverick_test_world::{Running, World, reject, unit};
use serde_json::json;

/// Starts `sshd` on loopback, and forwards the daemon's socket to `phone/desk.sock`.
fn forward(world: &World) -> [Running; 2] {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (phone, socket) =
        (world.path("phone").display().to_string(), world.path("maverick/maverick.sock"));
    world.sh(&format!("mkdir -p /run/sshd {phone}; for key in host user; do ssh-keygen -qt ed25519 -N '' -f {phone}/$key; done")).ok();
    let mut sshd = world.start_sh(&format!(
        "exec /usr/sbin/sshd -De -f /dev/null -h {phone}/host -o ListenAddress=127.0.0.1:{port} -o PidFile=none \
         -o AuthorizedKeysFile={phone}/user.pub -o StrictModes=no -o PasswordAuthentication=no -o UsePAM=yes"
    ));
    sshd.until("Server listening");
    let mut ssh = world.start_sh(&format!(
        "exec ssh -vN -F /dev/null -i {phone}/user -p {port} -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \
         -o BatchMode=yes -o ExitOnForwardFailure=yes -L {phone}/desk.sock:{} 127.0.0.1",
        socket.display()
    ));
    ssh.until("Entering interactive session");
    [ssh, sshd]
}

#[test]
#[ignore = "needs sshd, and root"]
fn a_client_with_no_checkout_reads_a_diff_and_decides_and_its_environment_stays_with_it() {
    let world = World::new();
    world.set_env("WHOSE", "desk");
    world.refuel("t", &[unit("a")]);
    world.agent(|cue| match cue.reviews("a") {
        true => reject("Too short"),
        false if cue.builds("longer") => {
            [json!({"unasked": "echo $WHOSE > whose.txt"})].into_iter().chain(cue.usual()).collect()
        }
        false => cue.usual(),
    });
    world.run("fly").exits(3);
    let _tunnel = forward(&world);
    let phone = |arguments: &str| {
        let env = "HOME=$PWD MAVERICK_HOME=$PWD/none MAVERICK_SOCKET=$PWD/desk.sock USER=traveller WHOSE=phone";
        world.sh(&format!("cd ../phone && {env} maverick {arguments}"))
    };

    assert_eq!(phone("projects --json").ok().json()[0]["name"], "shop");
    let human = phone("-C shop brief --human --json").ok().json()[0]["id"].clone();
    phone(&format!("review {human}")).ok().says("Too short").says("+++ b/a.txt");
    phone(&format!("review {human} --reject longer")).ok().says("traveller decided");
    phone("fly").ok();
    assert_eq!(world.git("show maverick/t:whose.txt"), "desk");
    assert!(!world.path("phone/none").exists());
}

#[test]
fn another_daemons_socket_starts_nothing() {
    let world = World::bare();
    world.sh("MAVERICK_SOCKET=../gone.sock maverick status").exits(1).says("No daemon answers");
    assert!(!world.path("maverick").exists());
}
