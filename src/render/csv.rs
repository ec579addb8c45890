//! A series as CSV. A cell is a number, `all`, a time in UTC, or empty for unknown.

use truehz_core::series::Series;

pub(crate) fn header(series: &Series) -> String {
    let has_cpus = series.rows.iter().any(|row| row.cpu.is_some());
    let time = if series.began.is_some() { ",time" } else { "" };
    format!("seconds,{}{}{time}\n", if has_cpus { "cpu," } else { "" }, series.names.join(","))
}

pub(crate) fn rows(series: &Series) -> String {
    let mut out = String::new();
    for row in &series.rows {
        let mut cells = vec![row.seconds.to_string()];
        cells.extend(row.cpu.clone());
        cells.extend(row.values.iter().map(|value| value.map(|value| value.to_string()).unwrap_or_default()));
        cells.extend(series.began.map(|began| truehz_core::series::utc(began, row.seconds).unwrap_or_default()));
        out += &(cells.join(",") + "\n");
    }
    out
}

pub(crate) fn render(series: &Series) -> String {
    header(series) + &rows(series)
}
