//! Ports on loopback for what the server sends to, with and without TLS.

use std::{cell::Cell, net::SocketAddr, sync::Arc};

use rustls::{ServerConfig, crypto::ring};
use tempfile::NamedTempFile;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpSocket, TcpStream},
};
use tokio_rustls::TlsAcceptor;

/// Until it listens it refuses connections, and yet no other case can be given it.
pub struct Port {
    pub address: SocketAddr,
    socket: Cell<Option<TcpSocket>>,
}

impl Port {
    pub fn reserve() -> Self {
        Self::bind(TcpSocket::new_v4().unwrap())
    }

    /// For a process to listen on, and then its successors. On Linux nobody else is given the
    /// port in between.
    pub fn for_processes() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        let port = Self::bind(socket);
        if !cfg!(target_os = "linux") {
            port.socket.take();
        }
        port
    }

    fn bind(socket: TcpSocket) -> Self {
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = socket.local_addr().unwrap();
        Self { address, socket: Cell::new(Some(socket)) }
    }

    pub fn listen(&self) -> TcpListener {
        self.socket.take().expect("it listens already").listen(128).unwrap()
    }
}

/// A new self-signed certificate for 127.0.0.1.
pub struct Certificate {
    /// For `SSL_CERT_FILE`.
    pub file: NamedTempFile,
    pub acceptor: TlsAcceptor,
}

impl Certificate {
    pub fn generate() -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, made.cert.pem()).unwrap();
        #[allow(deprecated, reason = "ring is the one provider in the build")]
        let config = ServerConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.into()], made.signing_key.into());
        Self { file, acceptor: Arc::new(config.unwrap()).into() }
    }

    /// An address that speaks TLS, and passes what it hears to the plain one.
    pub fn in_front_of(&self, plain: SocketAddr) -> SocketAddr {
        let port = Port::reserve();
        let (listener, acceptor) = (port.listen(), self.acceptor.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let handshake = acceptor.accept(stream);
                tokio::spawn(async move {
                    let mut secure = handshake.await?;
                    copy_bidirectional(&mut secure, &mut TcpStream::connect(plain).await?).await
                });
            }
        });
        port.address
    }
}
