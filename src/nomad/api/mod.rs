//! A client for Nomad's HTTP API. It talks to the one address given: no proxy, and no redirect.

mod settings;
pub(crate) mod types;

use std::collections::BTreeSet;
use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::de::DeserializeOwned;
use ureq::http::{Method, Request};

pub(crate) use settings::Settings;

use crate::model::text;
use crate::sys::files::{self, MIB};

/// Nomad allows 100 connections from one address by default.
const CONCURRENCY: usize = 16;
const PAGE_SIZE: &str = "250";
const MAX_PAGES: usize = 20_000;
const BODY_LIMIT: u64 = 64 * MIB;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum ApiError {
    #[error("{0}")]
    Settings(String),
    #[error("cannot reach Nomad at {address}: {cause}")]
    Unreachable { address: String, cause: String },
    #[error("no secure connection to Nomad at {address}: {cause}")]
    Tls { address: String, cause: String },
    #[error("Nomad refused {path} (403): {hint}")]
    Forbidden { path: String, hint: &'static str },
    #[error("Nomad answered {path} with {status}: {body}")]
    Status { path: String, status: u16, body: String },
    #[error("the answer to {path} is not what Nomad gives: {cause}")]
    Malformed { path: String, cause: String },
}

pub(crate) type Query<'a> = &'a [(&'a str, &'a str)];

pub(crate) struct Client {
    agent: ureq::Agent,
    /// What requests are sent to, and what messages call it. They differ when a TLS server name is set.
    base: String,
    address: String,
    headers: Vec<(&'static str, String)>,
    secrets: Vec<String>,
    pub region: Option<String>,
}

/// One segment of a path, or one value of a query.
pub(crate) fn encoded(part: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'*');
    percent_encoding::utf8_percent_encode(part, RESERVED).to_string()
}

impl Client {
    /// Short, printable, and free of the token even if the server repeats it.
    fn quoted(&self, outside: &str) -> String {
        let hidden = self.secrets.iter().fold(outside.to_owned(), |text, secret| text.replace(secret, "[hidden]"));
        text::printable(&hidden).chars().take(300).collect()
    }

    fn transport_error(&self, error: ureq::Error) -> ApiError {
        let address = self.address.clone();
        let tls = match &error {
            ureq::Error::Rustls(tls) => Some(tls),
            ureq::Error::Io(io) => io.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()),
            _ => None,
        };
        if let Some(tls) = tls {
            return ApiError::Tls { address, cause: settings::explain_tls(tls) };
        }
        let cause = match error {
            ureq::Error::Timeout(_) => "it did not answer in time. Check NOMAD_ADDR, or raise --timeout".into(),
            ureq::Error::BodyExceedsLimit(limit) => format!("its answer is {}", files::too_large(limit)),
            // A server that wants a client certificate may hang up before its alert is read.
            ureq::Error::Io(io)
                if self.base.starts_with("https")
                    && matches!(io.kind(), ConnectionReset | BrokenPipe | UnexpectedEof) =>
            {
                "it closed the connection. Check NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY".into()
            }
            ureq::Error::Io(io) => format!("{}. Check NOMAD_ADDR", self.quoted(&files::cause(&io))),
            other => format!("{}. Check NOMAD_ADDR", self.quoted(&other.to_string())),
        };
        ApiError::Unreachable { address, cause }
    }

    /// The body, and the token of the next page if there is one.
    fn send(
        &self,
        method: Method,
        path: &str,
        query: Query,
        body: &[u8],
    ) -> Result<(Vec<u8>, Option<String>), ApiError> {
        let region = self.region.as_deref().map(|region| ("region", region));
        let query: Vec<String> =
            query.iter().copied().chain(region).map(|(key, value)| format!("{key}={}", encoded(value))).collect();
        let url = format!("{}{path}{}{}", self.base, if query.is_empty() { "" } else { "?" }, query.join("&"));
        let request = self
            .headers
            .iter()
            .fold(Request::builder().method(method).uri(url), |request, (name, value)| request.header(*name, value));
        let response = match body {
            [] => request.body(()).map_err(ureq::Error::from).and_then(|request| self.agent.run(request)),
            _ => request.body(body).map_err(ureq::Error::from).and_then(|request| self.agent.run(request)),
        };
        let mut response = response.map_err(|error| self.transport_error(error))?;
        let next = response
            .headers()
            .get("X-Nomad-NextToken")
            .and_then(|token| token.to_str().ok())
            .filter(|token| !token.is_empty())
            .map(str::to_owned);
        // The limit is on what the body unpacks to.
        let body = files::read_limited(response.body_mut().as_reader(), BODY_LIMIT)
            .map_err(|error| self.transport_error(error.into()))?;

        let path = path.to_owned();
        match response.status().as_u16() {
            200 => Ok((body, next)),
            403 if self.headers.is_empty() => {
                Err(ApiError::Forbidden { path, hint: "it needs a token. Set NOMAD_TOKEN" })
            }
            403 => {
                Err(ApiError::Forbidden { path, hint: "NOMAD_TOKEN is unknown, expired, or lacks the right to this" })
            }
            status @ 300..400 => Err(ApiError::Status {
                path,
                status,
                body: "a redirect, which is not followed. Set NOMAD_ADDR to the final address".into(),
            }),
            status => Err(ApiError::Status { path, status, body: self.quoted(&text::decode(&body)) }),
        }
    }

    fn parsed<T: DeserializeOwned>(&self, path: &str, body: &[u8]) -> Result<T, ApiError> {
        serde_json::from_slice(body)
            .map_err(|error| ApiError::Malformed { path: path.into(), cause: self.quoted(&error.to_string()) })
    }

    pub(crate) fn get_bytes(&self, path: &str, query: Query) -> Result<Vec<u8>, ApiError> {
        Ok(self.send(Method::GET, path, query, &[])?.0)
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, path: &str, query: Query) -> Result<T, ApiError> {
        self.parsed(path, &self.get_bytes(path, query)?)
    }

    pub(crate) fn put(&self, path: &str, query: Query, body: &serde_json::Value) -> Result<(), ApiError> {
        self.send(Method::PUT, path, query, body.to_string().as_bytes()).map(drop)
    }

    pub(crate) fn delete(&self, path: &str, query: Query) -> Result<(), ApiError> {
        self.send(Method::DELETE, path, query, &[]).map(drop)
    }

    /// Hands over every row of a list, page by page. Some versions repeat rows across pages, so each id comes once.
    pub(crate) fn each<T: DeserializeOwned + types::Row>(
        &self,
        path: &str,
        query: Query,
        mut take: impl FnMut(T),
    ) -> Result<(), ApiError> {
        let (mut ids, mut tokens, mut token) = (BTreeSet::new(), BTreeSet::new(), None::<String>);
        loop {
            let paging =
                [("per_page", PAGE_SIZE)].into_iter().chain(token.as_deref().map(|token| ("next_token", token)));
            let (body, next) =
                self.send(Method::GET, path, &query.iter().copied().chain(paging).collect::<Vec<_>>(), &[])?;
            let rows: Option<Vec<T>> = self.parsed(path, &body)?;
            rows.into_iter().flatten().filter(|row| ids.insert(row.id().to_owned())).for_each(&mut take);
            match next {
                None => return Ok(()),
                Some(next) if tokens.len() < MAX_PAGES && tokens.insert(next.clone()) => token = Some(next),
                Some(_) => return Err(ApiError::Malformed { path: path.into(), cause: "its pages never end".into() }),
            }
        }
    }

    /// Runs a request for each item, a few at a time. Once the server has stopped answering, the rest fail unasked.
    pub(crate) fn for_all<T: Sync, R: Send>(
        &self,
        items: &[T],
        request: impl Fn(&T) -> Result<R, ApiError> + Sync,
    ) -> Vec<Result<R, ApiError>> {
        let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::with_capacity(items.len())));
        let failures_in_a_row = AtomicUsize::new(0);
        let work = || {
            for (index, item) in std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                .map_while(|index| Some((index, items.get(index)?)))
            {
                let result = match failures_in_a_row.load(Relaxed) {
                    failures if failures >= 2 * CONCURRENCY => Err(ApiError::Unreachable {
                        address: self.address.clone(),
                        cause: "it has stopped answering".into(),
                    }),
                    _ => request(item),
                };
                if matches!(result, Err(ApiError::Unreachable { .. })) {
                    failures_in_a_row.fetch_add(1, Relaxed);
                } else {
                    failures_in_a_row.store(0, Relaxed);
                }
                results.lock().expect("pushing does not panic").push((index, result));
            }
        };
        std::thread::scope(|scope| {
            // This thread works too, so a helper that cannot start only costs time.
            for _ in 1..CONCURRENCY.min(items.len()) {
                std::thread::Builder::new().spawn_scoped(scope, work).ok();
            }
            work();
        });
        let mut results = results.into_inner().expect("pushing does not panic");
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
