//! A watch without a command, which shows or logs each reading as it comes.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use terminal_size::{Height, Width, terminal_size_of};
use truehz_core::machine::Machine;
use truehz_core::sys::atomic;
use truehz_core::watch::WatchReport;
use truehz_core::watch::{self, Mark, Observer, Reading, Subject};

use super::{Arguments, Format};
use crate::cli::interrupt::Interrupt;
use crate::cli::output;
use crate::cli::stop::Stop;
use crate::cli::sys::keys::Keys;
use crate::render::watch::Live;
use crate::render::{self, layout};

/// The longest wait before a key, a signal or a new size of the terminal is noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);
const ENTER_ALTERNATE_SCREEN: &str = "\x1b[?1049h";
const LEAVE_ALTERNATE_SCREEN: &str = "\x1b[?1049l";

/// What is shown while a run lasts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stream {
    Nothing,
    Live,
    Csv,
    JsonLines,
}

impl Stream {
    pub(super) fn of(arguments: &Arguments) -> Self {
        let is_terminal = io::stdout().is_terminal();
        let is_to_file = arguments.destination.file().is_some();
        match arguments.format {
            _ if !arguments.command.is_empty() => Self::Nothing,
            Some(Format::Csv) => Self::Csv,
            None if !is_to_file && !is_terminal => Self::Csv,
            Some(Format::Json) if !is_to_file && arguments.duration.is_none() => Self::JsonLines,
            None | Some(Format::Table) if is_terminal => Self::Live,
            _ => Self::Nothing,
        }
    }

    /// Whether the readings are the result, so that the summary goes to standard error.
    pub(super) fn is_log(self) -> bool {
        matches!(self, Self::Csv | Self::JsonLines)
    }
}

/// The live view, on the terminal's alternate screen.
struct Screen {
    view: Live,
    /// The size that the view was last drawn for. `None` if it has changed since.
    drawn_for: Option<(Width, Height)>,
    keys: Keys,
}

impl Screen {
    fn open() -> io::Result<Self> {
        Self::write(ENTER_ALTERNATE_SCREEN)?;
        Ok(Self { view: Live::default(), drawn_for: None, keys: Keys::listen() })
    }

    fn write(text: &str) -> io::Result<()> {
        let mut stdout = anstream::AutoStream::always(io::stdout());
        stdout.write_all(text.as_bytes())?;
        stdout.flush()
    }

    fn refresh(&mut self) -> io::Result<()> {
        let size = terminal_size_of(io::stdout()).unwrap_or((Width(80), Height(24)));
        if self.drawn_for.replace(size) == Some(size) {
            return Ok(());
        }
        let (Width(columns), Height(rows)) = size;
        layout::set_width(Some(columns.into()));
        // From the top, each line cleared by itself, and then all below. Clearing the whole screen would flicker.
        let lines: Vec<String> =
            self.view.render(rows.into()).lines().take(rows.into()).map(|line| format!("\x1b[2K{line}")).collect();
        Self::write(&format!("\x1b[H{}\x1b[J", lines.join("\n")))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        Self::write(LEAVE_ALTERNATE_SCREEN).ok();
    }
}

struct Output {
    stream: Stream,
    screen: Option<Screen>,
    /// Where a log goes. A file gets each reading at once, so that a crash loses none.
    log: Box<dyn Write>,
    has_row_per_cpu: bool,
    is_empty: bool,
    began: SystemTime,
}

impl Output {
    fn open(stream: Stream, file: Option<&Path>) -> io::Result<Self> {
        let log: Box<dyn Write> = match file {
            Some(path) if stream.is_log() => Box::new(atomic::create_log(path)?),
            _ => Box::new(io::stdout()),
        };
        let screen = (stream == Stream::Live).then(Screen::open).transpose()?;
        Ok(Self { stream, screen, log, has_row_per_cpu: file.is_none(), is_empty: true, began: SystemTime::now() })
    }

    fn add(&mut self, reading: Reading) -> io::Result<()> {
        let is_first = std::mem::replace(&mut self.is_empty, false);
        if let Some(screen) = &mut self.screen {
            screen.view.add(reading);
            screen.drawn_for = None;
            return Ok(());
        }
        let series = || watch::series_of(&reading, self.began, self.has_row_per_cpu);
        let text = match self.stream {
            Stream::Csv if is_first => render::csv::render(&series()),
            Stream::Csv => render::csv::rows(&series()),
            Stream::JsonLines => render::watch::json_line(&reading, self.began),
            Stream::Nothing | Stream::Live => return Ok(()),
        };
        self.log.write_all(text.as_bytes())?;
        self.log.flush()
    }
}

/// Watches until the duration is over, the user ends the run, or the output takes no more.
pub(super) fn watch_machine(arguments: &Arguments, machine: Machine) -> Result<WatchReport, Stop> {
    let interrupt = Interrupt::catch()?.and_hangup()?;
    interrupt.defer()?;
    let file = arguments.destination.file();
    let failure = || output::cannot_write(file.unwrap_or(Path::new("to standard output")));
    let (mut observer, mut watcher) = Observer::start(machine, Subject::Machine)?;
    let mut output = Output::open(Stream::of(arguments), file).map_err(failure())?;
    let end = arguments.duration.unwrap_or(Duration::MAX);
    // The live view should not be blank for a whole interval.
    let mut due = if output.stream == Stream::Live { LONGEST_SLEEP } else { arguments.interval };
    let mut shown = Mark::default();
    let mut is_over = false;
    let mut written = Ok(());
    while !is_over && written.is_ok() {
        std::thread::sleep(watcher.pause().min(LONGEST_SLEEP).min(due.min(end).saturating_sub(watcher.elapsed())));
        let has_quit = output.screen.as_mut().is_some_and(|screen| screen.keys.has_typed(b'q'));
        is_over = watcher.elapsed() >= end || interrupt.has_come() || has_quit;
        let is_due = watcher.elapsed() >= due || (is_over && output.is_empty);
        if is_over || is_due || watcher.pause().is_zero() {
            watcher.poll();
            observer.follow(&watcher);
        }
        if is_due {
            // After a stop, the readings that were missed are not made up.
            while due <= watcher.elapsed() {
                due += arguments.interval;
            }
            written = output.add(watcher.reading_since(&std::mem::replace(&mut shown, watcher.mark())));
        }
        // A terminal that is closed takes no more, and the run still has its other outputs.
        is_over |= output.screen.as_mut().is_some_and(|screen| screen.refresh().is_err());
    }
    drop(output);
    let was_cut_short = arguments.duration.is_some() && watcher.elapsed() < end;
    let report = WatchReport::new(observer.finish(watcher), None, was_cut_short);
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            super::show(&report, Format::Table);
            Err(failure()(error))
        }
        _ => Ok(report),
    }
}
