//! A run over time. `bench` and `watch` each give one, and share what follows from it: the CSV, the plot and the gate.

mod collapse;
mod gate;
pub mod trend;

pub use collapse::Collapse;
pub use gate::{Gate, GatedChange};

/// Some named quantities, at each of a run's times.
pub struct Series {
    /// As the CSV's header has them.
    pub names: Vec<String>,
    pub rows: Vec<Row>,
    /// When the run began, for a log that gives each row its time of day.
    pub began: Option<std::time::SystemTime>,
}

pub struct Row {
    /// From the start of the run.
    pub seconds: f64,
    /// Which CPU the row is about, in a series that has rows for several.
    pub cpu: Option<String>,
    /// One for each name. `None` where nothing was seen.
    pub values: Vec<Option<f64>>,
}

/// The time that lies some seconds after the start of a run, in RFC 3339 and UTC.
pub fn utc(began: std::time::SystemTime, seconds: f64) -> Option<String> {
    let time = began.checked_add(
        std::time::Duration::try_from_secs_f64(seconds).ok().filter(|after| after.as_secs() < u32::MAX.into())?,
    )?;
    let mut text = String::new();
    std::fmt::Write::write_fmt(&mut text, format_args!("{}", humantime::format_rfc3339_seconds(time))).ok()?;
    Some(text)
}

impl Series {
    /// One quantity at each time. It is unknown throughout if the series lacks it.
    pub fn column(&self, name: &str) -> impl Iterator<Item = (f64, Option<f64>)> {
        let index = self.names.iter().position(|own| own == name);
        self.rows.iter().map(move |row| (row.seconds, index.and_then(|index| row.values[index])))
    }
}
