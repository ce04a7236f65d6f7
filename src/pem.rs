//! Certificates and keys, from files as people save them. No error shows what a file holds.

use std::{
    fmt,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::{
    RootCertStore,
    crypto::ring,
    pki_types::{
        CertificateDer, PrivateKeyDer,
        pem::{self, PemObject},
    },
    server::ParsedCertificate,
};

/// Several times the size of a system's whole bundle of roots.
const MAX_BYTES: u64 = 4 << 20;

/// It has no `Debug`, since it may hold a key.
#[derive(Clone, PartialEq)]
pub struct PemFile {
    flag: &'static str,
    path: PathBuf,
    text: String,
}

impl fmt::Display for PemFile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.flag, self.path.display())
    }
}

impl PemFile {
    pub fn read(flag: &'static str, path: &Path) -> anyhow::Result<Self> {
        let is_contents = path.to_string_lossy().contains("BEGIN ") || path.as_os_str().len() > 300;
        ensure!(!is_contents || path.exists(), "{flag} takes a file's path, not its contents");
        let mut file = Self { flag, path: path.to_owned(), text: String::new() };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|opened| opened.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {file}"))?;
        ensure!(bytes.len() as u64 <= MAX_BYTES, "{file} is over 4 MiB, too large for a PEM file");

        // Windows adds byte order marks, YAML indents, and `cat` joins a last line to a first.
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace('\u{feff}', "");
        let text = text.replace("-----BEGIN", "\n-----BEGIN");
        let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
        file.text = lines.flat_map(|line| [line, "\n"]).collect();
        Ok(file)
    }

    fn certificates(&self) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        let found: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(self.text.as_bytes()).collect();
        match found {
            Ok(found) if found.is_empty() => Err(self.lacks("certificate")),
            found => found.map_err(|_| self.damaged()),
        }
    }

    pub fn roots(&self) -> anyhow::Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        for certificate in self.certificates()? {
            roots.add(certificate).map_err(|_| self.damaged())?;
        }
        Ok(roots)
    }

    fn key(&self) -> anyhow::Result<PrivateKeyDer<'static>> {
        ensure!(
            !self.text.contains("BEGIN ENCRYPTED") && !self.text.contains("4,ENCRYPTED"),
            "{self} is locked with a passphrase; unlock it with `openssl pkey -in FILE -out key.pem`"
        );
        PrivateKeyDer::from_pem_slice(self.text.as_bytes()).map_err(|error| match error {
            pem::Error::NoItemsFound => self.lacks("private key"),
            _ => self.damaged(),
        })
    }

    fn damaged(&self) -> anyhow::Error {
        anyhow!("{self} is cut short or damaged, or has lost its line breaks")
    }

    fn lacks(&self, wanted: &str) -> anyhow::Error {
        let kinds = [
            ("CERTIFICATE REQUEST-", "a request for a certificate, which a CA has yet to sign"),
            ("OPENSSH PRIVATE KEY-", "an SSH key"),
            ("PRIVATE KEY-", "a private key"),
            ("PUBLIC KEY-", "a public key"),
            ("PKCS7-", "a PKCS #7 bundle; convert it with `openssl pkcs7 -print_certs`"),
            ("CERTIFICATE-", "a certificate"),
        ];
        match kinds.iter().find(|(label, _)| self.text.contains(label)) {
            Some((_, kind)) => anyhow!("{self} holds no {wanted} for TLS, but {kind}"),
            None if self.text.is_empty() => anyhow!("{self} is empty"),
            None => anyhow!(
                "{self} is not PEM, which has a line that starts with -----BEGIN. Convert a .pfx \
                 or .p12 with `openssl pkcs12 -nodes`, DER with `openssl x509 -inform der` or \
                 `openssl pkey -inform der`, and a Kubernetes secret's text with `base64 -d`"
            ),
        }
    }
}

pub struct Identity {
    /// The key's own certificate is first, wherever the file has it.
    pub chain: Vec<CertificateDer<'static>>,
    pub key: PrivateKeyDer<'static>,
}

impl Identity {
    pub fn new(cert_file: &PemFile, key_file: &PemFile) -> anyhow::Result<Self> {
        let (mut chain, key) = (cert_file.certificates()?, key_file.key()?);
        let Ok(signer) = ring::sign::any_supported_type(&key) else {
            bail!(
                "{key_file} is damaged, or is not RSA of 2,048 to 4,096 bits, ECDSA on P-256 or \
                 P-384, or Ed25519"
            );
        };
        let parsed: Vec<_> = chain.iter().map(ParsedCertificate::try_from).collect();
        let is_keys_own = |certificate: &ParsedCertificate| {
            signer.public_key().is_some_and(|it| it == certificate.subject_public_key_info())
        };
        match parsed.iter().position(|it| it.as_ref().is_ok_and(is_keys_own)) {
            Some(own) => chain[..=own].rotate_right(1),
            None if parsed.iter().any(Result::is_err) => bail!(
                "{cert_file} is damaged, or is not X.509 version 3; issue it with a subjectAltName"
            ),
            None => bail!("{key_file} is not the key of any certificate in {cert_file}"),
        }
        Ok(Self { chain, key })
    }

    /// The chain and the key, for a library that takes only PEM.
    pub fn to_pem(&self) -> (String, String) {
        let section = |label: &str, der: &[u8]| {
            format!(
                "-----BEGIN {label}-----\n{}\n-----END {label}-----\n",
                BASE64_STANDARD.encode(der)
            )
        };
        let label = match self.key {
            PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
            PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
            _ => "PRIVATE KEY",
        };
        let chain = self.chain.iter().map(|certificate| section("CERTIFICATE", certificate));
        (chain.collect(), section(label, self.key.secret_der()))
    }
}
