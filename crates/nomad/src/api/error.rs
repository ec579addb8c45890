//! What can go wrong between truehz and Nomad.

use std::path::PathBuf;

use truehz_core::advice::{Advice, Advise};

#[derive(Clone, Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("NOMAD_ADDR holds a user or password. Put those in NOMAD_HTTP_AUTH")]
    UserInAddress,
    #[error("NOMAD_ADDR must be like http://host:4646, https://host:4646 or unix:///path")]
    Address,
    /// It does not show the path, which may be the token itself, given by mistake.
    #[error("cannot read the token file: {0}. Check --token-file or TRUEHZ_TOKEN_FILE")]
    TokenFile(String),
    #[error("the token holds characters that no token has")]
    Token,
    #[error("cannot read {what} {}: {cause}", .path.display())]
    Unreadable { what: &'static str, path: PathBuf, cause: String },
    #[error("{what} {} holds no {wanted}", .path.display())]
    Lacks { what: &'static str, path: PathBuf, wanted: &'static str },
    #[error("NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY must be set together")]
    CertificateOrKeyAlone,
    #[error("NOMAD_CLIENT_KEY does not go with NOMAD_CLIENT_CERT: {0}")]
    KeyMismatch(String),
    #[cfg(not(feature = "api"))]
    #[error("this truehz was built without the nomad-api feature")]
    NotBuilt,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error("cannot reach Nomad at {address}: {cause}")]
    Unreachable { address: String, cause: String },
    #[error("cannot reach Nomad at {address}: it did not answer in time. Check NOMAD_ADDR")]
    Timeout { address: String },
    #[error("no secure connection to Nomad at {address}: {cause}")]
    Tls { address: String, cause: String },
    #[error("Nomad refused {path} (403): {hint}")]
    Forbidden { path: String, hint: &'static str },
    #[error("Nomad answered {path} with {status}: {body}")]
    Status { path: String, status: u16, body: String },
    #[error("the answer to {path} is not what Nomad gives: {cause}")]
    Malformed { path: String, cause: String },
    #[error("the request was given up")]
    Cancelled,
}

impl Advise for ApiError {
    fn advice(&self) -> Advice {
        match self {
            Self::Timeout { .. } => Advice::to_try("Or raise --timeout"),
            Self::Cancelled => Advice::Interrupted,
            Self::Settings(_)
            | Self::Unreachable { .. }
            | Self::Tls { .. }
            | Self::Forbidden { .. }
            | Self::Status { .. }
            | Self::Malformed { .. } => Advice::InMessage,
        }
    }
}

impl ApiError {
    /// Whether the error is temporary and worth a retry: a rate limit, or a leader election.
    pub(super) fn is_retryable(&self) -> bool {
        match self {
            Self::Status { status: 429, .. } => true,
            _ => self.is_election(),
        }
    }

    /// Whether the servers have no leader, or a new one that is not ready yet.
    pub(super) fn is_election(&self) -> bool {
        const SIGNS: [&str; 3] = ["leader", "not ready to serve consistent reads", "keyring has not been initialized"];
        let Self::Status { status: 500.., body, .. } = self else { return false };
        SIGNS.iter().any(|sign| body.to_ascii_lowercase().contains(sign))
    }

    /// Whether any other request would fail as well.
    pub(super) fn affects_all_requests(&self) -> bool {
        self.is_retryable() || matches!(self, Self::Unreachable { .. } | Self::Timeout { .. })
    }
}
