//! The only code that writes to the terminal. Data goes to stdout and the rest to stderr, and
//! control characters in anyone's text never get through.

use std::fmt::Display;
use std::io::{self, Write};

use comfy_table::{ContentArrangement, Table, presets};
use console::{Style, Term};
use maverick_api::v1::{Error, ErrorKind};
use serde::Serialize;

#[derive(Clone, Copy)]
pub(crate) struct Output {
    json: bool,
    prints_data: bool,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        Self { json, prints_data: true }
    }

    /// For a step of a longer command, whose JSON is another step's.
    pub(crate) fn without_data(self) -> Self {
        Self { prints_data: !self.json, ..self }
    }

    pub(crate) fn is_json(self) -> bool {
        self.json
    }

    /// Prints a command's result: as JSON if that was asked for, and otherwise through `text`.
    pub(crate) fn data<T: Serialize>(self, data: &T, text: impl FnOnce(&T)) {
        if !self.json || !self.prints_data {
            return text(data);
        }
        write_out(&safe_json(serde_json::to_string_pretty(data).unwrap_or_default()));
    }

    /// Prints one page of a list. As JSON, the pages make one array.
    pub(crate) fn page<T: Serialize>(
        self,
        items: &[T],
        is_first: bool,
        is_last: bool,
        text: impl FnOnce(&[T]),
    ) {
        if !self.json {
            return text(items);
        }
        let items: Vec<_> = items.iter().map(json_line).collect();
        let start = if is_first {
            "["
        } else if items.is_empty() {
            ""
        } else {
            ","
        };
        write_out(&format!("{start}{}{}", items.join(",\n"), if is_last { "]" } else { "" }));
    }

    /// Prints the latest state of something that changes: as a line of JSON, over the last one on
    /// a terminal, and otherwise as a block. Says whether anyone still reads.
    pub(crate) fn frame<T: Serialize>(self, data: &T, lines: impl FnOnce() -> Vec<String>) -> bool {
        let terminal = Term::stdout();
        let text = if self.json {
            json_line(data)
        } else if terminal.is_term() {
            let (height, width) = terminal.size();
            let fit = |line: &String| console::truncate_str(&clean(line), width.into(), "…").into();
            let mut lines: Vec<String> = lines().iter().map(fit).collect();
            let room = usize::from(height).saturating_sub(2);
            if lines.len() > room + 1 {
                lines.splice(room.., ["…".to_owned()]);
            }
            terminal.clear_screen().ok();
            lines.join("\n")
        } else {
            clean(&lines().join("\n")) + "\n"
        };
        writeln!(io::stdout().lock(), "{text}").is_ok()
    }

    /// Text that is part of the result. Beside JSON, it goes to stderr.
    pub(crate) fn line(self, text: impl Display) {
        self.styled(&Style::new(), text);
    }

    pub(crate) fn heading(self, text: impl Display) {
        self.styled(&Style::new().bold(), text);
    }

    pub(crate) fn styled(self, style: &Style, text: impl Display) {
        let text = style.apply_to(clean(&text.to_string()));
        if self.json {
            write_err(&text.for_stderr().to_string())
        } else {
            write_out(&text.to_string())
        }
    }

    /// Columns that wrap to the terminal's width.
    pub(crate) fn table<const N: usize>(
        self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        if header.iter().any(|title| !title.is_empty()) {
            table.set_header(header);
        }
        table.add_rows(rows.into_iter().map(|row| row.map(|cell| clean(&cell))));
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        if !table.is_empty() {
            self.line(table.trim_fmt());
        }
    }

    /// Prose, wrapped to the terminal. Its first line starts with `lead`, and the rest are indented.
    pub(crate) fn wrapped(self, style: &Style, lead: &str, text: &str) {
        let indent = " ".repeat(lead.len());
        let options =
            textwrap::Options::new(self.width()).initial_indent(lead).subsequent_indent(&indent);
        let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.styled(style, textwrap::fill(&clean(text).replace('\t', "    "), options));
    }

    /// `COLUMNS` if it is set, or else the terminal's width, up to what reads well.
    pub(crate) fn width(self) -> usize {
        let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        asked
            .or(self.terminal().size_checked().map(|(_, columns)| columns.into()))
            .unwrap_or(100)
            .clamp(20, 100)
    }

    /// Something for the person that is not the result.
    pub(crate) fn note(self, text: impl Display) {
        write_err(&clean(&text.to_string()));
    }

    /// Names the command to run next.
    pub(crate) fn next(self, command: impl Display) {
        let label = Style::new().for_stderr().bold().apply_to("Next:");
        write_err(&format!("\n{label} {}", clean(&command.to_string())));
    }

    pub(crate) fn error(self, error: &Error) {
        // A command that has said everything already only sets the exit code.
        if error.message.is_empty() {
            return;
        }
        let label = |style: Style, word: &str| {
            style.for_stderr().bold().apply_to(word.to_owned()).to_string()
        };
        let mut text = match error.kind() {
            ErrorKind::Waiting | ErrorKind::Interrupted => clean(&error.message),
            _ => format!("{} {}", label(Style::new().red(), "error:"), clean(&error.message)),
        };
        for cause in &error.causes {
            text.push_str(&format!("\n  Caused by: {}", clean(cause).replace('\n', "\n    ")));
        }
        if !error.hint.is_empty() {
            text.push_str(&format!(
                "\n\n{} {}",
                label(Style::new().cyan(), "hint:"),
                clean(&error.hint)
            ));
        }
        write_err(&text);
    }

    /// Where the lines of a result go.
    pub(crate) fn terminal(self) -> Term {
        if self.json { Term::buffered_stderr() } else { Term::buffered_stdout() }
    }
}

/// Text with nothing in it that a terminal would obey, or that would reorder it.
pub(crate) fn clean(text: &str) -> String {
    console::strip_ansi_codes(text).chars().filter(|c| is_safe(*c)).collect()
}

/// The same, on one line.
pub(crate) fn one_line(text: &str) -> String {
    clean(&text.replace(['\n', '\t'], " "))
}

/// Standard output, for lines of JSON that arrive in pieces. A terminal gets them escaped.
pub(crate) fn json_writer() -> Box<dyn Write> {
    if Term::stdout().is_term() { Box::new(Escaped(Vec::new())) } else { Box::new(io::stdout()) }
}

/// Holds the start of a line until its end arrives.
struct Escaped(Vec<u8>);

impl Write for Escaped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend_from_slice(bytes);
        if let Some(end) = self.0.iter().rposition(|byte| *byte == b'\n') {
            write_out(&safe_json(String::from_utf8_lossy(&self.0[..end]).into_owned()));
            self.0.drain(..=end);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn json_line(data: &impl Serialize) -> String {
    safe_json(serde_json::to_string(data).unwrap_or_default())
}

/// JSON lets some control characters stand unescaped.
fn safe_json(json: String) -> String {
    if json.chars().all(is_safe) {
        return json;
    }
    let escape = |c| if is_safe(c) { c.to_string() } else { format!("\\u{:04x}", u32::from(c)) };
    json.chars().map(escape).collect()
}

fn is_safe(c: char) -> bool {
    matches!(c, '\n' | '\t')
        || !(c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'))
}

// A reader that has gone, as after `| head`, is no reason to fail or to stop a flight.
fn write_out(text: &str) {
    writeln!(io::stdout().lock(), "{text}").ok();
}

fn write_err(text: &str) {
    writeln!(io::stderr().lock(), "{text}").ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_obeys_gets_through() {
        assert_eq!(clean("a\x1b[2Jb\r\u{9b}\x07\u{202e}\nç\t"), "ab\nç\t");
        assert!(!clean("\x1b]52;c;x\x07\x1bP").contains(char::is_control));
    }
}
