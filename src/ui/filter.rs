//! What picks items, for lists, exports and operators' actions: flags on the command line, and
//! parameters of the same names in the console's URLs.

use prost_types::Timestamp;

use super::values;
use crate::{
    files::Zone,
    proto::{ErrorKind, ItemFilter, ItemState, ReviewStatus, SlaStatus, TimeRange},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters (an item must meet them all)")]
pub struct FilterArgs {
    /// In one of these states
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    state: Vec<ItemState>,

    /// Ended in one of these kinds of error
    #[arg(long, value_name = "KIND", value_delimiter = ',', ignore_case = true)]
    error_kind: Vec<ErrorKind>,

    /// Standing like this against its due time
    #[arg(long, value_name = "STATUS", value_delimiter = ',', ignore_case = true)]
    sla: Vec<SlaStatus>,

    /// In error, with a review that stands like this
    #[arg(long, value_name = "STATUS", value_delimiter = ',', ignore_case = true)]
    review: Vec<ReviewStatus>,

    /// With this reference
    #[arg(long)]
    reference: Option<String>,

    /// With a reference that begins like this
    #[arg(long, value_name = "TEXT")]
    reference_prefix: Option<String>,

    /// With this tag; may be repeated
    #[arg(long)]
    tag: Vec<String>,

    /// Without this tag; may be repeated
    #[arg(long, value_name = "TAG")]
    without_tag: Vec<String>,

    /// Of this batch
    #[arg(long)]
    batch: Option<String>,

    /// Created at or after this time: 2h (ago), 2031-03-04 or "2031-03-04 08:00"
    #[arg(long, value_name = "TIME", value_parser = past_time)]
    created_since: Option<Timestamp>,

    /// Created before this time
    #[arg(long, value_name = "TIME", value_parser = past_time)]
    created_before: Option<Timestamp>,

    /// Finished at or after this time
    #[arg(long, value_name = "TIME", value_parser = past_time)]
    finished_since: Option<Timestamp>,

    /// Finished before this time
    #[arg(long, value_name = "TIME", value_parser = past_time)]
    finished_before: Option<Timestamp>,

    /// With this value in its JSON input, such as customer.country=SE; may be repeated
    #[arg(long, value_name = "PATH=VALUE", value_parser = input_field)]
    field: Vec<(String, String)>,

    /// With this code in its latest failure
    #[arg(long, value_name = "CODE")]
    failure_code: Option<String>,

    /// Held by this worker, now or last
    #[arg(long)]
    worker: Option<String>,
}

impl FilterArgs {
    /// The flags, for someone who is not in this machine's zone.
    pub fn in_zone(zone: Zone) -> clap::Command {
        let command = <Self as clap::Args>::augment_args(clap::Command::default());
        command.mut_args(|arg| match arg.get_value_names() {
            Some([name]) if name == "TIME" => {
                arg.value_parser(move |text: &str| values::past_time(text, zone))
            }
            _ => arg,
        })
    }

    pub fn to_filter(&self) -> ItemFilter {
        ItemFilter {
            states: numbers(&self.state),
            error_kinds: numbers(&self.error_kind),
            sla_statuses: numbers(&self.sla),
            review_statuses: numbers(&self.review),
            reference: self.reference.clone(),
            reference_prefix: self.reference_prefix.clone(),
            tags: self.tag.clone(),
            excluded_tags: self.without_tag.clone(),
            batch: self.batch.clone(),
            created: range(self.created_since, self.created_before),
            finished: range(self.finished_since, self.finished_before),
            input_fields: self.field.iter().cloned().collect(),
            failure_code: self.failure_code.clone(),
            worker: self.worker.clone(),
        }
    }
}

pub fn numbers<T: Copy + Into<i32>>(values: &[T]) -> Vec<i32> {
    values.iter().copied().map(Into::into).collect()
}

fn past_time(text: &str) -> Result<Timestamp, String> {
    values::past_time(text, Zone::default())
}

fn range(start_time: Option<Timestamp>, end_time: Option<Timestamp>) -> Option<TimeRange> {
    start_time.or(end_time).map(|_| TimeRange { start_time, end_time })
}

fn input_field(text: &str) -> Result<(String, String), &'static str> {
    let (path, value) = text.split_once('=').ok_or("write it like customer.country=SE")?;
    Ok((path.to_owned(), value.to_owned()))
}
