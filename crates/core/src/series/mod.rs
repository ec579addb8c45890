//! A run over time. `bench` and `watch` each give one, and share what follows from it: the CSV, the plot and the gate.

mod collapse;
mod gate;
pub mod trend;

pub use collapse::Collapse;
pub use gate::{Change, Gate};

/// Some named quantities, at each of a run's times.
pub struct Series {
    /// As the CSV's header has them.
    pub names: Vec<String>,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// From the start of the run.
    pub seconds: f64,
    /// Which CPU the row is about, in a series that has rows for several.
    pub cpu: Option<String>,
    /// One for each name. `None` where nothing was seen.
    pub values: Vec<Option<f64>>,
}

impl Series {
    /// One quantity at each time. It is unknown throughout if the series lacks it.
    pub fn column(&self, name: &str) -> impl Iterator<Item = (f64, Option<f64>)> {
        let index = self.names.iter().position(|own| own == name);
        self.rows.iter().map(move |row| (row.seconds, index.and_then(|index| row.values[index])))
    }
}
