use std::{io, net::SocketAddr, path::PathBuf, process, thread};

use anyhow::bail;
use tokio::runtime::Builder;
use tracing::error;

use super::{
    database::DatabaseArgs,
    explain,
    logs::{self, LogFormat},
};
use crate::{
    monitor::Traces,
    server::{Server, Settings, TlsFiles, avoid_huge_pages},
};

#[derive(clap::Args)]
pub struct Args {
    /// The address and port to serve on
    #[arg(
        long,
        env = "WORKQUEUE_LISTEN",
        default_value = "127.0.0.1:50051",
        value_name = "ADDRESS"
    )]
    listen: SocketAddr,

    #[command(flatten)]
    database: DatabaseArgs,

    /// Listen beyond loopback with no API keys, behind a service mesh that checks every caller.
    /// Once a key is created, calls need one all the same
    #[arg(long, env = "WORKQUEUE_ALLOW_ANONYMOUS", value_parser = yes_or_no)]
    allow_anonymous: bool,

    /// Serve over TLS, with this PEM file of the certificate and its chain; changes are picked up
    #[arg(long, env = "WORKQUEUE_TLS_CERT", value_name = "FILE", hide_env_values = true)]
    tls_cert: Option<String>,

    /// The PEM file of the certificate's private key
    #[arg(long, env = "WORKQUEUE_TLS_KEY", value_name = "FILE", hide_env_values = true)]
    tls_key: Option<String>,

    /// Take only clients with a certificate from a CA in this PEM file
    #[arg(long, env = "WORKQUEUE_TLS_CLIENT_CA", value_name = "FILE", hide_env_values = true)]
    tls_client_ca: Option<String>,

    /// How the log on stderr is written
    #[arg(long, env = "WORKQUEUE_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,

    // These are plain text to clap, since it prints any value that it refuses.
    /// The mail relay: smtp://HOST:PORT, with ?tls=required for STARTTLS, or smtps://HOST:PORT.
    /// USER:PASSWORD@ before the host logs in
    #[arg(long, env = "WORKQUEUE_SMTP_URL", value_name = "URL", hide_env_values = true)]
    smtp_url: Option<String>,

    /// The address that mail comes from
    #[arg(long, env = "WORKQUEUE_MAIL_FROM", value_name = "ADDRESS", hide_env_values = true)]
    mail_from: Option<String>,

    /// A HOST or HOST:PORT that webhooks may call; repeat it, or use commas [default: none]
    #[arg(
        long,
        env = "WORKQUEUE_WEBHOOK_ALLOW",
        value_name = "HOST",
        value_delimiter = ',',
        hide_env_values = true
    )]
    webhook_allow: Vec<String>,

    /// The key that signs webhooks: whsec_ and then random bytes in base64
    #[arg(long, env = "WORKQUEUE_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true)]
    webhook_secret: Option<String>,
}

/// clap would take an empty variable for an error, or any other word for yes.
fn yes_or_no(text: &str) -> Result<bool, &'static str> {
    match &*text.trim().to_lowercase() {
        "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" | "" => Ok(false),
        _ => Err("must be true or false"),
    }
}

impl Args {
    fn settings(self) -> anyhow::Result<Settings> {
        // Deployment files often leave a variable empty, or end a secret with a line break.
        let given = |text: String| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let files = [self.tls_cert, self.tls_key, self.tls_client_ca];
        let tls = match files.map(|path| path.and_then(given).map(PathBuf::from)) {
            [Some(cert), Some(key), client_ca] => Some(TlsFiles { cert, key, client_ca }),
            [None, None, None] => None,
            _ => bail!("TLS needs both --tls-cert and --tls-key, which may name the same file"),
        };
        Ok(Settings {
            tls,
            allow_anonymous: self.allow_anonymous,
            smtp_url: self.smtp_url.and_then(given),
            mail_from: self.mail_from.and_then(given),
            webhook_allow: self.webhook_allow.into_iter().filter_map(given).collect(),
            webhook_secret: self.webhook_secret.and_then(given),
            ..Settings::new(self.listen, self.database.location())
        })
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let format = args.log_format;
    logs::start(format)?;
    let result = serve(args);
    if let (Err(cause), LogFormat::Json) = (&result, format) {
        error!("{}", explain(cause));
        process::exit(1);
    }
    result
}

fn serve(args: Args) -> anyhow::Result<()> {
    avoid_huge_pages();
    // The store does its share of the work on threads of its own, and needs a core for that.
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get() - 1).max(1);
    let runtime = Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    runtime.block_on(async {
        let mut stop = std::pin::pin!(stop_signal()?);
        let traces = Traces::from_environment()?;
        let settings = Settings { tracer: traces.as_ref().map(Traces::tracer), ..args.settings()? };
        let server = tokio::select! {
            server = Server::start(settings) => server?,
            () = &mut stop => return Ok(()),
        };
        server.spare_memory_under_strain();
        stop.await;
        server.stop().await;
        if let Some(traces) = traces {
            traces.flush().await;
        }
        Ok(())
    })
}

#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
