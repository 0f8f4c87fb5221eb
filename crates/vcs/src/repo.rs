//! The user's repository: its branches, and making commits in it.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use maverick_core::{Context, Environment, Error, Oid, Result};
use tokio::sync::{Mutex, RwLock};

use crate::git::{self, Git};

/// Git fails when it lists worktrees while one is half made.
pub(crate) static WORKTREE_LIST: RwLock<()> = RwLock::const_new(());

/// Filters that workspaces keep. Any other may be a script of the repository's, and would run
/// unconfined from the workspace's copy.
const KNOWN_FILTERS: &[&str] = &["lfs", "git-crypt"];

/// A signing program that takes longer is waiting for a passphrase that nobody can type.
const SIGNING_LIMIT: Duration = Duration::from_mins(1);

/// A fetch that takes longer is waiting for a login that nobody can type.
pub(crate) const FETCH_LIMIT: Duration = Duration::from_mins(5);

/// Holds the empty commit that work starts from where there is no commit yet.
const ROOT: &str = "refs/maverick/root";

#[derive(Clone)]
pub struct Repo(Arc<Opened>);

#[derive(Clone)]
struct Opened {
    root: PathBuf,
    git_dir: PathBuf,
    common_dir: PathBuf,
    env: Environment,
    signs: bool,
    has_lfs: bool,
    signing_limit: Duration,
    hooks: PathBuf,
    unknown_filters: Vec<String>,
    /// Those of them that git is told never to go without.
    required_filters: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub id: Oid,
    pub tree: Oid,
}

impl Commit {
    /// Whether it holds no file.
    pub fn is_empty(&self) -> bool {
        const SHA_1: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
        const SHA_256: &str = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321";
        [SHA_1, SHA_256].contains(&self.tree.as_str())
    }
}

#[derive(Clone, Debug)]
pub struct Branch {
    pub tip: Commit,
    /// The checkout that has the branch, if one does.
    pub checked_out: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug)]
pub enum Author {
    /// The user's identity, and their signature if they sign.
    User,
    /// For commits that never reach a branch.
    Maverick,
}

/// The top of the checkout that holds `path`, found without starting git.
pub fn find_root(path: &Path) -> Result<PathBuf> {
    let path = fs_err::canonicalize(path)?;
    let root = path.ancestors().find(|folder| folder.join(".git").exists());
    root.map(Path::to_owned).ok_or_else(|| {
        let hint = if path.ancestors().any(|folder| folder.join(".jj").is_dir()) {
            "Colocate this Jujutsu repository with git: `jj git colocation enable`"
        } else {
            "Change to your project's folder, or make a repository here with `git init`"
        };
        Error::not_found(format!("`{}` is not in a git repository", path.display())).hint(hint)
    })
}

impl Repo {
    /// Opens the checkout at `root`. Git runs with `env`, which gives it the user's identity.
    pub async fn open(root: &Path, env: &Environment) -> Result<Self> {
        let env = git::environment(env);
        let ask = |verb| Git::new(&env, root, &[], verb);
        let folders =
            ask("rev-parse").args(["--path-format=absolute", "--git-dir", "--git-common-dir"]);
        let settings = ask("config").args([
            "-z",
            "--get-regexp",
            r"^(filter\..*|commit\.gpgsign|core\.hookspath)$",
        ]);
        let (folders, settings) = tokio::try_join!(folders.text(), settings.ask())?;
        let (git_dir, common_dir) = folders.split_once('\n').unwrap_or((&folders, &folders));
        let settings = git::strings(&settings.stdout);
        // The last is our own, which turns hooks off.
        let hooks = settings.iter().filter_map(|s| s.strip_prefix("core.hookspath\n")).nth_back(1);
        let hooks = hooks.map_or(Path::new(common_dir).join("hooks"), |path| {
            let in_home = path.strip_prefix("~/").zip(env.home());
            in_home.map_or(root.join(path), |(rest, home)| home.join(rest))
        });
        let settings: HashMap<_, _> = settings
            .iter()
            .map(|entry| entry.split_once('\n').unwrap_or((entry, "true")))
            .collect();
        let filters =
            settings.keys().filter_map(|key| key.strip_prefix("filter.")?.rsplit_once('.'));
        let is_off =
            |value: &str| ["false", "no", "off", "0", ""].contains(&&*value.to_lowercase());
        let unknown = filters.map(|(name, _)| name).filter(|name| !KNOWN_FILTERS.contains(name));
        let unknown: BTreeSet<_> = unknown.map(str::to_owned).collect();
        let is_required = |name: &&String| {
            settings.get(&*format!("filter.{name}.required")).is_some_and(|value| !is_off(value))
        };
        Ok(Self(Arc::new(Opened {
            root: root.to_owned(),
            git_dir: git_dir.into(),
            common_dir: common_dir.into(),
            signs: settings.get("commit.gpgsign").is_some_and(|value| !is_off(value)),
            has_lfs: settings.keys().any(|key| key.starts_with("filter.lfs.")),
            signing_limit: SIGNING_LIMIT,
            hooks,
            required_filters: unknown.iter().filter(is_required).cloned().collect(),
            unknown_filters: unknown.into_iter().collect(),
            env,
        })))
    }

    /// Gives signing no longer than this.
    #[must_use]
    pub fn signing_within(mut self, limit: Duration) -> Self {
        Arc::make_mut(&mut self.0).signing_limit = limit.min(SIGNING_LIMIT);
        self
    }

    /// The program that git would run in the checkout as this hook, if there is one.
    pub fn hook(&self, name: &str) -> Option<PathBuf> {
        let path = self.0.hooks.join(name);
        path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0).then_some(path)
    }

    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// This checkout's own git folder.
    pub fn git_dir(&self) -> &Path {
        &self.0.git_dir
    }

    /// The git folder that all worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.0.common_dir
    }

    /// Fails unless this git can merge without a checkout, and commit in the user's name.
    pub async fn check_can_commit(&self) -> Result<()> {
        let version = self.git("version").text().await?;
        let numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
        if numbers.take(2).collect::<Vec<u32>>() < vec![2, 38] {
            return Err(
                Error::failed(format!("`{version}` is too old")).hint("Install git 2.38 or later")
            );
        }
        self.git("var").args(["GIT_COMMITTER_IDENT"]).run().await.map_err(|_| {
            Error::failed("Git does not know who you are, so it cannot make your commits").hint(
                "Run `git config --global user.name NAME` and `git config --global user.email ADDRESS`",
            )
        })
    }

    /// The branch that the checkout is on; none if its head is detached.
    pub async fn current_branch(&self) -> Result<Option<String>> {
        let output = self.git("symbolic-ref").args(["-q", "HEAD"]).ask().await?;
        let name = String::from_utf8_lossy(&output.stdout);
        Ok(name.trim_end().strip_prefix("refs/heads/").map(str::to_owned))
    }

    pub async fn branch(&self, name: &str) -> Result<Option<Branch>> {
        let reference = format!("refs/heads/{name}");
        let format = "--format=%(refname)%00%(objectname)%00%(tree)%00%(worktreepath)";
        let _listing = WORKTREE_LIST.read().await;
        let found = self.git("for-each-ref").args([format, &reference]).text().await?;
        Ok(found.lines().find_map(|line| match line.split('\0').collect::<Vec<_>>()[..] {
            [found, id, tree, checkout] if found == reference => Some(Branch {
                tip: Commit { id: Oid::new(id), tree: Oid::new(tree) },
                checked_out: (!checkout.is_empty()).then(|| checkout.into()),
            }),
            _ => None,
        }))
    }

    /// The branch that the checkout is on, if it has no commit yet. Its tip is then an empty
    /// commit that no branch holds.
    pub async fn unborn_branch(&self, name: &str) -> Result<Option<Branch>> {
        if self.current_branch().await?.as_deref() != Some(name)
            || self.find("HEAD").await?.is_some()
        {
            return Ok(None);
        }
        Ok(Some(Branch { tip: self.empty_root().await?, checked_out: Some(self.0.root.clone()) }))
    }

    /// The checkout's commit or, before the first, an empty one.
    pub async fn head(&self) -> Result<Commit> {
        match self.find("HEAD").await? {
            Some(id) => self.commit(&id).await,
            None => self.empty_root().await,
        }
    }

    async fn empty_root(&self) -> Result<Commit> {
        static MAKING: Mutex<()> = Mutex::const_new(());
        let _making = MAKING.lock().await;
        if let Some(id) = self.find(ROOT).await? {
            return self.commit(&id).await;
        }
        self.check_can_commit().await?;
        let tree = self.git("mktree").oid().await?;
        let root = self.commit_tree(&tree, &[], "Initial commit\n", Author::User).await?;
        self.git("update-ref").args([ROOT, root.id.as_str()]).run().await?;
        Ok(root)
    }

    /// The empty first commit, if `commit` grew from it.
    pub(crate) async fn empty_root_of(&self, commit: &Oid) -> Result<Option<Oid>> {
        match self.find(ROOT).await? {
            Some(root) if self.contains(commit, &root).await? => Ok(Some(root)),
            _ => Ok(None),
        }
    }

    async fn find(&self, reference: &str) -> Result<Option<Oid>> {
        let found = self.git("rev-parse").args(["-q", "--verify", reference]).ask().await?;
        Ok(found.status.success().then(|| Oid::new(String::from_utf8_lossy(&found.stdout).trim())))
    }

    pub async fn commit(&self, id: &Oid) -> Result<Commit> {
        let tree = self.git("rev-parse").args([format!("{id}^{{tree}}")]).oid().await?;
        Ok(Commit { id: id.clone(), tree })
    }

    /// Makes a commit object. No ref moves.
    pub async fn commit_tree(
        &self,
        tree: &Oid,
        parents: &[&Oid],
        message: &str,
        author: Author,
    ) -> Result<Commit> {
        let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        let git = self.git("commit-tree").args([tree.as_str()]).args(parents);
        let git = git.stdin(message.replace('\0', ""));
        let id = match author {
            Author::User if self.0.signs => {
                git.args(["-S"]).within(self.0.signing_limit).oid().await.map_err(|error| {
                    error.context("Cannot sign the commit").hint(
                        "Unlock your signing key in its agent, so that signing needs no passphrase",
                    )
                })?
            }
            Author::User => git.oid().await?,
            Author::Maverick => {
                let named = ["AUTHOR", "COMMITTER"].iter().fold(git, |git, who| {
                    git.env(&format!("GIT_{who}_NAME"), "Maverick")
                        .env(&format!("GIT_{who}_EMAIL"), "maverick@localhost")
                });
                named.oid().await?
            }
        };
        Ok(Commit { id, tree: tree.clone() })
    }

    /// Points a ref under `refs/maverick/` at a commit.
    pub async fn keep(&self, name: &str, commit: &Oid) -> Result<()> {
        self.git("update-ref").args([&format!("refs/maverick/{name}"), commit.as_str()]).run().await
    }

    /// Moves a branch that is not checked out, only if it is still at `from`. With no `from`,
    /// the branch must not exist.
    pub async fn move_branch(&self, name: &str, from: Option<&Oid>, to: &Oid) -> Result<()> {
        let reference = format!("refs/heads/{name}");
        if self.is_being_rewritten(name) {
            return Err(Error::failed(format!(
                "`{name}` is in the middle of a rebase or a bisection"
            ))
            .hint("Finish or abort that, and run the command again"));
        }
        let args = ["-m", "maverick", &reference, to.as_str(), from.map_or("", Oid::as_str)];
        self.git("update-ref").args(args).run().await.context(|| format!("Cannot move `{name}`"))
    }

    /// Such a branch is checked out nowhere, yet git will put it back where it thinks that it was.
    fn is_being_rewritten(&self, name: &str) -> bool {
        let linked =
            fs_err::read_dir(self.common_dir().join("worktrees")).into_iter().flatten().flatten();
        linked.map(|entry| entry.path()).chain([self.common_dir().to_owned()]).any(|git_dir| {
            let notes = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];
            let mut named =
                notes.iter().filter_map(|note| fs_err::read_to_string(git_dir.join(note)).ok());
            named.any(|named| named.trim_end().trim_start_matches("refs/heads/") == name)
        })
    }

    /// Deletes a branch that is not checked out, only if it is still at `at`.
    pub async fn delete_branch(&self, name: &str, at: &Oid) -> Result<()> {
        self.git("update-ref").args(["-d", &format!("refs/heads/{name}"), at.as_str()]).run().await
    }

    /// Fetches a commit's LFS content as the checkout's settings say. Says whether that worked.
    pub(crate) async fn fetch_lfs(&self, commit: &Oid) -> bool {
        let fetch = self.git("lfs").args(["fetch", "origin", commit.as_str()]);
        self.0.has_lfs && fetch.within(FETCH_LIMIT).run().await.is_ok()
    }

    pub(crate) fn env(&self) -> &Environment {
        &self.0.env
    }

    pub(crate) fn required_filters(&self) -> &[String] {
        &self.0.required_filters
    }

    pub(crate) fn signs(&self) -> bool {
        self.0.signs
    }

    pub(crate) fn git(&self, verb: &'static str) -> Git {
        Git::new(&self.0.env, &self.0.root, &[], verb)
    }

    /// Git for a workspace, told where its git folder is.
    pub(crate) fn git_in(&self, git_dir: &Path, work_tree: &Path, verb: &'static str) -> Git {
        let fixed = ["core.sparseCheckout=false", "core.ignoreStat=false", "core.splitIndex=false"];
        let filters = self.0.unknown_filters.iter().flat_map(|name| {
            ["clean=", "smudge=", "process=", "required=false"]
                .map(|key| format!("filter.{name}.{key}"))
        });
        let mut settings: Vec<String> =
            fixed.map(str::to_owned).into_iter().chain(filters).collect();
        // Otherwise a workspace's `.lfsconfig` would say where LFS connects to, with the user's logins.
        settings.push(format!("lfs.url=file://{}", self.0.common_dir.display()));
        let mut options = vec![
            "--git-dir".as_ref(),
            git_dir.as_os_str(),
            "--work-tree".as_ref(),
            work_tree.as_os_str(),
        ];
        options
            .extend(settings.iter().flat_map(|setting| ["-c", setting]).map(std::ffi::OsStr::new));
        // Its warnings are read.
        Git::new(&self.0.env, work_tree, &options, verb).env("LC_ALL", "C")
    }
}
