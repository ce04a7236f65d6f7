//! `workqueue key`, `serve` with and without keys, and `--api-key`.

use serde_json::{Value, json};
use tokio::process::Command;

use super::{two_queues, unknown_key};
use crate::support::*;

cases! {
    keys_are_created_listed_and_revoked,
    a_doubtful_key_is_not_created @ sqlite,
    of_keys_created_together_under_one_name_one_is_made,
    a_mistyped_path_is_not_taken_for_a_store @ sqlite,
    a_database_with_no_store_is_not_taken_for_one,
    a_failure_of_the_store_is_given_with_its_cause,
    a_revocation_outwaits_a_busy_writer @ sqlite,
    beyond_loopback_a_server_needs_a_key_or_to_be_told @ sqlite,
    every_client_command_sends_its_key_and_says_what_a_refusal_needs @ sqlite,
    help_and_errors_do_not_show_a_key @ sqlite,
}

async fn listed(w: &World) -> Vec<Value> {
    let printed = result_of(&mut w.key_command(&["list", "--json"])).await;
    serde_json::from_str::<Value>(&printed).unwrap()["keys"].as_array().unwrap().clone()
}

async fn keys_are_created_listed_and_revoked(w: &World) {
    let id = w.queue_with(rules!(name = "Invoices")).await.rules().await.id;
    assert!(result_of(&mut w.key_command(&["list"])).await.contains("has no keys"));
    let printed = result_of(&mut w.key_command(&["create", "Ada", "--role", "Admin"])).await;
    let key = printed.strip_suffix('\n').unwrap();
    assert!(key.len() == 46 && key[3..].chars().all(char::is_alphanumeric), "{printed}");
    w.create_key("robot", "worker", &[&id, "Later", "invoices"]).await;
    let again = complaint(&mut w.key_command(&["create", "ROBOT", "--role", "admin"])).await;
    assert!(again.contains("already exists"), "{again}");

    w.revoke_key("Robot").await;
    assert!(result_of(&mut w.key_command(&["revoke", "robot"])).await.contains("already"));
    w.create_key("robot", "reader", &[]).await;
    assert!(result_of(&mut w.key_command(&["revoke", key])).await.contains("Ada"));

    let summary =
        |it: &Value| json!([it["name"], it["role"], it["queues"], it["revokeTime"].is_null()]);
    let expected = json!([
        ["Ada", "admin", [], false],
        ["robot", "worker", ["invoices", "later"], false],
        ["robot", "reader", [], true],
    ]);
    assert_eq!(Value::from_iter(listed(w).await.iter().map(summary)), expected);
    let table = result_of(&mut w.key_command(&["list"])).await;
    assert!(table.contains("invoices, later") && !table.contains(key), "{table}");
    w.revoke_key("robot").await;
    assert!(listed(w).await.iter().all(|key| key["revokeTime"].is_string()));
}

async fn a_doubtful_key_is_not_created(w: &World) {
    let (id, long) = (new_id(), text(101));
    let attempts: [(&[&str], &str); 8] = [
        (&["k"], "--role"),
        (&["k", "--role", "root"], "operator, admin"),
        (&["", "--role", "admin"], "name"),
        (&["a\nb", "--role", "admin"], "control characters"),
        (&[&long, "--role", "admin"], "100 characters"),
        // An unset variable must not give a key every queue.
        (&["k", "--role", "admin", "--queue", ""], "--queue"),
        (&["k", "--role", "admin", "--queue", "a\nb"], "control characters"),
        (&["k", "--role", "admin", "--queue", &id], "there is no queue"),
    ];
    for (arguments, words) in attempts {
        let printed = complaint(w.key_command(&["create"]).args(arguments)).await;
        assert!(printed.contains(words), "{printed}");
    }
    assert!(listed(w).await.is_empty());
}

async fn of_keys_created_together_under_one_name_one_is_made(w: &World) {
    w.api().await;
    let create = async |_| w.key_command(&["create", "k", "--role", "admin"]).output().await;
    let outputs = join_all((0..4).map(create)).await;
    assert_eq!(outputs.iter().flatten().filter(|it| !it.stdout.is_empty()).count(), 1);
    assert_eq!(listed(w).await.len(), 1);
}

async fn a_mistyped_path_is_not_taken_for_a_store(w: &World) {
    for arguments in [&["list"][..], &["revoke", "k"]] {
        assert!(complaint(&mut w.key_command(arguments)).await.contains("cannot open"));
    }
    assert!(!std::path::Path::new(&w.database().location()).exists());
}

async fn a_database_with_no_store_is_not_taken_for_one(w: &World) {
    let database = w.database();
    if let Some(file) = Some(database.location()).filter(|it| !it.starts_with("postgres:")) {
        std::fs::write(file, "").unwrap();
    }
    for arguments in [&["list"][..], &["revoke", "k"], &["list"]] {
        let printed = complaint(&mut w.key_command(arguments)).await;
        assert!(printed.contains("has no workqueue store"), "{printed}");
    }
    for (name, is_new) in [("first", true), ("second", false)] {
        let output = w.key_command(&["create", name, "--role", "admin"]).output().await.unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && said.contains("a new store") == is_new, "{said}");
    }
}

async fn a_failure_of_the_store_is_given_with_its_cause(w: &World) {
    w.create_key("k", "admin", &[]).await;
    w.database().execute("ALTER TABLE wq_keys RENAME TO away").await;
    let printed = complaint(&mut w.key_command(&["revoke", "k"])).await;
    assert!(printed.contains("the store failed: "), "{printed}");
}

async fn a_revocation_outwaits_a_busy_writer(w: &World) {
    w.create_key("k", "admin", &[]).await;
    let writer = w.database().begin("UPDATE wq_keys SET role = role").await;
    let release = async {
        assert_eq!(listed(w).await.len(), 1);
        // Longer than SQLite itself waits.
        tokio::time::sleep(std::time::Duration::from_secs(7)).await;
        writer.rollback().await.unwrap();
    };
    join(w.revoke_key("k"), release).await;
    assert!(listed(w).await[0]["revokeTime"].is_string());
}

async fn beyond_loopback_a_server_needs_a_key_or_to_be_told(w: &World) {
    let serve = |allow_anonymous: &str| {
        let mut command = binary();
        command.args(["serve", "--listen", "0.0.0.0:0", "--database", &w.database().location()]);
        command.env("WORKQUEUE_ALLOW_ANONYMOUS", allow_anonymous);
        command
    };
    let list_with_no_key = async |mut command: Command| {
        let server = Process::start(&mut command).await;
        let api = Api::connect(([127, 0, 0, 1], server.api.address().port()).into());
        let reply = api.list_queues(ListQueuesRequest::default()).await;
        server.kill().await;
        reply
    };
    for no in ["", "false", "0"] {
        let printed = complaint(&mut serve(no)).await;
        assert!(printed.contains("workqueue key create") && printed.contains("--allow-anonymous"));
    }
    assert!(complaint(&mut serve("perhaps")).await.contains("perhaps"));
    list_with_no_key(serve("1")).await.unwrap();

    w.create_key("first", "admin", &[]).await;
    for allow_anonymous in ["false", "true"] {
        list_with_no_key(serve(allow_anonymous)).await.refused("INVALID_KEY");
    }
}

async fn every_client_command_sends_its_key_and_says_what_a_refusal_needs(w: &World) {
    let (q, _) = two_queues(w).await;
    let folder = tempfile::TempDir::new().unwrap();
    std::fs::write(folder.path().join("in.csv"), "reference,notes,total\nA-1,checked,5\n").unwrap();
    let command = |line: &str, key: &str| {
        let mut command = binary();
        command.env("WORKQUEUE_SERVER", format!("http://{}", q.api.address()));
        // As it comes from a file.
        command.env("WORKQUEUE_API_KEY", format!("{key}\n"));
        command.current_dir(&folder).args(line.split(' '));
        command
    };
    let stranger = w.create_key("stranger", "admin", &["Other"]).await;
    let lines = [
        ("producer", "import Own in.csv"),
        ("producer", "item add Own"),
        ("worker", "work Own --until-empty -- /bin/true"),
        ("reader", "export Own out.csv"),
        ("reader", "item list Own"),
        ("reader", "queue stats Own"),
        ("operator", "queue pause Own"),
    ];
    for (role, line) in lines {
        let printed = complaint(&mut command(line, "")).await;
        assert!(printed.contains("WORKQUEUE_API_KEY"), "{line}: {printed}");
        let printed = complaint(&mut command(line, &stranger)).await;
        assert!(printed.contains("limited to other queues"), "{line}: {printed}");
        result_of(&mut command(line, &w.create_key(line, role, &["Own"]).await)).await;
    }
    assert_eq!(each!(q.items().await, state()), [Processed; 2]);
    for line in ["watch Own", "bench"] {
        assert!(complaint(&mut command(line, "")).await.contains("WORKQUEUE_API_KEY"));
        assert!(complaint(&mut command(line, &stranger)).await.contains("limited to other"));
    }
    let by_flag = format!("queue list --api-key {stranger}");
    let printed = result_of(&mut command(&by_flag, &unknown_key())).await;
    assert!(printed.contains("Other") && !printed.contains("Own"), "{printed}");
}

async fn help_and_errors_do_not_show_a_key(w: &World) {
    let (q, _) = two_queues(w).await;
    let key = unknown_key();
    for line in ["queue list", "item add", "watch", "work", "import", "export", "bench"] {
        let mut command = binary();
        command.env("WORKQUEUE_API_KEY", &key).args(line.split(' ')).arg("--help");
        let help = result_of(&mut command).await;
        assert!(help.contains("WORKQUEUE_API_KEY") && !help.contains(&key), "{help}");
    }
    let server = format!("http://{}", q.api.address());
    for given in [key.clone(), format!("{key}\n{key}"), format!("“{key}”")] {
        let arguments = ["queue", "list", "--server", &server, "--api-key", &given];
        let printed = complaint(binary().args(arguments)).await;
        assert!(printed.contains("API key") && !printed.contains(&key), "{printed}");
        assert!(!printed.contains("none was sent"), "{printed}");
    }
    assert!(!complaint(&mut w.key_command(&["revoke", &key])).await.contains(&key));
}
