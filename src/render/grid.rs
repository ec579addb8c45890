//! Tables that fit the terminal's width.

use std::iter::once;

use anstyle::Style;
use comfy_table::presets::NOTHING;
use comfy_table::{Cell, CellAlignment, ColumnConstraint, ContentArrangement, Table, Width};
use textwrap::core::display_width;
use truehz_core::text;

use super::layout;
use super::layout::{BOLD, LONGEST_LIST, Page, paint, pieces};

const GAP: u16 = 2;
/// Rows may wrap, so an extra first column marks the line on which each begins. The mark is never printed.
const ROW_MARK: &str = "*";

/// A table. A heading that begins with `>` makes a column of numbers, whose cells never wrap.
pub(crate) struct Grid {
    is_numeric: Vec<bool>,
    /// The headings come first.
    rows: Vec<(Style, Vec<String>)>,
}

fn longest_piece(cell: &str) -> usize {
    pieces(cell).map(|word| display_width(&word)).max().unwrap_or(0)
}

/// A cell is broken only at spaces, so a long list of CPUs gets one after each comma.
fn breakable(cell: &str) -> String {
    let cell = text::printable(cell);
    if cell.len() > LONGEST_LIST && !cell.contains(' ') { cell.replace(',', ", ") } else { cell }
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
        self.rows.push((style, cells.into_iter().map(|cell| breakable(&cell)).collect()));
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

    /// The least width at which nothing in the column is broken.
    fn narrowest(&self, column: usize) -> u16 {
        let of_cell = if self.is_numeric[column] { display_width } else { longest_piece };
        let cells = self.rows[1..].iter().map(|(_, cells)| of_cell(&cells[column]));
        cells.fold(longest_piece(&self.rows[0].1[column]), usize::max).try_into().unwrap_or(u16::MAX - GAP)
    }

    /// `None` if the columns do not fit even at their narrowest.
    fn arranged(&self) -> Option<Table> {
        let mut table = Table::new();
        table.load_style(NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        for (_, cells) in &self.rows {
            table.add_row(once(Cell::new(ROW_MARK)).chain(cells.iter().map(Cell::new)).collect::<Vec<_>>());
        }
        table.column_mut(0)?.set_padding((0, 0)).set_constraint(ColumnConstraint::ContentWidth);
        let mut least_width = 0;
        for (index, is_numeric) in self.is_numeric.iter().enumerate() {
            let gap = if index == 0 { 0 } else { GAP };
            let least = self.narrowest(index) + gap;
            least_width += usize::from(least);
            let column = table.column_mut(index + 1)?;
            column.set_padding((gap, 0)).set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(least)));
            if *is_numeric {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        table.set_width(u16::try_from(layout::width() + ROW_MARK.len()).ok()?);
        (least_width <= layout::width()).then_some(table)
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
        let Some(table) = self.arranged() else { return self.print_as_list(page) };
        let mut styles = self.rows.iter().map(|(style, _)| *style);
        let mut style = BOLD;
        for line in table.lines() {
            let (mark, line) = line.split_at(ROW_MARK.len());
            if mark == ROW_MARK {
                style = styles.next().unwrap_or_default();
            }
            page.line(paint(style, line.trim_end()));
        }
    }
}
