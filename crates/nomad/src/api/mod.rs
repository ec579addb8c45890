//! A client for Nomad's HTTP API.

mod connection;
mod error;
#[cfg_attr(not(feature = "api"), path = "no_http.rs")]
mod http;
mod many;
mod settings;
pub mod types;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

pub use connection::Connection;
pub use error::ApiError;
use serde::de::DeserializeOwned;
pub use settings::Settings;
use truehz_core::sys::files;
use truehz_core::sys::files::MIB;
use truehz_core::text;

/// The most requests in flight at once. Nomad allows 100 connections from one address by default.
const CONCURRENCY: usize = 16;
const BODY_LIMIT: u64 = 64 * MIB;
/// The delay before each retry after a rate limit or during a leader election. Each gets up to 50% random jitter.
/// Together they take 13 s or more, since an election can take 9 s.
const PAUSES_MS: [u64; 9] = [200, 400, 800, 1600, 2000, 2000, 2000, 2000, 2000];
const CANCEL_POLL: Duration = Duration::from_millis(20);

pub type Query<'a> = &'a [(&'a str, &'a str)];

struct Call {
    method: &'static str,
    /// The path and the query.
    target: String,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
    timeout: Duration,
    body_limit: u64,
}

struct Reply {
    status: u16,
    body: Vec<u8>,
    next_token: Option<String>,
}

/// What became of a check-and-set write.
pub(crate) enum Written {
    Stored,
    /// Another writer came first.
    Conflict,
    /// An answer was lost, for this cause, so only a read can tell.
    Unknown(ApiError),
}

#[derive(Clone)]
pub struct Client {
    http: Arc<http::Http>,
    headers: Vec<(&'static str, String)>,
    secrets: Vec<String>,
    /// What to say when Nomad refuses a request.
    refusal_hint: &'static str,
    timeout: Duration,
    body_limit: u64,
    deadline: Option<Instant>,
    cancel: Arc<AtomicBool>,
    pub region: Option<String>,
}

/// Percent-encodes one path segment or one query value.
pub(crate) fn encoded(part: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'*');
    percent_encoding::utf8_percent_encode(part, RESERVED).to_string()
}

impl Client {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let mut headers = Vec::new();
        let mut secrets = Vec::new();
        let token = settings.token()?;
        let refusal_hint = match (&token, &settings.token_file) {
            (Some(_), Some(_)) => "the token in the token file is unknown, expired, or lacks the right to this",
            (Some(_), None) => "NOMAD_TOKEN is unknown, expired, or lacks the right to this",
            (None, Some(_)) => "it needs a token, and the token file is empty",
            (None, None) => "it needs a token. Set NOMAD_TOKEN, or TRUEHZ_TOKEN_FILE",
        };
        if let Some(token) = token {
            headers.push(("X-Nomad-Token", token.clone()));
            secrets.push(token);
        }
        if let Some(credentials) = settings.basic_credentials() {
            headers.push(("Authorization", format!("Basic {credentials}")));
            secrets.push(credentials);
        }
        Ok(Self {
            http: Arc::new(http::Http::new(settings)?),
            headers,
            secrets,
            refusal_hint,
            timeout: settings.timeout,
            body_limit: BODY_LIMIT,
            deadline: None,
            cancel: Arc::default(),
            region: settings.region.clone(),
        })
    }

    /// A client all of whose requests, and their retries, end within this time from now.
    pub fn within(&self, time: Duration) -> Self {
        Self { deadline: Some(Instant::now() + time), ..self.clone() }
    }

    /// A client that gives up its requests, even those under way, once the flag is set.
    pub fn cancelled_by(&self, flag: Arc<AtomicBool>) -> Self {
        Self { cancel: flag, ..self.clone() }
    }

    fn time_left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()))
    }

    fn check_cancelled(&self) -> Result<(), ApiError> {
        if self.cancel.load(SeqCst) { Err(ApiError::Cancelled) } else { Ok(()) }
    }

    pub fn pause(&self, time: Duration) -> Result<(), ApiError> {
        let began = Instant::now();
        while began.elapsed() < time {
            self.check_cancelled()?;
            std::thread::sleep(CANCEL_POLL);
        }
        Ok(())
    }

    /// Makes a server's text safe to show: short, printable, and without the token even if the server echoes it.
    pub(crate) fn redacted(&self, outside: &str) -> String {
        let hidden = self.secrets.iter().fold(outside.to_owned(), |text, secret| text.replace(secret, "[hidden]"));
        text::printable(&hidden).chars().take(300).collect()
    }

    /// Runs one request on a thread of its own, so that it can be cancelled, and so that the time limit holds even for
    /// a name lookup or a Unix socket that blocks. Such a thread is left behind.
    fn exchange(&self, call: Call) -> Result<Reply, ApiError> {
        self.check_cancelled()?;
        let timed_out = || ApiError::Timeout { address: self.http.address() };
        if call.timeout.is_zero() {
            return Err(timed_out());
        }
        let give_up_at = Instant::now() + call.timeout + CANCEL_POLL;
        let http = Arc::clone(&self.http);
        let (sender, receiver) = mpsc::channel();
        if let Err(error) = std::thread::Builder::new().spawn(move || sender.send(http.exchange(&call))) {
            let cause = format!("cannot start a thread: {}. Raise the limit on processes", files::cause(&error));
            return Err(ApiError::Unreachable { address: self.http.address(), cause });
        }
        loop {
            match receiver.recv_timeout(CANCEL_POLL) {
                Ok(reply) => return reply,
                Err(RecvTimeoutError::Timeout) if Instant::now() >= give_up_at => return Err(timed_out()),
                Err(RecvTimeoutError::Timeout) => self.check_cancelled()?,
                Err(RecvTimeoutError::Disconnected) => return Err(ApiError::Cancelled),
            }
        }
    }

    fn accepted(&self, path: &str, reply: Reply) -> Result<Reply, ApiError> {
        let path = path.to_owned();
        match reply.status {
            200 | 204 => Ok(reply),
            403 => Err(ApiError::Forbidden { path, hint: self.refusal_hint }),
            status @ 300..400 => Err(ApiError::Status {
                path,
                status,
                body: "a redirect, which is not followed. Set NOMAD_ADDR to the final address".into(),
            }),
            status => Err(ApiError::Status { path, status, body: self.redacted(&text::decode(&reply.body)) }),
        }
    }

    fn send(&self, method: &'static str, path: &str, query: Query, body: &[u8]) -> Result<Reply, ApiError> {
        self.send_noting(method, path, query, body, &mut |_| {})
    }

    /// Sends a request, and again while its error is temporary. `on_error` sees the error of each try.
    fn send_noting(
        &self,
        method: &'static str,
        path: &str,
        query: Query,
        body: &[u8],
        on_error: &mut dyn FnMut(&ApiError),
    ) -> Result<Reply, ApiError> {
        let region = self.region.as_deref().map(|region| ("region", region));
        let query: Vec<String> =
            query.iter().copied().chain(region).map(|(key, value)| format!("{key}={}", encoded(value))).collect();
        let target = if query.is_empty() { path.to_owned() } else { format!("{path}?{}", query.join("&")) };
        let mut pauses = PAUSES_MS.into_iter().map(|pause| Duration::from_millis(pause + fastrand::u64(..pause / 2)));
        loop {
            let call = Call {
                method,
                target: target.clone(),
                headers: self.headers.clone(),
                body: body.to_vec(),
                timeout: self.timeout.min(self.time_left()),
                body_limit: self.body_limit,
            };
            let reply = self.exchange(call).inspect(|reply| log::debug!("Nomad: {method} {path}: {}", reply.status));
            let error = match reply.and_then(|reply| self.accepted(path, reply)) {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            on_error(&error);
            // Nomad sends a 429 only at a limited rate, and closes the other connections. Only a read is safe to repeat.
            let is_closed_read = method == "GET" && matches!(error, ApiError::Closed { .. });
            match pauses.next() {
                Some(pause) if (error.is_retryable() || is_closed_read) && pause < self.time_left() => {
                    self.pause(pause)?
                }
                _ => return Err(error),
            }
        }
    }

    pub(crate) fn malformed(&self, path: &str, error: &serde_json::Error) -> ApiError {
        ApiError::Malformed { path: path.into(), cause: self.redacted(&error.to_string()) }
    }

    fn parsed<T: DeserializeOwned>(&self, path: &str, body: &[u8]) -> Result<T, ApiError> {
        serde_json::from_slice(body).map_err(|error| self.malformed(path, &error))
    }

    pub(crate) fn get_bytes(&self, path: &str, query: Query) -> Result<Vec<u8>, ApiError> {
        Ok(self.send("GET", path, query, &[])?.body)
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str, query: Query) -> Result<T, ApiError> {
        self.parsed(path, &self.get_bytes(path, query)?)
    }

    /// `false` if Nomad says that it has no such namespace. A token may lack the right to ask.
    pub(crate) fn may_have_namespace(&self, name: &str) -> Result<bool, ApiError> {
        match self.get_bytes(&format!("/v1/namespace/{}", encoded(name)), &[]) {
            Err(ApiError::Status { status: 404, .. }) => Ok(false),
            // Any other fault will be the next request's too.
            Ok(_) | Err(ApiError::Status { .. } | ApiError::Forbidden { .. }) => Ok(true),
            Err(error) => Err(error),
        }
    }

    pub fn put(&self, path: &str, query: Query, body: &serde_json::Value) -> Result<(), ApiError> {
        self.send("PUT", path, query, body.to_string().as_bytes()).map(drop)
    }

    /// Sends a write whose query has a check-and-set index. Without a body it is a deletion.
    pub(crate) fn check_and_set(
        &self,
        path: &str,
        query: Query,
        body: Option<&serde_json::Value>,
    ) -> Result<Written, ApiError> {
        let method = if body.is_some() { "PUT" } else { "DELETE" };
        let body = body.map(ToString::to_string).unwrap_or_default();
        let mut lost_answer = None;
        let reply = self.send_noting(method, path, query, body.as_bytes(), &mut |error| {
            if error.may_hide_success() {
                lost_answer = Some(error.clone());
            }
        });
        match (reply, lost_answer) {
            (Ok(_), _) => Ok(Written::Stored),
            (Err(_), Some(cause)) => Ok(Written::Unknown(cause)),
            (Err(ApiError::Status { status: 409, .. }), None) => Ok(Written::Conflict),
            (Err(error), None) => Err(error),
        }
    }

    pub(crate) fn delete(&self, path: &str, query: Query) -> Result<(), ApiError> {
        self.send("DELETE", path, query, &[]).map(drop)
    }
}
