//! What `truehz watch` shows.

mod live;
mod plot;
mod stream;
mod summary;

pub(crate) use live::live;
pub(crate) use plot::svg;
pub(crate) use stream::{csv_rows, csv_timeline, json_line};
pub(crate) use summary::{markdown, table};
