//! API keys, made as an administrator does it.

use super::*;

impl World {
    /// Returns the secret. With no queues, it has them all.
    pub async fn create_key(&self, name: &str, role: &str, queues: &[&str]) -> String {
        let mut command = binary();
        command.args(["key", "create", name, "--role", role]);
        command.args(["--database", &self.database().location()]);
        command.args(queues.iter().flat_map(|queue| ["--queue", queue]));
        String::from_utf8(command.output().await.unwrap().stdout).unwrap().trim_end().to_owned()
    }
}
