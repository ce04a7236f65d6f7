//! A workbook's value as the text that its sheet shows.

use calamine::{DataRef, ExcelDateTime};
use chrono::NaiveTime;

use super::{Cell, Kind};

/// A spreadsheet keeps 15 digits of a number, and turns the rest to zeros.
const EXACT_BELOW: f64 = 1e15;
const DAYS_TO_YEAR_10000: f64 = 2_958_466.0;

pub fn read(value: &DataRef, format: &str) -> Cell {
    let text = |text: &str| Cell::new(Kind::Text, text);
    match value {
        DataRef::Empty => text(""),
        DataRef::SharedString(it) => text(it),
        DataRef::String(it) | DataRef::DateTimeIso(it) | DataRef::DurationIso(it) => text(it),
        DataRef::Bool(it) => text(if *it { "TRUE" } else { "FALSE" }),
        DataRef::Int(it) => number(*it as f64, format),
        DataRef::Float(it) => number(*it, format),
        DataRef::DateTime(it) => match date(it, format) {
            Some(date) => Cell::new(Kind::Date, date),
            None => Cell::new(Kind::Fault, "the cell's date is out of range"),
        },
        DataRef::Error(it) => Cell::new(Kind::Fault, format!("the cell shows the error {it}")),
    }
}

fn number(value: f64, format: &str) -> Cell {
    if value.abs() >= EXACT_BELOW {
        let fault = "a spreadsheet keeps only 15 digits of a number; enter this one as text";
        return Cell::new(Kind::Fault, fault);
    }
    // Rounded to those digits, as the sheet shows it: 0.1 + 0.2 is saved as 0.30000000000000004.
    let value = format!("{value:.14e}").parse().unwrap_or(value);
    Cell::new(Kind::Number, as_code(value, format).unwrap_or_else(|| value.to_string()))
}

/// A format of zeros and literals, such as `00000\-0000` or `"INV-"0000`, is how sheets keep a
/// postcode or an account whole.
fn as_code(value: f64, format: &str) -> Option<String> {
    // What stands before each digit, and after the last.
    let mut literals = vec![String::new()];
    let mut signs = format.chars();
    while let Some(sign) = signs.next() {
        let literal = literals.last_mut()?;
        match sign {
            '0' => literals.push(String::new()),
            '\\' => literal.extend(signs.next()),
            '"' => literal.extend(signs.by_ref().take_while(|it| *it != '"')),
            '-' | ' ' | '(' | ')' => literal.push(sign),
            ';' => break,
            _ => return None,
        }
    }
    let width = literals.len() - 1;
    // With a single zero, the literal is more likely a unit or a currency.
    let is_code = width > 1 || width == 1 && literals[0].ends_with('-');
    (is_code && value >= 0.0 && value.fract() == 0.0).then_some(())?;
    let digits = format!("{value:0width$}");
    let (surplus, digits) = digits.split_at(digits.len() - width);
    let rest = digits.chars().zip(&literals[1..]).map(|(digit, after)| format!("{digit}{after}"));
    Some(format!("{}{surplus}{}", literals[0], rest.collect::<String>()))
}

fn date(value: &ExcelDateTime, format: &str) -> Option<String> {
    // calamine panics at a number far out of range.
    (0.0..DAYS_TO_YEAR_10000).contains(&value.as_f64()).then_some(())?;
    if value.is_duration() || value.as_f64() < 1.0 {
        let seconds = u64::try_from(value.as_duration()?.num_seconds()).ok()?;
        return Some(format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60));
    }
    let time = value.as_datetime()?;
    let has_time = time.time() != NaiveTime::MIN || format.contains(':');
    Some(if has_time { time.to_string() } else { time.date().to_string() })
}
