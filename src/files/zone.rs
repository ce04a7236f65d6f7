use chrono::{DateTime, FixedOffset, Local, MappedLocalTime, NaiveDateTime, Utc};
use chrono_tz::Tz;

/// The time zone of a file's dates. `None` is this machine's.
#[derive(Clone, Copy, Default)]
pub struct Zone(pub Option<Tz>);

impl Zone {
    pub fn moment(self, time: NaiveDateTime) -> MappedLocalTime<DateTime<FixedOffset>> {
        match self.0 {
            Some(zone) => time.and_local_timezone(zone).map(|time| time.fixed_offset()),
            None => time.and_local_timezone(Local).map(|time| time.fixed_offset()),
        }
    }

    pub fn clock_time(self, time: DateTime<Utc>) -> DateTime<FixedOffset> {
        match self.0 {
            Some(zone) => time.with_timezone(&zone).fixed_offset(),
            None => time.with_timezone(&Local).fixed_offset(),
        }
    }
}
