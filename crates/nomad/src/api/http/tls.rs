//! TLS configuration: the trusted certificate authorities and the client certificate.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use truehz_core::sys::files;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig};

use crate::api::Settings;
use crate::api::settings::read;

fn certificates(what: &'static str, path: &Path) -> Result<Vec<Certificate<'static>>> {
    let mut found = Vec::new();
    for item in ureq::tls::parse_pem(read(what, path)?.as_bytes()).map_while(Result::ok) {
        if let PemItem::Certificate(certificate) = item {
            found.push(certificate);
        }
    }
    ensure!(!found.is_empty(), "{what} {} holds no PEM certificate", path.display());
    Ok(found)
}

fn certificates_in(folder: &Path) -> Result<Vec<Certificate<'static>>> {
    let what = "NOMAD_CAPATH";
    let entries = std::fs::read_dir(folder).map_err(|error| anyhow!("cannot read {what}: {}", files::cause(&error)))?;
    let paths = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file());
    let found: Vec<_> = paths.flat_map(|path| certificates(what, &path).unwrap_or_default()).collect();
    ensure!(!found.is_empty(), "{what} {} holds no PEM certificate", folder.display());
    Ok(found)
}

#[cfg(not(target_os = "macos"))]
fn system_authorities() -> Vec<Certificate<'static>> {
    rustls_native_certs::load_native_certs().certs.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}

/// The CA bundle that macOS ships. The keychain is not used, because linking to it needs Apple's SDK.
#[cfg(target_os = "macos")]
fn system_authorities() -> Vec<Certificate<'static>> {
    certificates("the system's bundle", Path::new("/etc/ssl/cert.pem")).unwrap_or_default()
}

fn authorities(settings: &Settings, is_secure: bool) -> Result<RootCerts> {
    let found = match (&settings.ca_cert, &settings.ca_path) {
        (Some(file), _) => certificates("NOMAD_CACERT", file)?,
        (None, Some(folder)) => certificates_in(folder)?,
        (None, None) if is_secure => system_authorities(),
        (None, None) => Vec::new(),
    };
    // A minimal container image has no CA store, so fall back on the built-in roots.
    Ok(if found.is_empty() { RootCerts::WebPki } else { RootCerts::new_with_certs(&found) })
}

fn identity(settings: &Settings, provider: &CryptoProvider) -> Result<Option<ClientCert>> {
    let (certificate, path) = match (&settings.client_cert, &settings.client_key) {
        (Some(certificate), Some(key)) => (certificate, key),
        (None, None) => return Ok(None),
        _ => bail!("NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY must be set together"),
    };
    let what = "NOMAD_CLIENT_KEY";
    let no_key = || anyhow!("{what} {} holds no unencrypted PEM key", path.display());
    let chain = certificates("NOMAD_CLIENT_CERT", certificate)?;
    let key = PrivateKey::from_pem(read(what, path)?.as_bytes()).map_err(|_| no_key())?;
    // Check the certificate and key here, because ureq panics on a pair that rustls rejects.
    let der_chain = chain.iter().map(|certificate| CertificateDer::from(certificate.der().to_vec())).collect();
    let der_key = PrivateKeyDer::try_from(key.der().to_vec()).map_err(|_| no_key())?;
    rustls::sign::CertifiedKey::from_der(der_chain, der_key, provider)
        .context("NOMAD_CLIENT_KEY does not go with NOMAD_CLIENT_CERT")?;
    Ok(Some(ClientCert::new_with_certs(&chain, key)))
}

pub(super) fn config(settings: &Settings, is_secure: bool) -> Result<TlsConfig> {
    #[allow(deprecated, reason = "it lacks only post-quantum key exchange, and builds small for every target")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    Ok(TlsConfig::builder()
        .root_certs(authorities(settings, is_secure)?)
        .client_cert(identity(settings, &provider)?)
        .disable_verification(settings.skip_verify)
        .unversioned_rustls_crypto_provider(provider)
        .build())
}

pub(super) fn explain(error: &rustls::Error) -> String {
    use rustls::{CertificateError as Fault, Error};
    match error {
        Error::InvalidCertificate(Fault::UnknownIssuer | Fault::BadSignature) => {
            "its certificate is from an authority that is not trusted. Set NOMAD_CACERT".into()
        }
        Error::InvalidCertificate(Fault::NotValidForName | Fault::NotValidForNameContext { .. }) => {
            "its certificate is for another name. Set NOMAD_TLS_SERVER_NAME".into()
        }
        Error::InvalidCertificate(fault) => {
            format!("its certificate is not valid ({})", truehz_core::text::printable(&fault.to_string()))
        }
        Error::AlertReceived(alert) => {
            format!("it refused the connection ({alert:?}). Check NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY")
        }
        Error::InvalidMessage(_) => "it does not speak TLS. Try http:// in NOMAD_ADDR".into(),
        other => other.to_string(),
    }
}
