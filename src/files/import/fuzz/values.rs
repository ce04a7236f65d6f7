//! Dates and numbers.

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta};
use chrono_tz::Tz;
use proptest::{option, prelude::*, sample::select};

use crate::{
    files::{
        Zone,
        import::{DateOrder, Dates, DecimalMark, Edge, dates, numbers, numbers::Numbers},
        read::Cell,
    },
    fuzz,
};

const DAYS: &[(&str, DateOrder)] = &[
    ("%F", DateOrder::Ymd),
    ("%Y/%-m/%-d", DateOrder::Ymd),
    ("%Y%m%d", DateOrder::Ymd),
    ("%y-%m-%d", DateOrder::Ymd),
    ("%d/%m/%Y", DateOrder::Dmy),
    ("%-d-%-m-%y", DateOrder::Dmy),
    ("%d.%m.%Y", DateOrder::Dmy),
    ("%-d %b %Y", DateOrder::Dmy),
    ("%-m/%-d/%y", DateOrder::Mdy),
    ("%m-%d-%Y", DateOrder::Mdy),
    ("%A, %B %-d, %Y", DateOrder::Mdy),
];
const CLOCKS: &[&str] = &[" %R", " %T%.3f", " %-I:%M %p", " %I:%M:%S %P", "T%TZ", "T%T+00:00"];
const ZONES: &[Tz] =
    &[Tz::UTC, Tz::America__Sao_Paulo, Tz::Pacific__Apia, Tz::Australia__Lord_Howe];
const DATE_WORDS: &[&str] = &["/", "-", ".", ":", "T", "Z", "+", "PM", "Sept", "th", "9999", ":60"];
const NUMBER_WORDS: &[&str] = &[",", ".", "'", "-", "−", "+", "(", ")", "e", "E+", "$", "€", "0"];

/// A minute in 1970 to 2069, as someone writes it.
fn written_time() -> impl Strategy<Value = (NaiveDateTime, String, DateOrder)> {
    (0..36_525 * 1440_i64, select(DAYS), select(CLOCKS)).prop_map(
        |(minute, (day, order), clock)| {
            let time = NaiveDateTime::default() + TimeDelta::minutes(minute);
            (time, time.format(&[day, clock].concat()).to_string(), order)
        },
    )
}

#[test]
fn a_date_is_read_rightly_or_called_ambiguous() {
    fuzz::run("dates", 1000, written_time(), |(time, text, order)| {
        let read = |order| Dates::new(order, Zone(Some(Tz::UTC))).moment(&text, Edge::Start);
        assert_eq!(read(Some(order)).unwrap().naive_utc(), time);
        match read(None) {
            Ok(moment) => assert_eq!(moment.naive_utc(), time),
            Err(why) => assert!(why.contains("--date-order"), "{why}"),
        }
    });
}

#[test]
fn any_text_is_a_day_with_a_start_before_its_end_or_is_refused() {
    let days = (0..36_525_i64, select(DAYS)).prop_map(|(day, (format, _))| {
        (NaiveDate::default() + TimeDelta::days(day)).format(format).to_string()
    });
    let texts =
        fuzz::mutated_text(prop_oneof![days, written_time().prop_map(|it| it.1)], DATE_WORDS);
    let orders = option::of(select(DAYS).prop_map(|it| it.1));
    fuzz::run("changed dates", 3000, (texts, orders, select(ZONES)), |(text, order, zone)| {
        let mut dates = Dates::new(order, Zone(Some(zone)));
        dates.learn_if_evident(&text);
        dates.learn(&text);
        let [start, end] = [Edge::Start, Edge::End].map(|edge| dates.moment(&text, edge));
        if let (Ok(start), Ok(end)) = (start, end) {
            assert!((0..50).contains(&(end - start).num_hours()), "{start} to {end}");
            assert!((0..=9999).contains(&start.year()), "{start}");
        }
        assert!(!dates::depends_on_order(&text) || text.contains(char::is_numeric));
    });
}

/// As JSON, as someone writes it, and the mark that they use.
fn written_number() -> impl Strategy<Value = (String, String, DecimalMark)> {
    let marks = select(&[(DecimalMark::Point, ".", ","), (DecimalMark::Comma, ",", ".")][..]);
    let groups = option::of(select(&["", " ", "\u{a0}", "'"][..]));
    let signs = select(&[("", ""), ("$", ""), ("", " €"), ("-", ""), ("", "-"), ("(", ")")][..]);
    ("0|[1-9][0-9]{0,24}", "[0-9]{0,4}", marks, groups, signs).prop_map(
        |(whole, fraction, (mark, decimal, other), group, (before, after))| {
            let groups = whole.as_bytes().rchunks(3).rev().map(|it| str::from_utf8(it).unwrap());
            let grouped = Vec::from_iter(groups).join(group.unwrap_or(other));
            let (point, decimal) = if fraction.is_empty() { ("", "") } else { (".", decimal) };
            let sign = if [before, after].concat().contains(['-', '(']) { "-" } else { "" };
            let json = [sign, &whole, point, &fraction].concat();
            (json, [before, &grouped, decimal, &fraction, after].concat(), mark)
        },
    )
}

fn read_number(text: &str, mark: Option<DecimalMark>) -> Result<String, String> {
    let (cell, mut numbers) =
        (Cell { text: text.to_owned(), ..Cell::default() }, Numbers::new(mark));
    numbers.learn(&cell);
    numbers.read(&cell)
}

#[test]
fn a_number_is_read_with_every_digit_or_called_ambiguous() {
    fuzz::run("numbers", 1000, written_number(), |(json, text, mark)| {
        assert_eq!(read_number(&text, Some(mark)).unwrap(), json);
        match read_number(&text, None) {
            Ok(number) => assert_eq!(number, json),
            Err(why) => assert!(why.contains("--decimal-mark"), "{why}"),
        }
    });
}

#[test]
fn any_text_is_a_json_number_with_its_digits_or_is_refused() {
    let texts = fuzz::mutated_text(written_number().prop_map(|it| it.1), NUMBER_WORDS);
    fuzz::run("changed numbers", 3000, texts, |text| {
        let digits = |text: &str| text.replace(|it| !matches!(it, '1'..='9'), "");
        if let Ok(number) = read_number(&text, None) {
            assert!(number.parse::<serde_json::Number>().is_ok(), "{number}");
            assert_eq!(digits(&number), digits(&text));
        }
        assert!(numbers::exponent(&text).is_none() || text.contains("E+"));
    });
}
