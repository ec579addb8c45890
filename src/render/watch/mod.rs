//! What `truehz watch` shows.

mod live;
mod plot;
mod stream;
mod summary;

pub use live::live;
pub use plot::svg;
pub(crate) use stream::{csv_rows, csv_timeline, json_line};
pub use summary::{markdown, table};
