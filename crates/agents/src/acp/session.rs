//! One agent process and its session: the handshake, the mode, the model and the effort.

use std::path::Path;

use maverick_core::text::quoted;
use maverick_core::{Error, Result};
use serde_json::Value;

use super::options::{Options, Select};
use super::wire::{Event, Fault, Request, Server, Wire};
use crate::inbox::Pass;
use crate::process::{Ear, Process, Program};
use crate::reply::quoting;
use crate::setup::{Choice, Setup};
use crate::{Ending, Offer, Setting, trouble};

pub(crate) struct Session {
    pub(super) wire: Wire,
    pub(super) ear: Ear,
    process: Process,
    saves_on_exit: bool,
    /// Empty until the session is open.
    pub(super) id: String,
    pub(super) options: Options,
}

impl Session {
    pub(crate) fn start(program: &Program<'_>, setup: &Setup, ear: &Ear) -> Result<Self> {
        let (process, stdin, stdout) = program.start(ear)?;
        Ok(Self {
            wire: Wire::connect(stdin, stdout, ear.clone()),
            ear: ear.clone(),
            process,
            saves_on_exit: setup.habits.saves_on_exit,
            id: String::new(),
            options: Options::default(),
        })
    }

    pub(crate) async fn probe(
        &mut self,
        setup: &Setup,
        inbox: (&Pass, &Path),
    ) -> Result<Offer, Ending> {
        self.saves_on_exit = false;
        let abilities = self.initialize(setup).await?;
        self.begin(setup, server(&abilities, inbox)).await?;
        let values = |select: &Select| select.values.clone();
        Ok(Offer { models: values(&self.options.model), efforts: values(&self.options.effort) })
    }

    pub(crate) async fn close(&mut self) {
        if self.saves_on_exit {
            self.wire.hang_up();
            let _ = self.process.see_out().await;
        }
        self.process.stop().await;
    }

    /// Opens a session that is ready for a prompt, and tells whether it is the `earlier` one.
    pub(super) async fn open(
        &mut self,
        setup: &Setup,
        inbox: (&Pass, &Path),
        earlier: Option<&str>,
    ) -> Result<bool, Ending> {
        let abilities = self.initialize(setup).await?;
        let server = server(&abilities, inbox);
        if let Some(id) = earlier.filter(|_| abilities["loadSession"] == true) {
            let (cwd, meta) = (&setup.cwd, &setup.session_meta);
            let load = Request::Open { session: earlier, cwd, server, meta };
            if let Ok(answer) = self.call(setup, load).await? {
                self.id = id.to_owned();
                self.options.read(&answer);
            }
        }
        let loaded = !self.id.is_empty();
        if !loaded {
            self.begin(setup, server).await?;
        }
        self.set_mode(setup).await?;
        self.set_model(setup).await?;
        self.set_effort(setup).await?;
        Ok(loaded)
    }

    pub(super) fn choice(&self, setup: &Setup) -> Choice {
        Choice {
            model: setup.given.model.clone().or(self.options.model.current.clone()),
            effort: setup.given.effort.clone().or(self.options.effort.current.clone()),
        }
    }

    /// Says why the agent's output has closed. `blame` makes the ending if its words tell nothing.
    pub(super) async fn death(&mut self, setup: &Setup, blame: fn(String) -> Ending) -> Ending {
        let how = match self.process.see_out().await {
            Ok(how) => how,
            Err(error) => return Ending::setup(&error),
        };
        let words = self.process.last_words();
        let trouble = trouble::in_last_words(&words, &setup.now()).map(Ending::Trouble);
        trouble.unwrap_or_else(|| blame(quoting(format!("The agent {how}"), &words)))
    }

    async fn initialize(&mut self, setup: &Setup) -> Result<Value, Ending> {
        let answer = self.require(setup, Request::Initialize, "The handshake failed").await?;
        Ok(answer["agentCapabilities"].clone())
    }

    async fn begin(&mut self, setup: &Setup, server: Option<Server<'_>>) -> Result<(), Ending> {
        let (cwd, meta) = (&setup.cwd, &setup.session_meta);
        let request = Request::Open { session: None, cwd, server, meta };
        let answer = self.require(setup, request, "The agent opened no session").await?;
        let id = answer["sessionId"].as_str().filter(|id| !id.is_empty());
        self.id = id.ok_or_else(|| not_set_up("The agent's session has no id".into()))?.to_owned();

        self.options.read(&answer);
        Ok(())
    }

    async fn set_mode(&mut self, setup: &Setup) -> Result<(), Ending> {
        let Some(mode) = (setup.habits.mode)(setup.level) else { return Ok(()) };
        let request = Request::SetMode { session: &self.id.clone(), mode };
        let failure = format!("The agent has no mode `{mode}`, which `{}` needs", setup.level);
        self.require(setup, request, &failure).await.map(drop)
    }

    async fn set_model(&mut self, setup: &Setup) -> Result<(), Ending> {
        let Some(model) = &setup.model else { return Ok(()) };
        let unlisted = (setup.habits.takes_unlisted)(&model.value);
        self.choose(setup, "model", model, unlisted, |options| &mut options.model).await
    }

    /// The efforts on offer depend on the model, so this comes after it.
    async fn set_effort(&mut self, setup: &Setup) -> Result<(), Ending> {
        let Some(effort) = &setup.effort else { return Ok(()) };
        self.choose(setup, "effort", effort, false, |options| &mut options.effort).await
    }

    async fn choose(
        &mut self,
        setup: &Setup,
        what: &str,
        Setting { value, required }: &Setting,
        try_unlisted: bool,
        which: fn(&mut Options) -> &mut Select,
    ) -> Result<(), Ending> {
        let (select, session) = (which(&mut self.options).clone(), &self.id.clone());
        let mut error = Error::failed(format!("The agent does not offer the {what} `{value}`"));
        if select.current.as_ref() == Some(value) {
            return Ok(());
        }
        if try_unlisted || select.values.contains(value) {
            let request = match &select.id {
                Some(option) => Request::SetOption { session, option, value },
                None => Request::SetModel { session, model: value },
            };
            match self.call(setup, request).await? {
                Ok(answer) => {
                    which(&mut self.options).current = Some(value.clone());
                    self.options.read(&answer);
                    return Ok(());
                }
                Err(fault) => error = error.cause(fault.words()),
            }
        }
        let hint = match &select.values[..] {
            [] => format!("It offers no choice of {what}, so set none"),
            values => format!("It offers {}", quoted(values)),
        };
        if *required { Err(Ending::setup(&error.hint(hint))) } else { Ok(()) }
    }

    async fn require(
        &mut self,
        setup: &Setup,
        request: Request<'_>,
        failure: &str,
    ) -> Result<Value, Ending> {
        let answer = self.call(setup, request).await?;
        answer.map_err(|fault| fault.ending(setup, failure, not_set_up))
    }

    /// A request outside a turn. The history that a loaded session replays is passed over.
    async fn call(
        &mut self,
        setup: &Setup,
        request: Request<'_>,
    ) -> Result<Result<Value, Fault>, Ending> {
        self.wire.ask(request);
        loop {
            match self.wire.next().await {
                Event::Answer(answer) => return Ok(answer),
                Event::Update(_) => {}
                Event::Permission(request) => request.cancel(),
                Event::Closed => return Err(self.death(setup, not_set_up).await),
            }
        }
    }
}

impl Fault {
    /// `blame` makes the ending if this is no trouble of the provider's.
    pub(super) fn ending(
        &self,
        setup: &Setup,
        failure: &str,
        blame: fn(String) -> Ending,
    ) -> Ending {
        let words = self.words();
        let trouble = trouble::in_fault(self.code, &words, &setup.now()).map(Ending::Trouble);
        trouble.unwrap_or_else(|| blame(format!("{failure}: {words}")))
    }

    /// The real cause is often in the data.
    fn words(&self) -> String {
        match self.data["details"].as_str().or(self.data.as_str()) {
            Some(details) => format!("{}: {details}", self.message),
            None if self.data.is_null() => self.message.clone(),
            None => format!("{} {}", self.message, self.data),
        }
    }
}

fn not_set_up(words: String) -> Ending {
    Ending::setup(&Error::failed(words))
}

fn server<'a>(abilities: &Value, (pass, bridge): (&'a Pass, &'a Path)) -> Option<Server<'a>> {
    Some(if abilities["mcpCapabilities"]["http"] == true {
        Server::Http(pass)
    } else {
        Server::Stdio(pass, bridge)
    })
}
