//! Tables that fit the terminal's width.

use anstyle::Style;
use textwrap::core::display_width;
use truehz_core::text;

use super::layout;
use super::layout::{BOLD, Page, paint, pieces, wrap};

const GAP: &str = "  ";

/// A table. A heading that begins with `>` makes a column of numbers, whose cells never wrap.
pub(crate) struct Grid {
    is_numeric: Vec<bool>,
    /// The headings come first.
    rows: Vec<(Style, Vec<String>)>,
}

fn longest_piece(cell: &str) -> usize {
    pieces(cell).map(|word| display_width(&word)).max().unwrap_or(0)
}

impl Grid {
    pub fn new(headings: &[&str]) -> Self {
        let names = headings.iter().map(|heading| heading.trim_start_matches('>').to_owned()).collect();
        Self {
            is_numeric: headings.iter().map(|heading| heading.starts_with('>')).collect(),
            rows: vec![(BOLD, names)],
        }
    }

    pub(crate) fn row(&mut self, style: Style, cells: impl IntoIterator<Item = String>) {
        self.rows.push((style, cells.into_iter().map(|cell| text::printable(&cell)).collect()));
    }

    /// Leaves out the columns in which no row has a value.
    pub(crate) fn without_empty_columns(mut self) -> Self {
        for column in (0..self.is_numeric.len()).rev() {
            if self.rows[1..].iter().all(|(_, cells)| ["", "-"].contains(&cells[column].as_str())) {
                self.is_numeric.remove(column);
                self.rows.iter_mut().for_each(|(_, cells)| drop(cells.remove(column)));
            }
        }
        self
    }

    fn widest(&self, column: usize) -> usize {
        self.rows.iter().map(|(_, cells)| display_width(&cells[column])).max().unwrap_or(0)
    }

    fn widest_when_wrapped(&self, column: usize, width: usize) -> usize {
        let lines = self.rows.iter().flat_map(|(_, cells)| wrap(&cells[column], width));
        lines.map(|line| display_width(&line)).max().unwrap_or(0)
    }

    /// The least width at which nothing in the column is broken.
    fn narrowest(&self, column: usize) -> usize {
        let of_cell = if self.is_numeric[column] { display_width } else { longest_piece };
        let cells = self.rows[1..].iter().map(|(_, cells)| of_cell(&cells[column]));
        cells.fold(longest_piece(&self.rows[0].1[column]), usize::max)
    }

    /// `None` if the columns do not fit even at their narrowest.
    fn widths(&self) -> Option<Vec<usize>> {
        let columns = || 0..self.is_numeric.len();
        let narrowest: Vec<usize> = columns().map(|column| self.narrowest(column)).collect();
        let mut widths: Vec<usize> =
            columns().map(|column| self.widest(column).min(layout::width()).max(narrowest[column])).collect();
        while widths.iter().sum::<usize>() + GAP.len() * widths.len().saturating_sub(1) > layout::width() {
            // Headings give way first, since they wrap only once. Then the widest column of text does.
            let can_shrink = columns().filter(|column| widths[*column] > narrowest[*column]);
            let column = can_shrink.max_by_key(|column| (self.is_numeric[*column], widths[*column]))?;
            widths[column] -= 1;
        }
        Some(columns().map(|column| self.widest_when_wrapped(column, widths[column])).collect())
    }

    /// For a narrow terminal: each row as a paragraph that names its values.
    fn print_as_list(&self, page: &mut Page) {
        let headings = &self.rows[0].1;
        for (_, cells) in &self.rows[1..] {
            let named = headings.iter().zip(cells).filter(|(_, cell)| !cell.is_empty());
            let parts: Vec<String> = named
                .map(|(heading, cell)| if heading.is_empty() { cell.clone() } else { format!("{heading}: {cell}") })
                .collect();
            page.hanging("* ", &parts.join("; "));
        }
    }

    pub(crate) fn print(&self, page: &mut Page) {
        let Some(widths) = self.widths() else { return self.print_as_list(page) };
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
