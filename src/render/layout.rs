//! Text for an 80-column terminal. It always carries colour codes, which are taken out on the way if unwanted.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use crate::model::text;
use crate::model::warning::{Severity, Warning};

pub(crate) const WIDTH: usize = 80;
const GAP: &str = "  ";
/// A kind's key is at most this long, and fits a line after a label.
const LONGEST_WORD: usize = 67;
/// A column of text is never squeezed below this.
const NARROWEST: usize = 12;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const CAUTION: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();

pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// A value, or a dash for unknown.
pub(crate) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// Breaks at spaces only, so that flags, keys and numbers stay whole. Only a word longer than a whole line is split.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let has_overlong_word = text.split(' ').any(|word| display_width(word) > LONGEST_WORD);
    let options = textwrap::Options::new(width)
        .break_words(has_overlong_word)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(Into::into).collect()
}

#[derive(Default)]
pub(crate) struct Page(String);

impl Page {
    pub(crate) fn line(&mut self, line: impl AsRef<str>) {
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
        for (number, line) in wrap(&text::printable(text), WIDTH - indent).iter().enumerate() {
            self.line(if number == 0 { format!("{lead}{line}") } else { format!("{:indent$}{line}", "") });
        }
    }

    pub(crate) fn paragraph(&mut self, text: &str) {
        self.hanging("", text);
    }

    /// A paragraph in one style.
    pub(crate) fn styled(&mut self, style: Style, text: &str) {
        wrap(&text::printable(text), WIDTH).iter().for_each(|line| self.line(paint(style, line)));
    }

    /// A labelled line.
    pub(crate) fn field(&mut self, label: &str, text: &str) {
        self.hanging(&format!("{label:<13}"), text);
    }

    pub(crate) fn warnings(&mut self, warnings: &[Warning]) {
        if !warnings.is_empty() {
            self.gap();
        }
        for (severity, lead) in [(Severity::Warning, paint(CAUTION, "! ")), (Severity::Note, paint(DIM, "- "))] {
            for warning in warnings.iter().filter(|warning| warning.severity == severity) {
                self.hanging(&lead, &format!("{}: {}", text::label(&warning.code), warning.message));
            }
        }
    }

    /// The last line: what to run now.
    pub(crate) fn next(&mut self, command: &str) {
        self.gap();
        self.hanging(&paint(BOLD, "Next: "), command);
    }

    pub(crate) fn finish(self) -> String {
        self.0.trim_end().to_owned() + "\n"
    }
}

/// A table. A heading that begins with `>` makes a column of numbers; the others hold text, and wrap if they must.
pub(crate) struct Grid {
    is_numeric: Vec<bool>,
    rows: Vec<(Style, Vec<String>)>,
}

impl Grid {
    pub(crate) fn new(headings: &[&str]) -> Self {
        let names = headings.iter().map(|heading| heading.trim_start_matches('>').to_owned()).collect();
        Self {
            is_numeric: headings.iter().map(|heading| heading.starts_with('>')).collect(),
            rows: vec![(BOLD, names)],
        }
    }

    pub(crate) fn row(&mut self, style: Style, cells: impl IntoIterator<Item = String>) {
        self.rows.push((style, cells.into_iter().map(|cell| text::printable(&cell)).collect()));
    }

    fn widths(&self) -> Vec<usize> {
        let widest =
            |column: usize| self.rows.iter().map(|(_, cells)| display_width(&cells[column])).max().unwrap_or(0);
        let mut widths: Vec<usize> = (0..self.is_numeric.len()).map(|column| widest(column).min(WIDTH)).collect();
        while widths.iter().sum::<usize>() + GAP.len() * (widths.len() - 1) > WIDTH {
            let can_shrink = |column: &usize| !self.is_numeric[*column] && widths[*column] > NARROWEST;
            let Some(column) = (0..widths.len()).filter(can_shrink).max_by_key(|column| widths[*column]) else { break };
            widths[column] -= 1;
        }
        widths
    }

    pub(crate) fn print(&self, page: &mut Page) {
        let widths = self.widths();
        for (style, cells) in &self.rows {
            let wrapped: Vec<Vec<String>> = cells.iter().zip(&widths).map(|(cell, width)| wrap(cell, *width)).collect();
            for line in 0..wrapped.iter().map(Vec::len).max().unwrap_or(0) {
                let padded = wrapped.iter().enumerate().map(|(column, lines)| {
                    let cell = lines.get(line).map_or("", String::as_str);
                    let padding = " ".repeat(widths[column].saturating_sub(display_width(cell)));
                    if self.is_numeric[column] { padding + cell } else { cell.to_owned() + &padding }
                });
                page.line(paint(*style, padded.collect::<Vec<_>>().join(GAP).trim_end()));
            }
        }
    }
}
