//! Makes a client from the settings that the `nomad` command takes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use ureq::http::Uri;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use super::{ApiError, CONCURRENCY, Client};
use crate::sys::files::{self, MIB};

/// Deliberately not `Debug`: it holds secrets.
pub(crate) struct Settings {
    pub address: String,
    pub region: Option<String>,
    pub token: Option<String>,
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

/// Connects to the configured address whatever the URL's host, which lets that be the name on the certificate.
#[derive(Debug)]
struct OneAddress(Uri);

impl Resolver for OneAddress {
    fn resolve(
        &self,
        _: &Uri,
        config: &ureq::config::Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        DefaultResolver::default().resolve(&self.0, config, timeout)
    }
}

fn pem(variable: &str, path: &Path) -> Result<Vec<u8>, String> {
    let bytes = files::read_named(path, MIB)
        .map_err(|error| format!("cannot read {variable} {}: {}", path.display(), files::cause(&error)))?;
    Ok(crate::model::text::decode(&bytes).into_owned().into_bytes())
}

fn certificates(variable: &str, path: &Path) -> Result<Vec<Certificate<'static>>, String> {
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    let found: Vec<_> = ureq::tls::parse_pem(&pem(variable, path)?)
        .map_while(|item| item.is_ok().then_some(item))
        .filter_map(certificate)
        .collect();
    if found.is_empty() { Err(format!("{variable} {} holds no PEM certificate", path.display())) } else { Ok(found) }
}

pub(super) fn explain_tls(error: &rustls::Error) -> String {
    use rustls::{CertificateError as Fault, Error};
    match error {
        Error::InvalidCertificate(Fault::UnknownIssuer | Fault::BadSignature) => {
            "its certificate is from an authority that is not trusted. Set NOMAD_CACERT".into()
        }
        Error::InvalidCertificate(Fault::NotValidForName | Fault::NotValidForNameContext { .. }) => {
            "its certificate is for another name. Set NOMAD_TLS_SERVER_NAME".into()
        }
        Error::InvalidCertificate(fault) => {
            format!("its certificate is not valid ({})", crate::model::text::printable(&fault.to_string()))
        }
        Error::AlertReceived(alert) => {
            format!("it refused the connection ({alert:?}). Check NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY")
        }
        Error::InvalidMessage(_) => "it does not speak TLS. Try http:// in NOMAD_ADDR".into(),
        other => other.to_string(),
    }
}

impl Settings {
    fn authorities(&self) -> Result<RootCerts, String> {
        let found = match (&self.ca_cert, &self.ca_path) {
            (Some(file), _) => certificates("NOMAD_CACERT", file)?,
            (None, Some(folder)) => {
                let entries = std::fs::read_dir(folder).map_err(|error| {
                    format!("cannot read NOMAD_CAPATH {}: {}", folder.display(), files::cause(&error))
                })?;
                let paths = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file());
                paths.flat_map(|path| certificates("NOMAD_CAPATH", &path).unwrap_or_default()).collect()
            }
            (None, None) => return Ok(RootCerts::WebPki),
        };
        if found.is_empty() {
            Err("NOMAD_CAPATH holds no PEM certificate".into())
        } else {
            Ok(RootCerts::new_with_certs(&found))
        }
    }

    fn identity(&self, provider: &rustls::crypto::CryptoProvider) -> Result<Option<ClientCert>, String> {
        let (certificate, key) = match (&self.client_cert, &self.client_key) {
            (Some(certificate), Some(key)) => (certificate, key),
            (None, None) => return Ok(None),
            _ => return Err("NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY must be set together".into()),
        };
        let chain = certificates("NOMAD_CLIENT_CERT", certificate)?;
        let key = PrivateKey::from_pem(&pem("NOMAD_CLIENT_KEY", key)?)
            .map_err(|_| format!("NOMAD_CLIENT_KEY {} holds no unencrypted PEM key", key.display()))?;
        // ureq panics on a pair that rustls rejects.
        let der_chain = chain.iter().map(|certificate| CertificateDer::from(certificate.der().to_vec())).collect();
        let der_key = PrivateKeyDer::try_from(key.der().to_vec())
            .map_err(|error| format!("NOMAD_CLIENT_KEY is not usable: {error}"))?;
        rustls::sign::CertifiedKey::from_der(der_chain, der_key, provider)
            .map_err(|error| format!("NOMAD_CLIENT_KEY does not go with NOMAD_CLIENT_CERT: {error}"))?;
        Ok(Some(ClientCert::new_with_certs(&chain, key)))
    }

    fn build(&self) -> Result<Client, String> {
        let address = self.address.trim().trim_end_matches('/');
        if address.contains('@') {
            return Err("NOMAD_ADDR holds a user or password. Put those in NOMAD_HTTP_AUTH".into());
        }
        let is_usable = |uri: &Uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri.host().is_some_and(|host| !host.is_empty())
                && uri.query().is_none()
        };
        let uri =
            address.parse().ok().filter(is_usable).ok_or_else(|| {
                format!("NOMAD_ADDR must be like http://host:4646 or https://host:4646, not {address}")
            })?;
        let base = match self.tls_server_name.as_ref().filter(|_| uri.scheme_str() == Some("https")) {
            Some(name) => {
                format!("https://{name}:{}{}", uri.port_u16().unwrap_or(443), uri.path().trim_end_matches('/'))
            }
            None => address.to_owned(),
        };

        let token = self.token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        if token.is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err("NOMAD_TOKEN holds characters that no token has".into());
        }
        let basic = self.http_auth.as_ref().map(|auth| {
            base64::prelude::BASE64_STANDARD.encode(if auth.contains(':') { auth.clone() } else { format!("{auth}:") })
        });
        let headers = [
            ("X-Nomad-Token", token.map(str::to_owned)),
            ("Authorization", basic.as_ref().map(|basic| format!("Basic {basic}"))),
        ];

        #[allow(deprecated, reason = "it lacks only post-quantum key exchange, and builds small for every target")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(self.authorities()?)
            .client_cert(self.identity(&provider)?)
            .disable_verification(self.skip_verify);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.unversioned_rustls_crypto_provider(provider).build())
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(self.timeout))
            .max_idle_connections(CONCURRENCY)
            .max_idle_connections_per_host(CONCURRENCY)
            .user_agent(concat!("truehz/", env!("CARGO_PKG_VERSION")));
        Ok(Client {
            agent: ureq::Agent::with_parts(config.build(), DefaultConnector::default(), OneAddress(uri)),
            base,
            address: address.to_owned(),
            headers: headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            secrets: token.map(str::to_owned).into_iter().chain(basic).collect(),
            region: self.region.clone(),
        })
    }

    pub(crate) fn client(&self) -> Result<Client, ApiError> {
        self.build().map_err(ApiError::Settings)
    }
}
