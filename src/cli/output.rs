//! Results go to standard output or a file; everything else goes to standard error.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use terminal_size::{Height, Width, terminal_size_of};
use truehz_core::sys::{atomic, files};
use truehz_core::text;
use truehz_core::warning::{Severity, Warning};

use super::{Outcome, Stop};
use crate::render;

/// A message. If it cannot be written there is nowhere to say so.
pub(super) fn tell(message: &str) {
    writeln!(io::stderr(), "truehz: {}", text::printable(message)).ok();
}

/// For formats that have no place for warnings. A script reads those, so notes are left out.
pub(super) fn tell_warnings(warnings: &[Warning]) {
    for Warning { code, message, .. } in warnings.iter().filter(|warning| warning.severity != Severity::Note) {
        tell(&format!("warning: {message} [{}]", text::label(code)));
    }
}

/// One line that is rewritten in place, shown only on a terminal, and cleared at the end.
#[derive(Default)]
pub(super) struct StatusLine(String);

impl StatusLine {
    pub(super) fn show(&mut self, mut line: String) {
        // A line that wraps cannot be rewritten in place.
        let columns = columns_of(terminal_size_of(io::stderr())).unwrap_or(80);
        line.truncate(line.floor_char_boundary(columns - 1));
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

pub(super) fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> Stop {
    move |error| Stop::Failed(format!("cannot write {}: {}", path.display(), files::cause(&error)))
}

pub(super) fn save(path: &Path, bytes: &[u8]) -> Outcome {
    atomic::write_named(path, bytes).map_err(cannot_write(path))
}

pub(super) fn check_writable(path: &Path) -> Outcome {
    atomic::check_writable(path).map_err(cannot_write(path))
}

/// A file that a run will write. [`overlap`](super::overlap) holds these against all other paths.
#[derive(Clone)]
pub(super) struct OutputFile(PathBuf);

impl From<OsString> for OutputFile {
    fn from(path: OsString) -> Self {
        Self(path.into())
    }
}

impl OutputFile {
    /// `None` for `-`, which is standard output.
    pub(super) fn path(&self) -> Option<&Path> {
        (self.0 != Path::new("-")).then_some(&self.0)
    }

    pub(super) fn save(&self, bytes: &[u8]) -> Outcome {
        match self.path() {
            Some(path) => save(path, bytes),
            None => write_all(io::stdout(), bytes),
        }
    }

    pub(super) fn check_writable(&self) -> Outcome {
        self.path().map_or(Ok(()), check_writable)
    }
}

/// Whether a file starts as SVG does, or is empty.
fn is_svg(path: &Path) -> bool {
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start)).ok();
    let start = text::decode(&start);
    let start = start.trim_start();
    start.is_empty() || start.starts_with("<svg") || (start.starts_with("<?xml") && start.contains("<svg"))
}

/// Checks a plot's path before the run that it shows.
pub(super) fn check_plot(plot: Option<&OutputFile>) -> Outcome {
    let Some(path) = plot.and_then(OutputFile::path) else { return Ok(()) };
    if atomic::is_replaced(path) && !is_svg(path) {
        return Err(Stop::Usage(format!(
            "{} is not an SVG picture, so --plot does not replace it. Give --plot a name of its own, such as plot.svg",
            path.display()
        )));
    }
    if path.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("svg")) {
        tell(&format!(
            "{} will hold SVG, the only format that --plot writes. Name it .svg, or convert it",
            path.display()
        ));
    }
    check_writable(path)
}

pub(super) fn save_plot(plot: Option<&OutputFile>, picture: impl FnOnce() -> String) -> Outcome {
    plot.map_or(Ok(()), |plot| plot.save(picture().as_bytes()))
}

/// The columns of the terminal that a stream goes to. `COLUMNS` overrides them.
pub(super) fn columns_of(size: Option<(Width, Height)>) -> Option<usize> {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    given.or(size.map(|(Width(columns), _)| columns.into())).filter(|columns| *columns > 0)
}

pub(super) fn write_all(mut stdout: impl Write, bytes: &[u8]) -> Outcome {
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Stop::ClosedPipe),
        written => written.map_err(cannot_write(Path::new("to standard output"))),
    }
}

#[derive(Args, Default)]
pub(super) struct Destination {
    /// Write the result to this file instead of printing it
    #[arg(long, short, value_name = "FILE")]
    output: Option<OutputFile>,
}

impl Destination {
    pub(super) fn is_unset(&self) -> bool {
        self.output.is_none()
    }

    pub(super) fn file(&self) -> Option<&Path> {
        self.output.as_ref()?.path()
    }

    /// Checks that the file can be written. A result for a file is laid out for 80 columns, whatever the terminal's width.
    pub(super) fn check(&self) -> Outcome {
        if self.file().is_some() {
            render::layout::set_width(None);
        }
        self.file().map_or(Ok(()), check_writable)
    }

    /// Refuses a file that Nomad would load as configuration. The run reads those too.
    pub(super) fn check_outside_config(&self, folder: &Path) -> Outcome {
        let Some(file) = self.file().map(atomic::real_path) else { return Ok(()) };
        let is_loaded = file.extension().is_some_and(|extension| extension == "json" || extension == "hcl");
        if is_loaded && file.parent() == Some(&atomic::real_path(folder)) {
            return Err(Stop::Usage(format!(
                "Nomad would load {} as configuration. Name a file outside its folder",
                file.display()
            )));
        }
        Ok(())
    }

    /// Refuses a file inside a folder that the run writes to.
    pub(super) fn check_outside(&self, folder: &Path) -> Outcome {
        match self.file() {
            Some(file) if atomic::real_path(file).starts_with(atomic::real_path(folder)) => {
                Err(super::overlap::refusal(file))
            }
            _ => Ok(()),
        }
    }

    /// Colour reaches only a terminal, and not under `NO_COLOR`.
    pub(super) fn deliver(&self, result: &str) -> Outcome {
        let plain = || anstream::adapter::strip_str(result).to_string();
        match self.file() {
            Some(path) => {
                if path.extension().is_some_and(|extension| extension == "json") && !result.starts_with(['{', '[']) {
                    tell(&format!(
                        "warning: {} is named like JSON, but gets another format. Give --format json",
                        path.display()
                    ));
                }
                save(path, plain().as_bytes())
            }
            None if anstream::AutoStream::choice(&io::stdout()) == anstream::ColorChoice::Never => {
                write_all(io::stdout(), plain().as_bytes())
            }
            None => write_all(anstream::stdout(), result.as_bytes()),
        }
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum TableOrJson {
    #[default]
    Table,
    Json,
}

impl TableOrJson {
    pub(super) fn of<T: serde::Serialize>(self, result: &T, table: impl FnOnce(&T) -> String) -> String {
        match self {
            Self::Table => table(result),
            Self::Json => render::json(result),
        }
    }
}

/// For commands whose result can be alerted on.
#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum MonitorFormat {
    /// A report to read
    #[default]
    Table,
    /// Every detail
    Json,
    /// Metrics for node_exporter's textfile collector
    Prometheus,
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
        self.destination.deliver(&self.format.of(result, table))
    }
}
