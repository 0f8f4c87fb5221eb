use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Args;
use console::Style;
use maverick_api::Result;
use maverick_api::v1::Error;

use super::agent::trust;
use super::allow;
use super::land::Land;
use super::takeoff::Takeoff;
use crate::client::Client;
use crate::output::Output;
use crate::show::word;

const SAMPLE: &[(&str, &str)] = &[
    ("README.md", include_str!("../../demo/README.md")),
    ("PRD.md", include_str!("../../demo/PRD.md")),
    ("test.sh", include_str!("../../demo/test.sh")),
    (
        "lib/upper.sh",
        "# upper TEXT: the text in capitals.\nupper() {\n    printf '%s\\n' \"$1\" | tr 'a-z' 'A-Z'\n}\n",
    ),
    ("tests/upper.sh", "expect 'HELLO' upper 'Hello'\n"),
    ("demo-agent.json", include_str!("../../demo/agent.json")),
];

/// Watch a PRD become commits in a sample repository. Needs no account, and uses no model
#[derive(Args)]
pub(crate) struct Demo {
    /// Where to make the sample [default: a new temporary folder]
    folder: Option<PathBuf>,
}

impl Demo {
    pub(super) async fn run(self, out: Output) -> Result<()> {
        let folder = match self.folder {
            Some(folder) => std::path::absolute(folder)?,
            None => {
                tempfile::Builder::new().prefix("maverick-demo-").tempdir()?.keep().join("textkit")
            }
        };
        make_sample(&folder)?;
        let shown = folder.display().to_string();
        out.note(format!(
            "No model is involved in this demo: a bundled agent replays a script.\n\
             The daemon, the sandbox, the tests, git and the merge queue are real.\n\n\
             The sample repository is {shown}"
        ));
        let client = &mut Client::connect(Some(shown.clone()), out).await?;
        let step = |command: &str| {
            out.styled(&Style::new().bold().cyan(), format!("\n$ maverick {command}"))
        };

        step("agent trust demo --yes && maverick allow --yes");
        trust::trust(client, "demo", None).await?;
        allow::allow(client, allow::pending(client).await?).await?;
        step("takeoff PRD.md --name slugs --yes");
        let (prd, name) = (folder.join("PRD.md"), Some("slugs".to_owned()));
        Takeoff { prd, name, yes: true, ..Takeoff::default() }.run(client).await?;
        step("land slugs --yes");
        // With `--json`, the flight's report is the one result.
        client.out = out.without_data();
        Land { yes: true, ..Land::default() }.run(client).await?;
        out.note(format!(
            "\nThat was a script, and no model. See what it left with `git -C {} log`,\n\
             then run `maverick takeoff PRD` in a repository of your own.",
            word(&shown)
        ));
        Ok(())
    }
}

fn make_sample(folder: &Path) -> Result<()> {
    if fs_err::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::failed(format!("`{}` is not empty", folder.display()))
            .hint("Name a new folder, or none"));
    }
    let agent = [std::env::current_exe()?, "replay-agent".into(), folder.join("demo-agent.json")];
    let settings = format!(
        "validation:\n  test_cmd: [sh, test.sh]\n\nagent_providers:\n  demo:\n    command: {}\n    default: true\n",
        serde_json::json!(agent.map(|part| part.display().to_string()))
    );
    for (name, content) in SAMPLE.iter().copied().chain([("maverick.yaml", settings.as_str())]) {
        let path = folder.join(name);
        fs_err::create_dir_all(path.parent().unwrap_or(folder))?;
        fs_err::write(path, content)?;
    }
    let steps: [&[&str]; 6] = [
        &["init", "-q", "-b", "main"],
        &["config", "user.name", "Maverick demo"],
        &["config", "user.email", "demo@localhost"],
        &["config", "commit.gpgSign", "false"],
        &["add", "-f", "."],
        &["-c", "core.hooksPath=/dev/null", "commit", "-q", "-m", "Start textkit"],
    ];
    for args in steps {
        let mut git = Command::new("git");
        git.args(args)
            .current_dir(folder)
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE")
            .env_remove("GIT_INDEX_FILE");
        let output = git
            .output()
            .map_err(|error| Error::failed("Cannot run git").cause(error).hint("Install git"))?;
        if !output.status.success() {
            return Err(Error::failed("Cannot make the sample repository")
                .cause(String::from_utf8_lossy(&output.stderr).trim()));
        }
    }
    Ok(())
}
