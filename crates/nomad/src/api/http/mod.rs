//! Sends HTTP requests to the configured address only. It uses no proxy and follows no redirect.

#[cfg(unix)]
mod socket;
mod tls;

use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};

use anyhow::{Result, anyhow, ensure};
use truehz_core::sys::files;
use truehz_core::text::printable;
use ureq::http::{Request, Uri};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use super::{ApiError, CONCURRENCY, Call, Reply, Settings};

/// A resolver that always gives the configured address, so that the URL's host can be the name on the certificate.
#[derive(Debug)]
struct OneAddress(Uri);

impl Resolver for OneAddress {
    fn resolve(
        &self,
        _: &Uri,
        config: &ureq::config::Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        // With a time limit, ureq would start a thread of its own, and panic if it could not.
        let unlimited = NextTimeout { after: ureq::unversioned::transport::time::Duration::NotHappening, ..timeout };
        DefaultResolver::default().resolve(&self.0, config, unlimited)
    }
}

pub(super) struct Http {
    agent: ureq::Agent,
    /// The base URL of requests, and the address shown in messages. They differ when a TLS server name is set.
    base: String,
    address: String,
}

/// Parses the address. Like Nomad, it keeps only the scheme, the host and the port.
fn origin(address: &str) -> Result<Uri> {
    ensure!(!address.contains('@'), "NOMAD_ADDR holds a user or password. Put those in NOMAD_HTTP_AUTH");
    let wrong = || anyhow!("NOMAD_ADDR must be like http://host:4646, https://host:4646 or unix:///path");
    let uri: Uri = address.parse().map_err(|_| wrong())?;
    match (uri.scheme_str(), uri.authority()) {
        (Some(scheme @ ("http" | "https")), Some(authority)) if !authority.host().is_empty() => {
            format!("{scheme}://{authority}").parse().map_err(|_| wrong())
        }
        _ => Err(wrong()),
    }
}

impl Http {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let address = settings.address.trim().trim_end_matches('/').to_owned();
        let socket = if cfg!(unix) { address.strip_prefix("unix://") } else { None };
        // Over a socket this is only a name for the Host header.
        let uri = origin(if socket.is_some() { "http://127.0.0.1" } else { &address })?;
        let is_secure = uri.scheme_str() == Some("https");
        let base = match &settings.tls_server_name {
            Some(name) if is_secure => format!("https://{name}:{}", uri.port_u16().unwrap_or(443)),
            _ => uri.to_string().trim_end_matches('/').to_owned(),
        };
        let config = ureq::Agent::config_builder()
            .tls_config(tls::config(settings, is_secure)?)
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .max_idle_connections(CONCURRENCY)
            .max_idle_connections_per_host(CONCURRENCY)
            .user_agent(concat!("truehz/", env!("CARGO_PKG_VERSION")))
            .build();
        // The rest of a URL is not used, and may hold a secret.
        let shown = if socket.is_some() { address.clone() } else { uri.to_string().trim_end_matches('/').to_owned() };
        let agent = match socket {
            #[cfg(unix)]
            Some(path) => ureq::Agent::with_parts(config, socket::Socket(path.into()), OneAddress(uri)),
            _ => ureq::Agent::with_parts(config, DefaultConnector::default(), OneAddress(uri)),
        };
        Ok(Self { agent, base, address: shown })
    }

    pub(super) fn address(&self) -> String {
        self.address.clone()
    }

    fn explain(&self, error: ureq::Error) -> ApiError {
        let address = self.address.clone();
        let tls = match &error {
            ureq::Error::Rustls(tls) => Some(tls),
            ureq::Error::Io(io) => io.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()),
            _ => None,
        };
        if let Some(tls) = tls {
            return ApiError::Tls { address, cause: tls::explain(tls) };
        }
        let cause = match error {
            ureq::Error::Timeout(_) => return ApiError::Timeout { address },
            ureq::Error::Io(io)
                if matches!(io.kind(), ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof) =>
            {
                return ApiError::Closed { address };
            }
            ureq::Error::Io(io) => format!("{}. Check NOMAD_ADDR", printable(&files::cause(&io))),
            other => format!("{}. Check NOMAD_ADDR", printable(&other.to_string())),
        };
        ApiError::Unreachable { address, cause }
    }

    fn run(&self, request: Request<impl ureq::AsSendBody>, call: &Call) -> Result<Reply, ureq::Error> {
        let mut response =
            self.agent.run(self.agent.configure_request(request).timeout_global(Some(call.timeout)).build())?;
        let token = response.headers().get("X-Nomad-NextToken").and_then(|token| token.to_str().ok());
        let next_token = token.filter(|token| !token.is_empty()).map(str::to_owned);
        let status = response.status().as_u16();
        // Nomad marks even the empty body of a 204 as gzip, which it is not. The limit applies to the decompressed body.
        let body = if status == 204 {
            Vec::new()
        } else {
            files::read_limited(response.body_mut().as_reader(), call.body_limit)?
        };
        Ok(Reply { status, body, next_token })
    }

    fn try_exchange(&self, call: &Call) -> Result<Reply, ureq::Error> {
        let mut request = Request::builder().method(call.method).uri(format!("{}{}", self.base, call.target));
        for (name, value) in &call.headers {
            request = request.header(*name, value);
        }
        if call.body.is_empty() {
            self.run(request.body(())?, call)
        } else {
            self.run(request.body(&call.body[..])?, call)
        }
    }

    pub(super) fn exchange(&self, call: &Call) -> Result<Reply, ApiError> {
        self.try_exchange(call).map_err(|error| self.explain(error))
    }
}
