//! TLS, between the built binary as a server and as a client. The store does not matter to it.

use std::{fs, path::PathBuf, sync::Arc};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ClientConfig, RootCertStore};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    process::Command,
};
use tokio_rustls::TlsConnector;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};

use crate::support::*;

cases! {
    grpc_and_http_1_share_the_port @ sqlite,
    a_client_command_trusts_only_what_it_is_told_to @ sqlite,
    a_trusted_namesake_of_the_servers_ca_does_not_confuse_the_advice @ sqlite,
    with_a_client_ca_only_its_clients_get_in @ sqlite,
    a_swap_of_links_renews_the_certificate_and_keeps_streams @ sqlite,
    a_bad_renewal_is_logged_and_leaves_the_old_certificate @ sqlite,
    files_are_read_as_people_save_them @ sqlite,
    a_wrong_file_stops_the_start_and_is_named @ sqlite,
}

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Self {
        Self::named(&new_id(), KeyPair::generate().unwrap())
    }

    fn named(name: &str, key: KeyPair) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, key).unwrap())
    }

    /// A certificate for 127.0.0.1, and its key.
    fn issue(&self) -> (String, String) {
        let (params, key) = (CertificateParams::new(["127.0.0.1".into()]), KeyPair::generate());
        let key = key.unwrap();
        (params.unwrap().signed_by(&key, &self.0).unwrap().pem(), key.serialize_pem())
    }

    fn client(&self, server: &Process) -> Api {
        let address = server.api.address();
        let trust = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(self.0.pem()));
        let endpoint = Endpoint::from_shared(format!("https://{address}")).unwrap();
        Api::through(address, endpoint.tls_config(trust).unwrap().connect_lazy())
    }

    async fn vouches_for(&self, server: &Process) -> bool {
        self.client(server).list_queues(ListQueuesRequest::default()).await.is_ok()
    }
}

/// The folder that commands run in. It begins with ca.pem, cert.pem and key.pem.
struct Site {
    folder: TempDir,
    ca: Authority,
}

impl Site {
    fn new() -> Self {
        let site = Self { folder: TempDir::new().unwrap(), ca: Authority::new() };
        site.write("ca.pem", site.ca.0.pem());
        site.write_pair("", site.ca.issue());
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn write_pair(&self, prefix: &str, (cert, key): (String, String)) {
        self.write(&format!("{prefix}cert.pem"), cert);
        self.write(&format!("{prefix}key.pem"), key);
    }

    fn serve(&self, w: &World, flags: &str) -> Command {
        let mut command = serve(&w.database().location());
        command.current_dir(&self.folder).args(flags.split_whitespace());
        command
    }

    async fn start(&self, w: &World, more_flags: &str) -> Process {
        Process::start(&mut self.serve(w, &format!("{PAIR} {more_flags}"))).await
    }

    fn list_queues(&self, server: &Process, flags: &str) -> Command {
        let mut command = binary();
        command.env("WORKQUEUE_SERVER", format!("https://{}", server.api.address()));
        command.current_dir(&self.folder).args(["queue", "list"]).args(flags.split_whitespace());
        command
    }
}

const PAIR: &str = "--tls-cert cert.pem --tls-key key.pem";

async fn succeeds(command: &mut Command) -> bool {
    patiently("the command", command.output()).await.unwrap().status.success()
}

async fn fails_with(command: &mut Command, expected: &str) -> String {
    let printed = complaint(command).await;
    assert!(printed.contains(expected), "no {expected:?} in {printed}");
    printed
}

async fn grpc_and_http_1_share_the_port(w: &World) {
    let site = Site::new();
    let server = site.start(w, "").await;
    let q = TestQueue::create_on(site.ca.client(&server), rules!(name = "sealed")).await;
    assert_eq!(q.create(item!(input = text(MIB))).await.input.len(), MIB);
    assert!(server.api.list_queues(ListQueuesRequest::default()).await.is_err(), "in the clear");

    let mut roots = RootCertStore::empty();
    roots.add(site.ca.0.der().clone()).unwrap();
    #[allow(deprecated, reason = "ring is the one provider in the build")]
    let mut config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    let socket = TcpStream::connect(server.api.address()).await.unwrap();
    let connector = TlsConnector::from(Arc::new(config));
    let mut stream = connector.connect(server.api.address().ip().into(), socket).await.unwrap();
    assert_eq!(stream.get_ref().1.alpn_protocol().unwrap(), b"http/1.1");
    let request = "POST /workqueue.v1.QueueService/ListQueues HTTP/1.1\r\nHost: localhost\r\n\
        Content-Type: application/json\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}";
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut reply = String::new();
    patiently("a reply", stream.read_to_string(&mut reply)).await.unwrap();
    assert!(reply.starts_with("HTTP/1.1 200") && reply.contains("sealed"), "{reply}");
}

async fn a_client_command_trusts_only_what_it_is_told_to(w: &World) {
    let site = Site::new();
    site.write("other.pem", Authority::new().0.pem());
    let server = site.start(w, "").await;
    let list = |flags: &str| site.list_queues(&server, flags);
    assert!(succeeds(&mut list("--server-ca ca.pem")).await);
    assert!(succeeds(list("").env("SSL_CERT_FILE", "ca.pem")).await);

    fails_with(list("").env("SSL_CERT_FILE", "other.pem"), "with --server-ca").await;
    fails_with(list("--server-ca other.pem").env("SSL_CERT_FILE", "ca.pem"), "--server-ca").await;
    let port = server.api.address().port();
    let by_name = format!("--server-ca ca.pem --server https://localhost:{port}");
    fails_with(&mut list(&by_name), "subjectAltName").await;
    let plain = format!("--server http://127.0.0.1:{port}");
    fails_with(&mut list(&plain), "https://").await;
    fails_with(&mut list(&format!("{plain} --server-ca ca.pem")), "starts with https://").await;

    server.terminate().await;
    let server = Process::start(&mut site.serve(w, "")).await;
    fails_with(&mut site.list_queues(&server, "--server-ca ca.pem"), "use http://").await;
}

/// Debian trusts a certificate of its own for "localhost".
async fn a_trusted_namesake_of_the_servers_ca_does_not_confuse_the_advice(w: &World) {
    let namesake = |kind| Authority::named("localhost", KeyPair::generate_for(kind).unwrap());
    let site = Site::new();
    site.write_pair("", namesake(&rcgen::PKCS_ECDSA_P256_SHA256).issue());
    let server = site.start(w, "").await;
    for kind in [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ED25519] {
        site.write("system.pem", namesake(kind).0.pem());
        let mut list = site.list_queues(&server, "");
        fails_with(list.env("SSL_CERT_FILE", "system.pem"), "with --server-ca").await;
    }
}

async fn with_a_client_ca_only_its_clients_get_in(w: &World) {
    let (site, old, new) = (Site::new(), Authority::new(), Authority::new());
    site.write("clients.pem", old.0.pem());
    site.write_pair("old-", old.issue());
    site.write_pair("new-", new.issue());
    let server = site.start(w, "--tls-client-ca clients.pem").await;
    let list_as = |who: &str| {
        let flags = format!("--client-cert {who}-cert.pem --client-key {who}-key.pem");
        site.list_queues(&server, &format!("--server-ca ca.pem {flags}"))
    };
    assert!(succeeds(&mut list_as("old")).await);
    fails_with(&mut list_as("new"), "--client-cert").await;
    fails_with(&mut site.list_queues(&server, "--server-ca ca.pem"), "--client-cert").await;

    site.write("clients.pem", new.0.pem());
    eventually("the new CA", async || succeeds(&mut list_as("new")).await).await;
    assert!(!succeeds(&mut list_as("old")).await);
}

async fn a_swap_of_links_renews_the_certificate_and_keeps_streams(w: &World) {
    // As Kubernetes lays a secret out.
    let (site, next) = (Site::new(), Authority::new());
    let link = |target: &str, name| std::os::unix::fs::symlink(target, site.path(name)).unwrap();
    for (version, ca) in [("v1/", &site.ca), ("v2/", &next)] {
        fs::create_dir(site.path(version)).unwrap();
        site.write_pair(version, ca.issue());
    }
    link("v1", "..data");
    link("..data/cert.pem", "tls.crt");
    link("..data/key.pem", "tls.key");
    let server = Process::start(&mut site.serve(w, "--tls-cert tls.crt --tls-key tls.key")).await;
    let q = TestQueue::create_on(site.ca.client(&server), rules!(name = "q")).await;
    let waiter = q.waiter().await;

    link("v2", "..new");
    fs::rename(site.path("..new"), site.path("..data")).unwrap();
    eventually("the new certificate", async || next.vouches_for(&server).await).await;
    assert!(!site.ca.vouches_for(&server).await);
    let item = TestQueue::named(&next.client(&server), "q").add("after").await;
    assert_eq!(waiter.lease().await.id(), item.id);
}

async fn a_bad_renewal_is_logged_and_leaves_the_old_certificate(w: &World) {
    let (site, next) = (Site::new(), Authority::new());
    let server = site.start(w, "").await;
    let (cert, key) = next.issue();
    for (written, why) in [(&cert[..200], "cut short"), (&cert, "is not the key of")] {
        site.write("cert.pem", written);
        server.logs(why).await;
        assert!(site.ca.vouches_for(&server).await);
    }
    site.write("key.pem", key);
    eventually("the new certificate", async || next.vouches_for(&server).await).await;
    let (_, log) = server.terminate().await;
    assert_eq!(log.matches("keeping the TLS files").count(), 2, "{log}");
}

async fn files_are_read_as_people_save_them(w: &World) {
    let site = Site::new();
    let ((cert, key), ca) = (site.ca.issue(), site.ca.0.pem());
    let both = format!("{cert}{key}");
    let utf16 = format!("\u{feff}{both}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [Vec<u8>; 5] = [
        utf16,
        format!("\u{feff}{cert}\u{feff}{key}").replace('\n', "\r\n").into(),
        both.lines().flat_map(|line| ["    ", line, " \n"]).collect::<String>().into(),
        [key.trim(), ca.trim(), cert.trim()].concat().into(),
        format!("Bag Attributes\n    friendlyName: Zoë\nsubject=CN = q\n{both}").into(),
    ];
    for form in forms {
        site.write("both.pem", form);
        let flags = "--tls-cert both.pem --tls-key both.pem --tls-client-ca ca.pem";
        let server = Process::start(&mut site.serve(w, flags)).await;
        let flags = "--server-ca ca.pem --client-cert both.pem --client-key both.pem";
        assert!(succeeds(&mut site.list_queues(&server, flags)).await);
        server.terminate().await;
    }
}

async fn a_wrong_file_stops_the_start_and_is_named(w: &World) {
    let site = Site::new();
    let (cert, key) = site.ca.issue();
    let secret = key.lines().nth(2).unwrap();
    let rows: [(&str, Vec<u8>, &str); 9] = [
        ("cert.pem", Vec::new(), "is empty"),
        ("cert.pem", site.ca.0.der().to_vec(), "is not PEM"),
        ("cert.pem", key.clone().into(), "but a private key"),
        ("cert.pem", cert.replace("CERTIFICATE", "CERTIFICATE REQUEST").into(), "yet to sign"),
        ("key.pem", cert.clone().into(), "but a certificate"),
        ("key.pem", key.clone().into(), "is not the key of"),
        ("key.pem", key.replace("PRIVATE", "ENCRYPTED PRIVATE").into(), "passphrase"),
        ("key.pem", key.replace('\n', "\\n").into(), "line breaks"),
        ("key.pem", key[..key.len() - 30].into(), "cut short"),
    ];
    for (name, contents, why) in rows {
        site.write_pair("", site.ca.issue());
        site.write(name, contents);
        let printed = fails_with(&mut site.serve(w, PAIR), why).await;
        assert!(printed.contains(name) && !printed.contains(secret), "{printed}");
    }
    let mut pasted = site.serve(w, "--tls-cert cert.pem");
    let printed = fails_with(pasted.env("WORKQUEUE_TLS_KEY", &key), "not its contents").await;
    assert!(!printed.contains(secret), "{printed}");
    fails_with(&mut site.serve(w, "--tls-cert gone.pem --tls-key key.pem"), "gone.pem").await;
    fails_with(&mut site.serve(w, "--tls-client-ca ca.pem"), "needs both").await;
}
