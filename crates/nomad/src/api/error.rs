//! What can go wrong between truehz and Nomad.

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("cannot reach Nomad at {address}: {cause}")]
    Unreachable { address: String, cause: String },
    #[error("cannot reach Nomad at {address}: it did not answer in time. Check NOMAD_ADDR")]
    Timeout { address: String },
    #[error("Nomad at {address} closed the connection without an answer, as it does past its limit on connections")]
    Closed { address: String },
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

    /// Whether a write may have been stored in spite of the error.
    pub(super) fn may_hide_success(&self) -> bool {
        matches!(self, Self::Status { status: 500.., .. } | Self::Timeout { .. } | Self::Closed { .. })
    }

    /// Whether any other request would fail as well.
    pub(crate) fn affects_all_requests(&self) -> bool {
        self.is_retryable() || matches!(self, Self::Unreachable { .. } | Self::Timeout { .. } | Self::Closed { .. })
    }
}
