//! Dates and times as people write them.

use std::ops::Range;

use chrono::{
    DateTime, FixedOffset, MappedLocalTime, Month, NaiveDate, NaiveTime, TimeDelta, Weekday,
};
use serde::Serialize;

use super::convention::Convention;
use crate::{domain::field::quote, files::Zone};

type Moment = DateTime<FixedOffset>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// Which moment a date with no time stands for.
#[derive(Clone, Copy)]
pub enum Edge {
    Start,
    End,
}

pub struct Dates {
    order: Convention<DateOrder>,
    given: Option<DateOrder>,
    zone: Zone,
}

impl Dates {
    pub fn new(given: Option<DateOrder>, zone: Zone) -> Self {
        let all = &[DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
        Self { order: Convention::new(given, all, "--date-order dmy, mdy or ymd"), given, zone }
    }

    pub fn order(&self) -> Option<DateOrder> {
        self.order.settled()
    }

    /// For a column that need not hold dates: 12/25/07 may be a contract, and 12-25-07 a sort code.
    pub fn learn_if_evident(&mut self, text: &str) {
        let has_year =
            || split_time(text).0.trim().split('/').nth(2).is_some_and(|it| it.len() == 4);
        if text.bytes().take(3).any(|it| it == b'/') && has_year() {
            self.learn(text);
        }
    }

    pub fn learn(&mut self, text: &str) {
        // Most texts cannot tell, and this is called for every cell.
        let may_tell = text.bytes().take(3).any(|it| b"/-".contains(&it));
        if may_tell && self.order().is_none() {
            let day = Day::split(split_time(text).0, self.given);
            self.order.learn(|order| day.as_ref()?.read(order));
        }
    }

    pub fn date(&self, text: &str) -> Result<NaiveDate, String> {
        match self.parse(text)? {
            (date, None | Some((NaiveTime::MIN, None))) => Ok(date),
            _ => Err(format!("{} has a time, and the schema asks for a date", quote(text))),
        }
    }

    pub fn moment(&self, text: &str, edge: Edge) -> Result<Moment, String> {
        let (date, time) = self.parse(text)?;
        let found = match (time, edge) {
            (Some((time, Some(offset))), _) => date.and_time(time).and_local_timezone(offset),
            (Some((time, None)), _) => self.zone.moment(date.and_time(time)),
            (None, Edge::Start) => self.start_of(date),
            (None, Edge::End) => {
                self.start_of(date + TimeDelta::days(1)).map(|it| it - TimeDelta::microseconds(1))
            }
        };
        found.single().ok_or_else(|| {
            let verb = if found == MappedLocalTime::None { "skips" } else { "repeats" };
            format!(
                "daylight saving {verb} {}; add its offset, such as +01:00, or give the right \
                 --time-zone",
                quote(text)
            )
        })
    }

    /// In some zones, daylight saving skips or repeats midnight.
    fn start_of(&self, date: NaiveDate) -> MappedLocalTime<Moment> {
        let midnight = date.and_time(NaiveTime::MIN);
        match self.zone.moment(midnight) {
            MappedLocalTime::None => self.zone.moment(midnight + TimeDelta::hours(1)),
            MappedLocalTime::Ambiguous(one, other) => MappedLocalTime::Single(one.min(other)),
            single => single,
        }
    }

    fn parse(&self, text: &str) -> Result<(NaiveDate, Option<Clock>), String> {
        let (day, time) = split_time(text);
        let clock = time.map(read_clock);
        if let Some(date) = iso_date(day).filter(|_| clock != Some(None)) {
            return Ok((date, clock.flatten()));
        }
        let day = Day::split(day, self.given).filter(|_| clock != Some(None));
        let what = "a date such as 2031-03-24 or 2031-03-24 17:00";
        let date = self.order.read(text, what, |order| day.as_ref()?.read(order))?;
        Ok((date, clock.flatten()))
    }
}

/// Whether it is a date in figures that a spreadsheet reads by its own order, as 24/03/2031 is.
pub fn depends_on_order(text: &str) -> bool {
    Day::split(split_time(text).0, None).is_some_and(|day| {
        day.order.is_none() && day.read(DateOrder::Dmy).or(day.read(DateOrder::Mdy)).is_some()
    })
}

/// A short cut for the commonest spelling, which has one reading in any order.
fn iso_date(text: &str) -> Option<NaiveDate> {
    let text = text.trim_ascii_end();
    let is_iso = matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _]);
    let part = |range: Range<usize>| text.get(range)?.parse::<u16>().ok();
    is_iso.then_some(())?;
    NaiveDate::from_ymd_opt(part(0..4)?.into(), part(5..7)?.into(), part(8..10)?.into())
}

/// A time begins with the digits before the first colon.
fn split_time(text: &str) -> (&str, Option<&str>) {
    let Some((before, _)) = text.split_once(':') else { return (text, None) };
    let day = before.trim_end_matches(|it: char| it.is_ascii_digit());
    (day.trim_end_matches(['T', 't']), Some(&text[day.len()..]))
}

type Clock = (NaiveTime, Option<FixedOffset>);

fn read_clock(text: &str) -> Option<Clock> {
    // Newer systems put a narrow space before AM and PM, which chrono takes as any other.
    let formats = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
    let formats = &formats[if text.contains(['M', 'm']) { 0 } else { 2 }..];
    let (time, rest) =
        formats.iter().find_map(|format| NaiveTime::parse_and_remainder(text, format).ok())?;
    let offset = match rest.trim() {
        "" => None,
        "Z" | "z" | "UTC" | "GMT" => FixedOffset::east_opt(0),
        hours if hours.len() == 3 => Some(format!("{hours}:00").parse().ok()?),
        offset if offset.len() <= 6 => Some(offset.parse().ok()?),
        _ => return None,
    };
    Some((time, offset))
}

/// A date's three parts, as written.
struct Day<'a> {
    parts: [&'a str; 3],
    /// Set if the spelling alone shows it.
    order: Option<DateOrder>,
    may_be_year_first: bool,
}

impl<'a> Day<'a> {
    fn split(text: &'a str, given: Option<DateOrder>) -> Option<Self> {
        let mut words = text
            .split([' ', '\u{a0}', '/', '-', '.', ','])
            .filter(|word| !["", "at", "of"].contains(word) && word.parse::<Weekday>().is_err());
        let parts = match [words.next()?, words.next().unwrap_or(""), words.next().unwrap_or("")] {
            [all, "", ""] if all.len() == 8 => [all.get(..4)?, all.get(4..6)?, all.get(6..)?],
            parts => parts,
        };
        let order = if parts[0].len() == 4 && parts[0].parse::<u32>().is_ok() {
            Some(DateOrder::Ymd)
        } else if month_named(parts[0]).is_some() {
            Some(DateOrder::Mdy)
        } else if month_named(parts[1]).is_some() || text.contains('.') && given.is_none() {
            // Where dates have dots, the day comes first.
            Some(DateOrder::Dmy)
        } else {
            None
        };
        let may_be_year_first = given.is_some() || text.contains('-');
        words.next().is_none().then_some(Self { parts, order, may_be_year_first })
    }

    fn read(&self, order: DateOrder) -> Option<NaiveDate> {
        let [first, second, third] = self.parts;
        let (year, month, day) = match self.order.unwrap_or(order) {
            DateOrder::Dmy => (third, second, first),
            DateOrder::Mdy => (third, first, second),
            DateOrder::Ymd if self.order.is_some() || self.may_be_year_first => {
                (first, second, third)
            }
            DateOrder::Ymd => return None,
        };
        let year = match (year.len(), year.parse().ok()?) {
            (4, year) => year,
            (2, year @ 70..) => 1900 + year,
            (2, year) => 2000 + year,
            _ => return None,
        };
        let month = month.parse().ok().or_else(|| month_named(month))?;
        let day =
            ["st", "nd", "rd", "th"].iter().find_map(|it| day.strip_suffix(it)).unwrap_or(day);
        NaiveDate::from_ymd_opt(year, month, day.parse().ok()?)
    }
}

fn month_named(word: &str) -> Option<u32> {
    let word = if word.eq_ignore_ascii_case("sept") { "sep" } else { word };
    word.parse::<Month>().ok().map(|month| month.number_from_month())
}
