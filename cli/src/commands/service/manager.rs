//! What starts programs at login: systemd or launchd. Both are compiled everywhere.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use maverick_api::Result;
use maverick_api::v1::Error;

const UNIT: &str = "maverick.service";
const LABEL: &str = "dev.maverick.daemon";

#[derive(Clone, Copy)]
pub(super) enum Manager {
    Systemd,
    Launchd,
}

#[derive(Clone, Copy)]
pub(super) enum Step {
    Reload,
    Enable,
    Start,
    /// Stops it too.
    Disable,
    IsEnabled,
}

impl Manager {
    pub(super) const HERE: Self =
        if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };

    pub(super) fn file(self) -> Result<PathBuf> {
        let folder = |name| std::env::var_os(name).map(PathBuf::from).filter(|f| f.is_absolute());
        let home = folder("HOME")
            .ok_or_else(|| Error::failed("You have no home folder").hint("Set `HOME`"))?;
        Ok(match self {
            Self::Systemd => folder("XDG_CONFIG_HOME")
                .unwrap_or(home.join(".config"))
                .join("systemd/user")
                .join(UNIT),
            Self::Launchd => home.join(format!("Library/LaunchAgents/{LABEL}.plist")),
        })
    }

    /// The file's text, for this `maverickd` and this `MAVERICK_HOME`.
    pub(super) fn text(self, program: &Path, home: &Path) -> Result<String> {
        let (template, barred) = match self {
            Self::Systemd => (include_str!("../../../../packaging/maverick.service"), "\"'\\"),
            Self::Launchd => (include_str!("../../../../packaging/dev.maverick.daemon.plist"), ""),
        };
        let (program, home) = (self.escape(program, barred)?, self.escape(home, "")?);
        let parts = template.split("{home}").map(|part| part.replace("{program}", &program));
        Ok(parts.collect::<Vec<_>>().join(&home))
    }

    /// Whether the file's text names a `MAVERICK_HOME` other than this one.
    pub(super) fn is_for_another(self, text: &str, home: &Path) -> bool {
        let is_ours = self.escape(home, "").is_ok_and(|home| match self {
            Self::Systemd => text.contains(&format!("\"MAVERICK_HOME={home}\"")),
            Self::Launchd => text.contains(&format!("<string>{home}</string>")),
        });
        text.contains("MAVERICK_HOME") && !is_ours
    }

    pub(super) fn take(self, step: Step) -> Result<()> {
        let words = self.command(step, &self.file()?, rustix::process::getuid().as_raw());
        let Some((program, arguments)) = words.split_first() else { return Ok(()) };
        let failed = |cause: &str| {
            Error::failed(format!("`{}` failed", words.join(" "))).cause(cause.trim()).hint(
                "Run this in a login session. Without the service, any command starts the daemon",
            )
        };
        let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
        match output.map_err(|error| failed(&error.to_string()))? {
            output if output.status.success() => Ok(()),
            output => Err(failed(&String::from_utf8_lossy(&output.stderr))),
        }
    }

    /// Empty where there is nothing to do.
    fn command(self, step: Step, file: &Path, uid: u32) -> Vec<String> {
        let (domain, target) = (format!("gui/{uid}"), format!("gui/{uid}/{LABEL}"));
        let file = file.to_string_lossy();
        let words: &[&str] = match (self, step) {
            (Self::Systemd, Step::Reload) => &["systemctl", "--user", "daemon-reload"],
            (Self::Systemd, Step::Enable) => &["systemctl", "--user", "enable", UNIT],
            (Self::Systemd, Step::Start) => &["systemctl", "--user", "start", UNIT],
            (Self::Systemd, Step::Disable) => &["systemctl", "--user", "disable", "--now", UNIT],
            (Self::Systemd, Step::IsEnabled) => &["systemctl", "--user", "is-enabled", UNIT],
            (Self::Launchd, Step::Reload) => &[],
            (Self::Launchd, Step::Enable) => &["launchctl", "enable", &target],
            (Self::Launchd, Step::Start) => &["launchctl", "bootstrap", &domain, &file],
            (Self::Launchd, Step::Disable) => &["launchctl", "bootout", &target],
            (Self::Launchd, Step::IsEnabled) => &["launchctl", "print", &target],
        };
        words.iter().map(|word| (*word).to_owned()).collect()
    }

    fn escape(self, path: &Path, barred: &str) -> Result<String> {
        let fits = |text: &&str| !text.contains(|c: char| c.is_control() || barred.contains(c));
        let text = path.to_str().filter(fits).ok_or_else(|| {
            Error::failed(format!("A service cannot name `{}`", path.display()))
                .hint("Use a folder whose path has no quote, backslash or control character")
        })?;
        Ok(match self {
            Self::Systemd => text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"),
            Self::Launchd => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launchd_agent_holds_its_paths_as_text() {
        let text = Manager::Launchd.text("/a b/100%/{home}".as_ref(), "/R&D/<é>".as_ref()).unwrap();
        assert!(text.contains("<string>/a b/100%/{home}</string>"), "{text}");
        assert!(text.contains("<string>/R&amp;D/&lt;é&gt;</string>"), "{text}");
        assert!(text.contains(&format!("<string>{LABEL}</string>")));
        let start = Manager::Launchd.command(Step::Start, "/a b.plist".as_ref(), 501);
        assert_eq!(start, ["launchctl", "bootstrap", "gui/501", "/a b.plist"]);
    }

    #[test]
    fn a_path_cannot_add_a_line_to_a_unit() {
        assert!(Manager::Systemd.text("/bin/d".as_ref(), "/a\nExecStartPre=x".as_ref()).is_err());
        let text = Manager::Systemd.text("/bin/d".as_ref(), r#"/a" B="\"#.as_ref()).unwrap();
        assert!(text.contains(r#"Environment="MAVERICK_HOME=/a\" B=\"\\""#), "{text}");
    }
}
