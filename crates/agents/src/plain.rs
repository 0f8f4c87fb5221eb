//! A provider that is a plain command: the prompt on stdin, the result as JSON on stdout.

use maverick_sandbox::Ending::Exited;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::inbox::Desk;
use crate::lines::{LineReader, keep_tail};
use crate::process::{Ear, Process, Program};
use crate::reply::{MAX_REPLY, no_result, quoting, result_in};
use crate::setup::Setup;
use crate::transcript::Stream;
use crate::{Ending, Report, trouble};

pub(crate) struct Task<'a> {
    pub(crate) prompt: &'a str,
    pub(crate) meta: &'a Value,
    pub(crate) desk: &'a Desk,
}

impl Task<'_> {
    pub(crate) async fn run(
        &self,
        mut program: Program<'_>,
        setup: &Setup,
        ear: &Ear,
        interruption: impl Future<Output = Ending>,
    ) -> Report {
        let [model, effort] =
            [&setup.model, &setup.effort].map(|s| Some(s.as_ref()?.value.clone()));
        let variables = [
            ("MAVERICK_META", Some(self.meta.to_string())),
            ("MAVERICK_MODEL", model.clone()),
            ("MAVERICK_EFFORT", effort.clone()),
        ];
        for (name, value) in variables {
            program.command = program.command.env(name, value.unwrap_or_default());
        }
        let mut process = None;
        let ending = tokio::select! {
            Ok(ending) | Err(ending) = self.ask_twice(&program, setup, ear, &mut process) => ending,
            ending = interruption => ending,
        };
        if let Some(process) = &mut process {
            process.stop().await;
        }
        Report { model, effort, ..ending.into() }
    }

    async fn ask_twice(
        &self,
        program: &Program<'_>,
        setup: &Setup,
        ear: &Ear,
        process: &mut Option<Process>,
    ) -> Result<Ending, Ending> {
        let reply = ask(program, setup, ear, &self.prompt(""), process).await?;
        if let Some(result) = result_in(&reply, self.desk) {
            return Ok(Ending::Submitted(result));
        }
        let objection = self.desk.objection().unwrap_or_else(|| "It held no JSON".to_owned());
        let again = self.prompt(&format!("Your last answer was not taken. {objection}.\n"));
        let reply = ask(program, setup, ear, &again, process).await?;
        let result = result_in(&reply, self.desk).map(Ending::Submitted);
        Ok(result.unwrap_or_else(|| no_result("The command printed no result", &reply, self.desk)))
    }

    /// The schema is alone on the last line, where a script can find it.
    fn prompt(&self, objection: &str) -> String {
        let spec = self.desk.submit_spec();
        format!(
            "{}\n\n{objection}Here you cannot call `{}` or Maverick's other tools. Instead, end by \
             printing its arguments as one JSON object, with this schema:\n{}\n",
            self.prompt,
            spec.name,
            json!(*spec.schema),
        )
    }
}

async fn ask(
    program: &Program<'_>,
    setup: &Setup,
    ear: &Ear,
    prompt: &str,
    slot: &mut Option<Process>,
) -> Result<String, Ending> {
    ear.transcript.record("prompt", json!({"text": prompt}));
    let (process, mut stdin, stdout) = program.start(ear).map_err(|error| Ending::setup(&error))?;
    let process = slot.insert(process);
    // A command need not read its input.
    let write = async move { stdin.write_all(prompt.as_bytes()).await.ok() };
    let read = async {
        let (mut lines, mut reply) = (LineReader::new(stdout), String::new());
        while let Some(line) = lines.next().await {
            ear.hear(Stream::Message, &line);
            keep_tail(&mut reply, &line, MAX_REPLY);
        }
        reply
    };
    let (_, reply, ending) = tokio::join!(write, read, process.wait());
    let how = process.see_out().await.map_err(|error| Ending::setup(&error))?;
    let notice = trouble::in_reply(&reply, &setup.now());
    if ending == Ok(Exited(0)) {
        return notice.map_or(Ok(reply), |trouble| Err(Ending::Trouble(trouble)));
    }
    let words = Some(process.last_words()).filter(|words| !words.is_empty());
    let words = words.unwrap_or_else(|| reply.trim().to_owned());
    Err(match notice.or_else(|| trouble::in_last_words(&words, &setup.now())) {
        Some(trouble) => Ending::Trouble(trouble),
        None => Ending::Failed(quoting(format!("The command {how}"), &words)),
    })
}
