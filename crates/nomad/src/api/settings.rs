//! The connection settings, which are the same as those of the `nomad` command.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use base64::Engine;
use truehz_core::sys::files;
use truehz_core::sys::files::MIB;
use truehz_core::text;

/// Deliberately not `Debug`: it holds secrets.
#[derive(Clone)]
pub struct Settings {
    pub address: String,
    pub region: Option<String>,
    pub namespace: Option<String>,
    pub token: Option<String>,
    /// A file that holds the token. It takes precedence over `token`.
    pub token_file: Option<PathBuf>,
    /// `user[:password]`.
    pub http_auth: Option<String>,
    pub ca_cert: Option<PathBuf>,
    pub ca_path: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub tls_server_name: Option<String>,
    pub skip_verify: bool,
    pub timeout: Duration,
}

/// Reads the file that a setting names. The error does not show the path, which may be a token, given by mistake.
pub(super) fn read(setting: &str, path: &Path) -> Result<String> {
    let bytes =
        files::read_named(path, MIB).map_err(|error| anyhow!("cannot read {setting}: {}", files::cause(&error)))?;
    Ok(text::decode(&bytes).into_owned())
}

impl Settings {
    pub(super) fn token(&self) -> Result<Option<String>> {
        let written = match &self.token_file {
            Some(path) => read("the token file (--token-file or TRUEHZ_TOKEN_FILE)", path)?,
            None => self.token.clone().unwrap_or_default(),
        };
        let token = written.trim();
        ensure!(token.bytes().all(|byte| byte.is_ascii_graphic()), "the token holds characters that no token has");
        Ok((!token.is_empty()).then(|| token.to_owned()))
    }

    /// What follows "Basic " in the Authorization header.
    pub(super) fn basic_credentials(&self) -> Option<String> {
        let auth = self.http_auth.as_ref()?;
        Some(base64::prelude::BASE64_STANDARD.encode(if auth.contains(':') {
            auth.clone()
        } else {
            format!("{auth}:")
        }))
    }

    /// Whether the address is a socket or a loopback port.
    pub fn is_loopback(&self) -> bool {
        let (scheme, host) = self.address.trim().split_once("://").unwrap_or_default();
        scheme == "unix" || ["127.", "[::1]", "localhost:"].iter().any(|start| host.starts_with(start))
    }

    /// The namespace to write to. It is "default" if the setting is absent or `*`, which means all namespaces.
    pub fn own_namespace(&self) -> &str {
        self.namespace.as_deref().filter(|name| *name != "*").unwrap_or("default")
    }
}
