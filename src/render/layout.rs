//! Text for a terminal. It always carries colour codes, which are taken out on the way if unwanted.

use std::fmt::Display;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use anstyle::{AnsiColor, Style};
use textwrap::core::Word;
pub use textwrap::core::display_width;
use truehz_core::text;
use truehz_core::warning::{Severity, Warning};

pub(crate) use super::grid::Grid;

const DEFAULT_WIDTH: usize = 80;
const NARROWEST: usize = 40;
/// Longer lines of prose are hard to read, however wide the terminal.
const WIDEST_PROSE: usize = 100;
/// A list of CPUs that is longer than this may be broken, after a comma.
pub(super) const LONGEST_LIST: usize = 24;
/// A kind's key is at most this long. A longer word is firmware's nonsense, and may be broken anywhere.
const LONGEST_WORD: usize = 67;

static WIDTH: AtomicUsize = AtomicUsize::new(DEFAULT_WIDTH);

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const CAUTION: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();

/// Sets the columns that all later text is laid out for. `None` is for a pipe or a file.
pub(crate) fn set_width(columns: Option<usize>) {
    WIDTH.store(columns.unwrap_or(DEFAULT_WIDTH).clamp(NARROWEST, 1000), Relaxed);
}

pub fn width() -> usize {
    WIDTH.load(Relaxed)
}

pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// A value, or a dash for unknown.
pub(crate) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// The parts of a line that stay whole, each with the space after it: words, and the items of a long list.
pub(super) fn pieces(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let parts =
        line.split_inclusive(' ').flat_map(|word| word.split_inclusive(move |c| c == ',' && word.len() > LONGEST_LIST));
    Box::new(parts.map(Word::from).flat_map(|word| textwrap::core::break_words([word], LONGEST_WORD)))
}

/// Wraps text so that flags, keys and numbers stay whole.
pub(super) fn wrap(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .break_words(text.split([' ', ',']).any(|word| display_width(word) > LONGEST_WORD))
        .word_separator(textwrap::WordSeparator::Custom(pieces))
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(Into::into).collect()
}

#[derive(Default)]
pub(crate) struct Page(String);

impl Page {
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.0.push_str(line.as_ref().trim_end());
        self.0.push('\n');
    }

    /// One empty line, however often it is asked for.
    pub(crate) fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    /// Wraps `text` after `lead`, and indents the lines that follow.
    pub(crate) fn hanging(&mut self, lead: &str, text: &str) {
        let indent = display_width(lead);
        let room = width().min(WIDEST_PROSE).saturating_sub(indent);
        for (number, line) in wrap(&text::printable(text), room).iter().enumerate() {
            self.line(if number == 0 { format!("{lead}{line}") } else { format!("{:indent$}{line}", "") });
        }
    }

    pub(crate) fn paragraph(&mut self, text: &str) {
        self.hanging("", text);
    }

    /// A paragraph in one style.
    pub(crate) fn styled(&mut self, style: Style, text: &str) {
        wrap(&text::printable(text), width().min(WIDEST_PROSE)).iter().for_each(|line| self.line(paint(style, line)));
    }

    /// A labelled line.
    pub(crate) fn field(&mut self, label: &str, text: &str) {
        self.hanging(&format!("{label:<12} "), text);
    }

    pub(crate) fn note(&mut self, text: &str) {
        self.hanging(&paint(DIM, "Note: "), text);
    }

    pub(crate) fn warning(&mut self, text: &str) {
        self.hanging(&paint(CAUTION, "Warning: "), text);
    }

    /// Each with its code last. A note asks for no action, and is left to JSON.
    pub fn warnings<'a>(&mut self, warnings: impl IntoIterator<Item = &'a Warning>) {
        let needing_action = warnings.into_iter().filter(|warning| warning.severity == Severity::Warning);
        for (index, Warning { code, message, .. }) in needing_action.enumerate() {
            if index == 0 {
                self.gap();
            }
            self.warning(&format!("{message} [{}]", text::label(code)));
        }
    }

    /// The last line: what to run now.
    pub fn next(&mut self, command: &str) {
        self.gap();
        self.hanging(&paint(BOLD, "Next: "), command);
    }

    pub(crate) fn finish(self) -> String {
        self.0.trim_end().to_owned() + "\n"
    }
}
