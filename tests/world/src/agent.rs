//! The test's side of the scripted agent. The steps are those of `maverick-replay`.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub type Steps = Vec<Value>;
type Behaviour = Arc<dyn Fn(&Cue) -> Steps + Send + Sync>;

/// One prompt that an agent got.
#[derive(Clone, Debug)]
pub struct Cue {
    pub role: String,
    pub bead: String,
    /// The bead's work unit or, for a bead without one, its title.
    pub unit: String,
    pub provider: String,
    pub round: u64,
    pub prompt: String,
    pub cwd: PathBuf,
    pub meta: Value,
    plan: Vec<Unit>,
}

/// A work unit that usually writes `ID.txt`.
#[derive(Clone, Debug)]
pub struct Unit {
    outline: Value,
    verification: Vec<String>,
}

pub fn unit(id: &str) -> Unit {
    let file_scope = json!({"create": [format!("{id}.txt")], "modify": [], "protect": []});
    let outline =
        json!({"id": id, "task": format!("Add {id}"), "depends_on": [], "file_scope": file_scope});
    Unit { outline, verification: Vec::new() }
}

pub fn write(path: &str, content: &str) -> Value {
    json!({"write": {"path": path, "content": content}})
}

pub fn call(tool: &str, arguments: Value) -> Value {
    json!({"call": {"tool": tool, "arguments": arguments}})
}

pub fn submit(summary: &str) -> Value {
    json!({"submit": {"summary": summary}})
}

pub fn approve() -> Steps {
    vec![json!({"submit": {"approved": true, "findings": []}})]
}

pub fn reject(issue: &str) -> Steps {
    vec![
        json!({"submit": {"approved": false, "findings": [{"severity": "major", "issue": issue}]}}),
    ]
}

impl Unit {
    #[must_use]
    pub fn after(mut self, other: &str) -> Self {
        self.outline["depends_on"].as_array_mut().unwrap().push(other.into());
        self
    }

    /// Adds a path to `create`, `modify` or `protect`.
    #[must_use]
    pub fn scope(mut self, list: &str, path: &str) -> Self {
        self.outline["file_scope"][list].as_array_mut().unwrap().push(path.into());
        self
    }

    #[must_use]
    pub fn complexity(mut self, complexity: &str) -> Self {
        self.outline["complexity"] = complexity.into();
        self
    }

    #[must_use]
    pub fn verified_by(mut self, command: &str) -> Self {
        self.verification.push(command.to_owned());
        self
    }
}

impl Cue {
    pub fn builds(&self, unit: &str) -> bool {
        self.role == "implementer" && self.unit == unit
    }

    pub fn reviews(&self, unit: &str) -> bool {
        self.role == "reviewer" && self.unit == unit
    }

    /// What a good agent does in this role.
    pub fn usual(&self) -> Steps {
        let arguments = match (self.role.as_str(), self.meta["units"].as_array()) {
            ("implementer", _) => {
                let file = format!("{}.txt", self.unit);
                return vec![
                    write(&file, &format!("{}\n", self.unit)),
                    submit(&format!("Wrote {file}.")),
                ];
            }
            ("reviewer", _) => return approve(),
            ("generator", _) => {
                json!({"objective": "Add files.", "success_criteria": [{"description": "The files exist"}]})
            }
            ("decomposer", None) => {
                json!({"work_units": self.plan.iter().map(|unit| &unit.outline).collect::<Vec<_>>()})
            }
            ("decomposer", Some(ids)) => {
                let details = self.plan.iter().filter(|unit| ids.contains(&unit.outline["id"])).map(|unit| {
                    let criteria = json!([{"text": "The file exists", "trace_ref": "SC-001"}]);
                    let id = &unit.outline["id"];
                    json!({"id": id, "instructions": "Write the file.", "acceptance_criteria": criteria, "verification": unit.verification})
                });
                json!({"details": details.collect::<Vec<_>>()})
            }
            (role, _) => panic!("nothing is usual for a {role}"),
        };
        vec![json!({"submit": arguments})]
    }
}

pub(crate) struct Director(Arc<Mutex<Stage>>);

struct Stage {
    behaviour: Behaviour,
    plan: Vec<Unit>,
    cues: Vec<Cue>,
}

impl Director {
    /// Listens on loopback, and writes the script that sends agents there.
    pub(crate) fn start(script: &Path) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let scene =
            json!({"when": {}, "steps": [{"meet": listener.local_addr().unwrap().to_string()}]});
        std::fs::write(script, json!({"scenes": [scene]}).to_string()).unwrap();
        let stage = Stage { behaviour: Arc::new(Cue::usual), plan: Vec::new(), cues: Vec::new() };
        let stage = Arc::new(Mutex::new(stage));
        let director = Self(stage.clone());
        std::thread::spawn(move || {
            for agent in listener.incoming().flatten() {
                let stage = stage.clone();
                std::thread::spawn(move || answer(&stage, agent));
            }
        });
        director
    }

    pub(crate) fn direct(&self, behaviour: impl Fn(&Cue) -> Steps + Send + Sync + 'static) {
        self.0.lock().unwrap().behaviour = Arc::new(behaviour);
    }

    pub(crate) fn plan(&self, units: &[Unit]) {
        self.0.lock().unwrap().plan = units.to_vec();
    }

    pub(crate) fn cues(&self) -> Vec<Cue> {
        self.0.lock().unwrap().cues.clone()
    }
}

fn answer(stage: &Mutex<Stage>, mut agent: TcpStream) -> Option<()> {
    let said: Value = serde_json::from_str(&BufReader::new(&agent).lines().next()?.ok()?).ok()?;
    let (meta, text) =
        (&said["meta"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
    let mut cue = Cue {
        role: text(&meta["role"]),
        bead: text(&meta["bead"]),
        unit: text(if meta["unit"].is_string() { &meta["unit"] } else { &meta["title"] }),
        provider: text(&meta["provider"]),
        round: meta["round"].as_u64().unwrap_or(0),
        prompt: text(&said["prompt"]),
        cwd: text(&said["cwd"]).into(),
        meta: meta.clone(),
        plan: Vec::new(),
    };
    let behaviour = {
        let mut stage = stage.lock().unwrap();
        stage.cues.push(cue.clone());
        if cue.role == "decomposer" {
            cue.plan.clone_from(&stage.plan);
        }
        stage.behaviour.clone()
    };
    agent.write_all(format!("{}\n", Value::from(behaviour(&cue))).as_bytes()).ok()
}
