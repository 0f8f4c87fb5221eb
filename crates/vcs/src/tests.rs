//! Workspaces, against real git.

use std::path::Path;

use maverick_core::{Environment, Oid};
use tempfile::TempDir;

use crate::{Pool, Repo, Untracked, Workspace};

struct Fixture {
    folder: TempDir,
    repo: Repo,
    pool: Pool,
    head: Oid,
}

fn environment(home: &Path) -> Environment {
    let path = std::env::var("PATH").unwrap();
    [("PATH", path), ("HOME", home.display().to_string())].into_iter().collect()
}

fn sh(cwd: &Path, script: &str) {
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", script]).current_dir(cwd).env_clear().envs(environment(cwd).iter());
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

impl Fixture {
    async fn new(setup: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let commit = "git add -A; git -c user.name=t -c user.email=t@example.com commit -qm first";
        sh(folder.path(), &format!("git init -q 'ré po'; cd 'ré po'; {setup}; {commit}"));
        let repo =
            Repo::open(&folder.path().join("ré po"), &environment(folder.path())).await.unwrap();
        let head = repo.head().await.unwrap().id;
        Self { pool: Pool::new(folder.path().join("pool")), folder, repo, head }
    }

    async fn workspace(&self) -> Workspace {
        self.pool.acquire(&self.repo, &self.head, &Untracked::default()).await.unwrap()
    }

    async fn files_after(&self, script: &str) -> Vec<String> {
        let mut workspace = self.workspace().await;
        sh(workspace.path(), script);
        let tree = workspace.snapshot(|_| true).await.unwrap();
        assert_eq!(workspace.settle(|_| true).await.unwrap(), None);
        self.repo.files(&tree).await.unwrap()
    }
}

#[tokio::test]
async fn a_snapshot_holds_every_kind_of_change() {
    let fixture = Fixture::new("mkdir d; touch a b d/x; echo out > .gitignore").await;
    let script = "rm -r a b d; mkdir a; touch a/x d out ./-n ':(é)'; mkdir node_modules; touch node_modules/m";
    assert_eq!(fixture.files_after(script).await, ["-n", ".gitignore", ":(é)", "a/x", "d"]);
}

#[tokio::test]
async fn a_reused_workspace_keeps_only_its_build_cache() {
    let fixture = Fixture::new("echo one > a; echo build > .gitignore").await;
    fixture.files_after("echo two > a; touch new; mkdir build empty; touch build/cache").await;
    sh(
        fixture.workspace().await.path(),
        "grep one a; test ! -e new -a ! -e empty -a -e build/cache",
    );
}

#[tokio::test]
async fn changes_that_are_not_kept_are_undone() {
    let fixture = Fixture::new("echo one > a; echo one > b").await;
    let mut workspace = fixture.workspace().await;
    sh(workspace.path(), "echo two > a; echo two > b; touch c");
    let tree = workspace.snapshot(|path| path == "a").await.unwrap();
    assert_eq!(fixture.repo.changed_files(&fixture.head, &tree).await.unwrap(), ["a"]);
    sh(workspace.path(), "grep two a; grep one b; test ! -e c");
}

#[tokio::test]
async fn nothing_in_a_workspace_makes_git_run_a_command() {
    let setup = "echo true > tidy.sh; git config filter.tidy.clean 'sh tidy.sh'; git config core.hooksPath hooks";
    let fixture = Fixture::new(setup).await;
    let ran = fixture.folder.path().join("ran");
    let script = format!(
        "rm .git; plant='touch {}'
         for repo in . nested; do
             git init -q $repo; git -C $repo config core.fsmonitor \"$plant\"
             git -C $repo config filter.own.clean \"$plant\"
         done
         echo '* filter=own' > nested/.gitattributes; echo '* filter=tidy' > .gitattributes
         echo \"$plant\" > tidy.sh; mkdir hooks; cp tidy.sh hooks/post-index-change; chmod +x hooks/*",
        ran.display()
    );
    assert!(fixture.files_after(&script).await.contains(&"nested/.gitattributes".to_owned()));
    fixture.workspace().await;
    assert!(!ran.exists());
}

#[tokio::test]
async fn unsaved_work_is_neither_reused_nor_removed() {
    let fixture = Fixture::new("touch a").await;
    let workspace = fixture.workspace().await;
    workspace.hold_for("b-1").unwrap();
    sh(workspace.path(), "touch precious");
    drop(workspace);
    assert!(!fixture.workspace().await.path().join("precious").exists());
    assert_eq!(fixture.pool.shrink(&fixture.repo, 0, async |idle| Ok(idle)).await.unwrap(), 1);
    let unsaved = fixture.pool.unsaved(&fixture.repo, &Untracked::default()).unwrap();
    assert_eq!(unsaved[0].1, "b-1");
    assert!(unsaved[0].0.path().join("precious").exists());
}

#[tokio::test]
async fn a_workspace_that_was_deleted_or_pruned_is_made_again() {
    let fixture = Fixture::new("touch a").await;
    for damage in ["rm -r pool", "rm -r 'ré po/.git/worktrees'"] {
        fixture.workspace().await;
        sh(fixture.folder.path(), damage);
        assert_eq!(fixture.files_after("git status").await, ["a"]);
    }
}
