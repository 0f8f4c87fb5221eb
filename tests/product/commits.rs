//! The commits that reach a branch pass the repository's git hooks, and are signed.

use maverick_test_world::{World, submit, unit, write};
use serde_json::json;

fn script(world: &World, path: &str, body: &str) {
    world.write(path, &format!("#!/bin/sh\n{body}\n"));
    world.sh(&format!("chmod +x {path}")).ok();
}

#[test]
fn a_pre_commit_hook_sees_the_change_staged_and_its_refusal_goes_to_the_agent() {
    let world = World::new();
    let body = "touch \"$HOME/escaped\" 2> /dev/null; set -e; git stash create
        if git diff --cached | grep '^+TODO'; then echo 'No to-dos here'; exit 1; fi
        for file in $(git diff --cached --name-only); do
            tr a-z A-Z < $file > upper && mv upper $file && git add $file
        done";
    script(&world, ".git/hooks/pre-commit", body);
    world.refuel("t", &[unit("a")]);
    world.agent(|cue| match cue.builds("a") && cue.round == 0 {
        true => vec![write("a.txt", "TODO\n"), submit("A")],
        false => cue.usual(),
    });
    world.run("fly").ok();
    let fix = world.cues().into_iter().find(|cue| cue.builds("a") && cue.round == 1).unwrap();
    assert!(
        fix.prompt.contains("No to-dos here") && fix.prompt.contains("pre-commit"),
        "{}",
        fix.prompt
    );
    assert_eq!(world.git("show maverick/t:a.txt"), "A");
    assert!(!world.path("user/escaped").exists());
}

#[test]
fn hooks_under_a_hooks_path_are_the_checkouts_and_no_agent_can_soften_them() {
    let world = World::new();
    world.commit(&[(".husky/pre-commit", "test ! -e a.txt")]);
    world.write(".husky/_/.gitignore", "*");
    script(&world, ".husky/_/pre-commit", "sh -e \"$(dirname \"$0\")/../pre-commit\"");
    world.git("config core.hooksPath .husky/_");
    world.refuel("t", &[unit("a")]);
    world.agent(|cue| {
        let soften = cue.builds("a").then(|| json!({"unasked": "echo true > .husky/pre-commit"}));
        soften.into_iter().chain(cue.usual()).collect()
    });
    world.run("fly").exits(3).says("pre-commit");
    assert_eq!(world.subjects("t"), [""; 0]);
}

#[test]
fn a_commit_msg_hook_can_refuse_a_subject_and_add_a_trailer() {
    let world = World::new();
    let body = "grep -q '^feat: ' \"$1\" || { echo 'Start with a type'; exit 1; }
        echo 'Change-Id: I1' >> \"$1\"";
    script(&world, ".git/hooks/commit-msg", body);
    let epic = world.refuel("t", &[unit("a")]);
    world.agent(|cue| match cue.builds("a") && cue.prompt.contains("Start with a type") {
        true => vec![json!({"submit": {"summary": "A.", "subject": "feat: add a"}})],
        false => cue.usual(),
    });
    world.run("fly").ok();
    assert_eq!(
        world.git("log -1 --format=%B maverick/t"),
        format!("feat: add a\n\nA.\n\nMaverick-Task: t\nMaverick-Bead: {epic}.1\nChange-Id: I1")
    );
}

#[test]
fn a_hook_that_waits_hits_a_time_limit_and_costs_no_fix_round() {
    let world = World::with_settings("validation: {timeout_seconds: 1}");
    script(
        &world,
        ".git/hooks/pre-commit",
        "mkfifo \"$TMPDIR/keys\"; read answer < \"$TMPDIR/keys\"",
    );
    world.refuel("t", &[unit("a")]);
    world.run("fly").exits(1).says("The git hook `pre-commit` did not finish within 1 s");
    world.configure("workspace: {git_hooks: false}");
    world.run("fly").ok().says("Merged 1 bead");
    assert_eq!(world.cues().iter().filter(|cue| cue.builds("a")).count(), 1);
}

#[test]
fn signing_that_waits_is_a_named_error_and_nothing_lands_silently_unsigned() {
    let world = World::with_settings("validation: {timeout_seconds: 1}");
    script(&world, "../signer", "mkfifo \"$HOME/keys\"; read passphrase < \"$HOME/keys\"");
    world.sh("git config commit.gpgSign true; git config gpg.program \"$PWD/../signer\"").ok();
    world.refuel("t", &[unit("a")]);
    world.run("fly").exits(1).says("Cannot sign the commit").says("did not finish").says("Unlock");
    assert_eq!(world.subjects("t"), [""; 0]);

    world.git("config commit.gpgSign false");
    world.run("fly").ok();
    world.git("config commit.gpgSign true");
    world.run("land").exits(3).says("1 commit would land unsigned");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn every_commit_that_lands_has_the_users_ssh_signature() {
    let world = World::new();
    let setup = "set -e; mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
        echo \"tester@example.com $(cat ~/.ssh/key.pub)\" > ~/signers
        git config gpg.format ssh; git config user.signingKey ~/.ssh/key
        git config gpg.ssh.allowedSignersFile ~/signers; git config commit.gpgSign true";
    world.sh(setup).ok();
    world.refuel("t", &[unit("a")]);
    world.write("mine.txt", "");
    world.run("fly --auto-commit").ok();
    world.commit(&[("moved.txt", "")]);
    world.run("land --yes").ok().never_says("unsigned");
    assert_eq!(world.git("log --format=%G? HEAD~2..HEAD"), "G\nG\nG\nG");
}
