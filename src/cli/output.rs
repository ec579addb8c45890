//! Results go to standard output or a file; everything else goes to standard error.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::Outcome;
use crate::model::text;
use crate::model::warning::Warning;
use crate::render;
use crate::sys::{atomic, files};

/// A message. If it cannot be written there is nowhere to say so.
pub(super) fn tell(message: &str) {
    writeln!(io::stderr(), "truehz: {}", text::printable(message)).ok();
}

/// For formats that have no place for warnings.
pub(super) fn tell_warnings(warnings: &[Warning]) {
    warnings.iter().for_each(|warning| tell(&format!("{}: {}", text::label(&warning.code), warning.message)));
}

/// One line that is rewritten in place, shown only on a terminal, and cleared at the end.
#[derive(Default)]
pub(super) struct StatusLine(String);

impl StatusLine {
    pub(super) fn show(&mut self, line: String) {
        if line != self.0 && io::stderr().is_terminal() {
            let blanks = " ".repeat(self.0.len().saturating_sub(line.len()));
            io::stderr().write_all(format!("\r{line}{blanks}\r").as_bytes()).ok();
        }
        self.0 = line;
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.show(String::new());
    }
}

fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> super::Stop {
    move |error| format!("cannot write {}: {}", path.display(), files::cause(&error)).into()
}

pub(super) fn save(path: &Path, bytes: &[u8]) -> Outcome {
    atomic::write_named(path, bytes).map_err(cannot_write(path))
}

/// Finds a wrong path before a long run rather than after it.
pub(super) fn check_writable(path: &Path) -> Outcome {
    match std::fs::metadata(path) {
        Ok(existing) if existing.is_dir() => Err(cannot_write(path)(io::ErrorKind::IsADirectory.into())),
        Ok(existing) if !existing.is_file() => Ok(()),
        _ => atomic::temporary_beside(&std::fs::canonicalize(path).unwrap_or_else(|_| path.into()))
            .map(drop)
            .map_err(cannot_write(path)),
    }
}

pub(super) fn write_all(mut stdout: impl Write, bytes: &[u8]) -> Outcome {
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(cannot_write(Path::new("to standard output")))
}

#[derive(Args)]
pub(super) struct Destination {
    /// Write the result to this file, atomically, instead of printing it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Destination {
    fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    pub(super) fn check(&self) -> Outcome {
        self.file().map_or(Ok(()), check_writable)
    }

    /// Colour reaches only a terminal, and not under `NO_COLOR`.
    pub(super) fn deliver(&self, result: &str) -> Outcome {
        let plain = || anstream::adapter::strip_str(result).to_string();
        match self.file() {
            Some(path) => save(path, plain().as_bytes()),
            None if anstream::AutoStream::choice(&io::stdout()) == anstream::ColorChoice::Never => {
                write_all(io::stdout(), plain().as_bytes())
            }
            None => write_all(anstream::stdout(), result.as_bytes()),
        }
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum TableOrJson {
    #[default]
    Table,
    Json,
}

/// For commands that have no other formats.
#[derive(Args)]
pub(super) struct Plain {
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    format: TableOrJson,
    #[command(flatten)]
    pub destination: Destination,
}

impl Plain {
    pub(super) fn deliver<T: serde::Serialize>(&self, result: &T, table: impl FnOnce(&T) -> String) -> Outcome {
        self.destination.deliver(&match self.format {
            TableOrJson::Table => table(result),
            TableOrJson::Json => render::json(result),
        })
    }
}
