//! `workqueue item`.

mod actions;
mod list;
mod show;
mod write;

use super::Group;
use crate::ui::items::{find, is_missing};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add an item
    Add(write::AddArgs),
    /// List items
    List(list::Args),
    /// Show an item and its history
    Show(Named),
    /// Change an item that is not being processed, or done
    Edit(write::EditArgs),
    #[command(flatten)]
    Act(actions::Action),
}

#[derive(clap::Args)]
pub struct Named {
    /// The queue's name
    queue: String,
    /// An id, or a reference for the newest item that has it
    item: String,
}

pub fn run(Group { command, output, server }: Group<Command>) -> anyhow::Result<()> {
    server.run(async |client| match command {
        Command::Add(args) => write::add(&client, args, output).await,
        Command::List(args) => list::run(&client, args, output).await,
        Command::Show(named) => show::run(&client, named, output).await,
        Command::Edit(args) => write::edit(&client, args, output).await,
        Command::Act(action) => actions::run(&client, &action, output).await,
    })
}
