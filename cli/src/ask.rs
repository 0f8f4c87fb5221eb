//! Questions. Each has a flag, and without a terminal nothing waits for an answer.

use std::io::IsTerminal;

use dialoguer::{Confirm, Input, Select};
use maverick_api::Result;
use maverick_api::v1::{Error, ErrorKind};

use crate::interrupt::Handled;
use crate::output::one_line;

pub(crate) fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Gives no answer where nobody can be asked.
pub(crate) fn yes_or_no(question: &str) -> Result<Option<bool>> {
    if !is_interactive() {
        return Ok(None);
    }
    let prompt =
        Confirm::new().with_prompt(one_line(question)).default(false).wait_for_newline(true);
    ask(|| prompt.interact().map(Some))
}

/// Goes on only with a yes, given here or by the flag. `command` is how to say yes later.
pub(crate) fn confirm(yes: bool, question: &str, command: &str) -> Result<()> {
    let message = match if yes { Some(true) } else { yes_or_no(question)? } {
        Some(true) => return Ok(()),
        Some(false) => "Left as it is".to_owned(),
        None => format!("{question} There is no terminal to ask on"),
    };
    Err(Error::new(ErrorKind::Waiting, message).hint(format!("To go on, run `{command}`")))
}

/// The position of the chosen item; none if the person backs out.
pub(crate) fn choose(question: &str, items: &[String]) -> Result<Option<usize>> {
    let items = items.iter().map(|item| one_line(item));
    ask(|| Select::new().with_prompt(question).items(items).default(0).interact_opt())
}

pub(crate) fn words(question: &str) -> Result<String> {
    ask(|| Input::new().with_prompt(question).allow_empty(true).interact_text())
}

/// A prompt hides the cursor, and must show it again after Ctrl-C.
fn ask<T>(prompt: impl FnOnce() -> dialoguer::Result<T>) -> Result<T> {
    let _handled = Handled::by_caller();
    prompt().map_err(|_| {
        console::Term::stderr().show_cursor().ok();
        Error::new(ErrorKind::Interrupted, "Stopped")
    })
}
