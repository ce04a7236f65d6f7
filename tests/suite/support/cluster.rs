//! One PostgreSQL server on loopback, which a case may crash, copy and promote.

use std::{
    fs,
    net::SocketAddr,
    os::unix::fs::chown,
    path::{Path, PathBuf},
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::{PATIENCE, Port, new_id};

const SETTINGS: [&str; 5] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "max_connections=500",
    // No case cuts the power.
    "fsync=off",
    "full_page_writes=off",
];

pub struct Cluster {
    programs: PathBuf,
    folder: TempDir,
    /// The user and group to run as: PostgreSQL refuses to run as root.
    owner: Option<(u32, u32)>,
    /// The words of a program, such as strace, that runs the server.
    launcher: Vec<String>,
    settings: Vec<String>,
    password: String,
    port: Port,
    server: Option<Child>,
}

impl Cluster {
    pub fn start(programs: &Path, launcher: &[String], settings: &[&str]) -> Result<Self> {
        let mut cluster = Self::empty(programs, new_id())?;
        cluster.launcher = launcher.to_vec();
        cluster.settings.extend(settings.iter().map(|&setting| setting.to_owned()));
        cluster.initialise()?;
        cluster.serve()?;
        Ok(cluster)
    }

    /// A copy named "standby" that follows this server, which it reaches at `address`.
    pub fn start_standby(&self, address: SocketAddr) -> Result<Self> {
        let mut standby = Self::empty(&self.programs, self.password.clone())?;
        let copy = ["--pgdata=data", "--checkpoint=fast", "--no-sync", "--no-manifest"];
        output(standby.command(&[], "pg_basebackup").args(copy).args(["-d", &self.url("")]))?;
        fs::write(standby.folder.path().join("data/standby.signal"), "")?;
        standby.settings.clone_from(&self.settings);
        standby.settings.push(format!(
            "primary_conninfo=postgres://postgres:{}@{address}?application_name=standby",
            self.password
        ));
        standby.serve()?;
        Ok(standby)
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://postgres:{}@{}/{database}", self.password, self.address())
    }

    /// Lets the server write there.
    pub fn own(&self, path: &Path) -> Result<()> {
        let (user, group) = self.owner.unzip();
        Ok(chown(path, user, group)?)
    }

    /// As a child and not through `pg_ctl start`, so that Ctrl-C ends it too.
    pub fn serve(&mut self) -> Result<()> {
        let port = self.address().port().to_string();
        let log = self.folder.path().join("log");
        let mut command = self.command(&self.launcher, "postgres");
        command.arg("-D").arg(self.folder.path().join("data")).args(["-p", &port]);
        command.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        self.server = Some(command.stderr(fs::File::create(&log)?).spawn()?);

        let deadline = Instant::now() + PATIENCE;
        let mut probe = self.command(&[], "pg_isready");
        probe.args(["-h", "127.0.0.1", "-p", &port]);
        while output(&mut probe).is_err() {
            ensure!(Instant::now() < deadline, fs::read_to_string(&log)?);
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Every process ends at once, and what it had not written is lost.
    pub fn crash(&mut self) {
        let Some(mut server) = self.server.take() else {
            return;
        };
        if self.control(&["stop", "--mode=immediate", "--no-wait"]).is_err() {
            let _ = server.kill();
        }
        let _ = server.wait();
    }

    pub fn promote(&self) -> Result<()> {
        self.control(&["promote"])
    }

    fn empty(programs: &Path, password: String) -> Result<Self> {
        let owner = match id(&["-u"])? {
            0 => Some((id(&["-u", "postgres"])?, id(&["-g", "postgres"])?)),
            _ => None,
        };
        let cluster = Self {
            programs: programs.to_owned(),
            folder: TempDir::with_prefix("workqueue-postgres-")?,
            owner,
            launcher: Vec::new(),
            settings: SETTINGS.map(str::to_owned).into(),
            password,
            port: Port::for_processes(),
            server: None,
        };
        cluster.own(cluster.folder.path())?;
        Ok(cluster)
    }

    fn initialise(&self) -> Result<()> {
        let file = self.folder.path().join("password");
        fs::write(&file, &self.password)?;
        self.own(&file)?;
        // SCRAM is slow in a debug build, and every case opens several connections.
        let login = ["--username=postgres", "--pwfile=password", "--auth=password"];
        let storage = ["--pgdata=data", "--encoding=UTF8", "--no-locale", "--no-sync"];
        output(self.command(&[], "initdb").args(login).args(storage)).map(drop)
    }

    fn control(&self, arguments: &[&str]) -> Result<()> {
        output(self.command(&[], "pg_ctl").args(["-D", "data"]).args(arguments)).map(drop)
    }

    fn command(&self, launcher: &[String], program: &str) -> Command {
        let mut words = launcher.to_vec();
        if let Some((user, group)) = self.owner {
            let switch = format!("setpriv --reuid={user} --regid={group} --clear-groups");
            words.extend(switch.split(' ').map(str::to_owned));
        }
        let mut command = launched_by(&words, &self.programs.join(program));
        command.current_dir(self.folder.path()).env("LC_ALL", "C");
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.crash();
    }
}

/// The program as the last argument of a launcher, if there is one.
pub fn launched_by(launcher: &[String], program: &Path) -> Command {
    let Some((first, rest)) = launcher.split_first() else {
        return Command::new(program);
    };
    let mut command = Command::new(first);
    command.args(rest).arg(program);
    command
}

fn id(arguments: &[&str]) -> Result<u32> {
    Ok(output(Command::new("id").args(arguments))?.trim().parse()?)
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("{command:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?}: {complaint}");
    Ok(String::from_utf8(output.stdout)?)
}
