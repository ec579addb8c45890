//! Sends truehz's own log to standard error. Other crates' logs are left out, since they may show request headers.

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::output::tell;

struct StandardError;

impl Log for StandardError {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("truehz")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            tell(&format!("{}{}", if record.level() > Level::Warn { "log: " } else { "" }, record.args()));
        }
    }

    fn flush(&self) {}
}

pub(super) fn start(is_verbose: bool) {
    log::set_logger(&StandardError).ok();
    log::set_max_level(if is_verbose { LevelFilter::Debug } else { LevelFilter::Warn });
}
