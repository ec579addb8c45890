//! What `truehz watch` shows.

use truehz_core::SCHEMA;
use truehz_core::watch::Reading;

mod live;
mod plot;
mod summary;

pub use live::Live;
pub use plot::svg;
pub use summary::{markdown, table};

pub(crate) fn json_line(reading: &Reading, began: std::time::SystemTime) -> String {
    let mut line = serde_json::json!(reading);
    line["time"] = truehz_core::series::utc(began, reading.seconds).into();
    line["schema"] = SCHEMA.into();
    format!("{line}\n")
}
