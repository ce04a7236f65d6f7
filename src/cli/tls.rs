//! How client commands trust a server, and show it a certificate.

use std::{error::Error, io, path::Path};

use anyhow::{Context, bail, ensure};
use rustls::{CertificateError, Error::InvalidCertificate};
use tonic::transport::{self, ClientTlsConfig, Endpoint};

use super::connection::CONNECT_TIMEOUT;
use crate::pem::{Identity, PemFile};

#[derive(clap::Args)]
pub struct TlsArgs {
    /// A PEM file of the CAs to trust for an https:// server [default: the system's]
    #[arg(
        long,
        global = true,
        help_heading = "Common options",
        value_name = "FILE",
        env = "WORKQUEUE_SERVER_CA",
        hide_env_values = true
    )]
    server_ca: Option<String>,

    /// A PEM file of your certificate, for a server that asks for one
    #[arg(
        long,
        global = true,
        help_heading = "Common options",
        value_name = "FILE",
        env = "WORKQUEUE_CLIENT_CERT",
        hide_env_values = true
    )]
    client_cert: Option<String>,

    /// The PEM file of that certificate's private key
    #[arg(
        long,
        global = true,
        help_heading = "Common options",
        value_name = "FILE",
        env = "WORKQUEUE_CLIENT_KEY",
        hide_env_values = true
    )]
    client_key: Option<String>,
}

impl TlsArgs {
    pub fn secure(&self, endpoint: Endpoint) -> anyhow::Result<Endpoint> {
        let read = |flag, path: &Option<String>| {
            let path = path.as_deref().map(str::trim).filter(|path| !path.is_empty());
            path.map(|path| PemFile::read(flag, Path::new(path))).transpose()
        };
        let ca = read("--server-ca", &self.server_ca)?;
        let cert = read("--client-cert", &self.client_cert)?;
        let key = read("--client-key", &self.client_key)?;
        if endpoint.uri().scheme_str() == Some("http") {
            // Going on would send a key in the clear, for someone who expects otherwise.
            ensure!(
                ca.is_none() && cert.is_none() && key.is_none(),
                "--server-ca, --client-cert and --client-key need a --server that starts with https://"
            );
            return Ok(endpoint);
        }

        let host = endpoint.uri().host().unwrap_or_default().trim_matches(['[', ']']);
        let config = ClientTlsConfig::new().domain_name(host).timeout(CONNECT_TIMEOUT);
        let config = match ca {
            Some(ca) => config.trust_anchors(ca.roots()?.roots),
            None => config.with_native_roots(),
        };
        let config = match (cert, key) {
            (Some(cert), Some(key)) => {
                let (chain, key) = Identity::new(&cert, &key)?.to_pem();
                config.identity(transport::Identity::from_pem(chain, key))
            }
            (None, None) => config,
            _ => bail!("give both --client-cert and --client-key, which may name the same file"),
        };
        endpoint.tls_config(config).context("cannot set up TLS; is --server-ca needed?")
    }
}

/// What to do, if TLS is why a connection failed.
pub fn advice(cause: &(dyn Error + 'static)) -> Option<&'static str> {
    Some(match cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()? {
        // The last two come of a trusted CA that only has the same name, such as "localhost".
        InvalidCertificate(
            CertificateError::UnknownIssuer
            | CertificateError::BadSignature
            | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
        ) => "Give the CA that signed the server's certificate with --server-ca.",
        InvalidCertificate(CertificateError::NotValidForNameContext { .. }) => {
            "In --server, use a name that is in the certificate's subjectAltName."
        }
        InvalidCertificate(why) if why.to_string().contains("CaUsedAsEndEntity") => {
            "The server's certificate is marked as a CA's. Issue it with basicConstraints=CA:FALSE."
        }
        InvalidCertificate(_) => "The server needs a new certificate.",
        rustls::Error::InvalidMessage(_) => "If the server has no --tls-cert, use http://.",
        _ => "If the server has --tls-client-ca, give --client-cert and --client-key from that CA.",
    })
}
