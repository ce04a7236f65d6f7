//! The server's certificate, which is replaced while it runs.

use std::{
    path::PathBuf,
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use anyhow::Context;
use rustls::{ServerConfig, crypto::ring, server::WebPkiClientVerifier};
use tokio::{task::spawn_blocking, time::sleep};
use tokio_rustls::TlsAcceptor;
use tracing::{info, warn};

use crate::pem::{Identity, PemFile};

/// Reading the files again and again works on any file system, and through any swap of links.
const BETWEEN_READS: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct TlsFiles {
    pub cert: PathBuf,
    pub key: PathBuf,
    /// With it, every client must show a certificate that one of these CAs has signed.
    pub client_ca: Option<PathBuf>,
}

#[derive(Clone, PartialEq)]
struct Contents {
    cert: PemFile,
    key: PemFile,
    client_ca: Option<PemFile>,
}

pub struct Tls {
    files: TlsFiles,
    first: Contents,
    config: RwLock<Arc<ServerConfig>>,
}

impl TlsFiles {
    fn read(&self) -> anyhow::Result<Contents> {
        let client_ca = self.client_ca.as_ref();
        Ok(Contents {
            cert: PemFile::read("--tls-cert", &self.cert)?,
            key: PemFile::read("--tls-key", &self.key)?,
            client_ca: client_ca.map(|path| PemFile::read("--tls-client-ca", path)).transpose()?,
        })
    }
}

impl Contents {
    fn config(&self) -> anyhow::Result<Arc<ServerConfig>> {
        let Identity { chain, key } = Identity::new(&self.cert, &self.key)?;
        #[allow(deprecated, reason = "ring is the one provider in the build")]
        let provider = Arc::new(ring::default_provider());
        let clients = match &self.client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(file) => {
                let roots = Arc::new(file.roots()?);
                WebPkiClientVerifier::builder_with_provider(roots, Arc::clone(&provider)).build()?
            }
        };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_single_cert(chain, key)
            .with_context(|| format!("{} cannot be used", self.cert))?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }
}

impl Tls {
    pub fn load(files: TlsFiles) -> anyhow::Result<Arc<Self>> {
        let first = files.read()?;
        Ok(Arc::new(Self { config: RwLock::new(first.config()?), first, files }))
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        Arc::clone(&self.config.read().unwrap_or_else(PoisonError::into_inner)).into()
    }

    /// Acts on a change once two reads agree, since a renewal writes the files one by one.
    pub async fn keep_fresh(self: Arc<Self>) {
        let mut judged = Ok(self.first.clone());
        let mut previous = judged.clone();
        loop {
            sleep(BETWEEN_READS).await;
            let files = self.files.clone();
            let Ok(read) = spawn_blocking(move || files.read()).await else { continue };
            let read = read.map_err(|error| format!("{error:#}"));
            if read != judged && read == previous {
                judged = read.clone();
                match self.adopt(&judged) {
                    Ok(()) => info!("reloaded the TLS files"),
                    Err(why) => warn!("keeping the TLS files that were loaded before: {why}"),
                }
            }
            previous = read;
        }
    }

    fn adopt(&self, read: &Result<Contents, String>) -> Result<(), String> {
        let config = read.as_ref()?.config().map_err(|error| format!("{error:#}"))?;
        *self.config.write().unwrap_or_else(PoisonError::into_inner) = config;
        Ok(())
    }
}
