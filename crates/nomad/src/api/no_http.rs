//! A stub that replaces `http` in a build without the `nomad-api` feature. Creating a client always fails.

use super::{ApiError, Call, Reply, Settings, SettingsError};

pub(super) enum Http {}

impl Http {
    pub(super) fn new(_: &Settings) -> Result<Self, SettingsError> {
        Err(SettingsError::NotBuilt)
    }

    pub(super) fn address(&self) -> String {
        match *self {}
    }

    pub(super) fn exchange(&self, _: &Call) -> Result<Reply, ApiError> {
        match *self {}
    }
}
