//! API keys, made and ended as an administrator does it.

use tokio::process::Command;

use super::*;

impl World {
    /// `workqueue key` on the case's database.
    pub fn key_command(&self, arguments: &[&str]) -> Command {
        let mut command = binary();
        command.arg("key").args(arguments).args(["--database", &self.database().location()]);
        command
    }

    /// Returns the secret. With no queues, it has them all.
    pub async fn create_key(&self, name: &str, role: &str, queues: &[&str]) -> String {
        let mut command = self.key_command(&["create", name, "--role", role]);
        command.args(queues.iter().flat_map(|queue| ["--queue", queue]));
        result_of(&mut command).await.trim_end().to_owned()
    }

    pub async fn revoke_key(&self, name: &str) {
        result_of(&mut self.key_command(&["revoke", name])).await;
    }

    /// The queue as the bearer of a new key sees it. The key is named for its role.
    pub async fn as_role(&self, queue: &TestQueue, role: &str, queues: &[&str]) -> TestQueue {
        let api = queue.api.with_key(&self.create_key(role, role, queues).await);
        TestQueue::named(&api, &queue.name)
    }
}
