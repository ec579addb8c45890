//! A stub that replaces `http` in a build without the `nomad-api` feature. Creating a client always fails.

use super::{ApiError, Call, Reply, Settings};

pub(super) enum Http {}

impl Http {
    pub(super) fn new(_: &Settings) -> anyhow::Result<Self> {
        anyhow::bail!("this truehz was built without the nomad-api feature")
    }

    pub(super) fn address(&self) -> String {
        match *self {}
    }

    pub(super) fn exchange(&self, _: &Call) -> Result<Reply, ApiError> {
        match *self {}
    }
}
