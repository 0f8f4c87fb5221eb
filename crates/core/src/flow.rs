//! A named list of gates.

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use crate::config::CommandLine;
use crate::{Error, Result, text};

/// Each bead passes this one.
pub const BUILD: &str = "build";
/// A task passes this one before it lands.
pub const SHIP: &str = "ship";
/// Its approvals are of the task's plan, and not of its branch.
pub const SPEC: &str = "spec";
/// The approval that a person gives by landing.
pub const HUMAN_REVIEW: &str = "human-review";
/// Stands for all of the project's commands.
pub const CHECKS: &str = "checks";

const PROJECT_GATES: &[&str] = &[CHECKS, "format", "lint", "typecheck", "test"];

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flow {
    /// The file's name decides.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub gates: Vec<FlowGate>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FlowGate {
    /// One of the project's commands, or all of them.
    Project(String),
    Command {
        name: String,
        run: CommandLine,
    },
    /// Only a person passes it.
    Approval {
        name: String,
        question: String,
    },
}

impl Flow {
    pub fn built_in() -> Vec<Self> {
        let checks = || FlowGate::Project(CHECKS.to_owned());
        let approval = |name: &str, question: &str| FlowGate::Approval {
            name: name.into(),
            question: question.into(),
        };
        [
            (
                BUILD,
                "What each bead passes, beside its own commands and its review",
                vec![checks()],
            ),
            ("fix-checks", "The project's commands alone", vec![checks()]),
            (
                SHIP,
                "What a task passes before it lands",
                vec![checks(), approval(HUMAN_REVIEW, "Is this change ready to land?")],
            ),
            (
                SPEC,
                "A person's approval of the plan",
                vec![approval("spec-approval", "Is this the behaviour that you want?")],
            ),
        ]
        .map(|(name, description, gates)| Self {
            name: name.into(),
            description: description.into(),
            gates,
        })
        .into()
    }

    /// A project's own flow. A built-in flow of the same name keeps its gates, and gains these.
    pub fn parse(file: &str, name: &str, source: &str) -> Result<Self> {
        let own: Self = crate::yaml::parse(file, source)?;
        let built_in = Self::built_in().into_iter().find(|flow| flow.name == name);
        let mut flow = built_in.unwrap_or_else(|| Self {
            name: name.into(),
            description: String::new(),
            gates: Vec::new(),
        });
        if !own.description.is_empty() {
            flow.description = own.description;
        }
        let fault =
            |what: String, hint: &str| Err(Error::failed(format!("`{file}` {what}")).hint(hint));
        for gate in own.gates {
            match flow.gates.iter().find(|other| other.name() == gate.name()) {
                Some(FlowGate::Project(_)) => {}
                Some(_) => {
                    return fault(format!("has two gates named `{}`", gate.name()), "Rename one");
                }
                None if name == BUILD && matches!(gate, FlowGate::Approval { .. }) => {
                    return fault(
                        "would make every bead wait for a person".into(),
                        "Put the approval in `ship.yaml`",
                    );
                }
                None => flow.gates.push(gate),
            }
        }
        if flow.gates.is_empty() {
            fault("has no gates".into(), "Add one, such as `- checks`")
        } else {
            Ok(flow)
        }
    }

    /// Each approval gate's name and question.
    pub fn approvals(&self) -> impl Iterator<Item = (&str, &str)> {
        self.gates.iter().filter_map(|gate| match gate {
            FlowGate::Approval { name, question } => Some((name.as_str(), question.as_str())),
            _ => None,
        })
    }
}

impl FlowGate {
    pub fn name(&self) -> &str {
        match self {
            Self::Project(name) | Self::Command { name, .. } | Self::Approval { name, .. } => name,
        }
    }
}

impl<'de> Deserialize<'de> for FlowGate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(GateVisitor)
    }
}

struct GateVisitor;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    #[serde(default)]
    run: CommandLine,
    approval: Option<String>,
}

impl<'de> Visitor<'de> for GateVisitor {
    type Value = FlowGate;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a gate: `checks`, or a `name` with `run` or `approval`")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<FlowGate, E> {
        match PROJECT_GATES.contains(&name) {
            true => Ok(FlowGate::Project(name.to_owned())),
            false => Err(E::unknown_variant(name, PROJECT_GATES)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<FlowGate, A::Error> {
        let Written { name, run, approval } =
            Written::deserialize(de::value::MapAccessDeserializer::new(map))?;
        let ours = ["setup", "sync", crate::verdict::SCOPE, crate::progress::REVIEW];
        let taken = PROJECT_GATES.iter().chain(&ours).any(|ours| *ours == name)
            || name.starts_with(crate::verdict::VERIFY);
        if taken || !crate::ids::is_safe_name(&name) {
            return Err(de::Error::custom(format!(
                "`{name}` cannot name a gate; try `my-{}`",
                text::slug(&name)
            )));
        }
        match (run.is_empty(), approval) {
            (false, None) => Ok(FlowGate::Command { name, run }),
            (true, Some(question)) => Ok(FlowGate::Approval { name, question }),
            _ => Err(de::Error::custom(format!("gate `{name}` needs either `run` or `approval`"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(name: &str, source: &str) -> Result<String, String> {
        let flow = Flow::parse("f.yaml", name, source).map_err(|error| error.to_string())?;
        Ok(flow.gates.iter().map(FlowGate::name).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_project_adds_to_a_built_in_flow_and_takes_nothing_from_it() {
        let source = "\u{feff}gates:\r\n- checks\r\n- {name: audit, run: [a, 3.10]}\r\n- {name: legal, approval: OK?}\r\n";
        assert_eq!(names("release", source).unwrap(), "checks audit legal");
        assert_eq!(names(SHIP, source).unwrap(), "checks human-review audit legal");
    }

    #[test]
    fn a_fault_is_named() {
        for (source, words) in [
            ("gates:\n- tset", "`tset` in `f.yaml`, line 2"),
            ("gates:\n- {name: a, rnu: b}", "`rnu` in `f.yaml`, line 2"),
            ("gates: [{name: a}]", "either `run` or `approval`"),
            ("gates: [{name: sync, run: x}]", "cannot name a gate"),
            ("gates: [{name: a, run: x}, {name: a, run: z}]", "two gates named `a`"),
            ("gates: []", "has no gates"),
        ] {
            let error = names("mine", source).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
