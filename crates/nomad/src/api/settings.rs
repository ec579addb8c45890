//! The connection settings, which are the same as those of the `nomad` command.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use truehz_core::sys::files;
use truehz_core::sys::files::MIB;
use truehz_core::text;

use super::SettingsError;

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

pub(super) fn read(what: &'static str, path: &Path) -> Result<String, SettingsError> {
    match files::read_named(path, MIB) {
        Ok(bytes) => Ok(text::decode(&bytes).into_owned()),
        Err(error) => Err(SettingsError::Unreadable { what, path: path.into(), cause: files::cause(&error) }),
    }
}

impl Settings {
    pub(super) fn token(&self) -> Result<Option<String>, SettingsError> {
        let written = match &self.token_file {
            Some(path) => {
                let bytes =
                    files::read_named(path, MIB).map_err(|error| SettingsError::TokenFile(files::cause(&error)))?;
                text::decode(&bytes).into_owned()
            }
            None => self.token.clone().unwrap_or_default(),
        };
        let token = written.trim();
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(SettingsError::Token);
        }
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

    /// The namespace to write to. It is "default" if the setting is absent or `*`, which means all namespaces.
    pub fn own_namespace(&self) -> &str {
        self.namespace.as_deref().filter(|name| *name != "*").unwrap_or("default")
    }
}
