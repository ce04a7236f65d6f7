//! Numbers as people write them.

use serde::Serialize;

use super::convention::Convention;
use crate::files::{
    currency::{CURRENCY_SIGNS, is_currency},
    read::{Cell, Kind},
};

/// Besides the point or comma that is not the decimal mark.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    Point,
    Comma,
}

pub struct Numbers {
    mark: Convention<DecimalMark>,
    /// The file's first. Dropping a second one would lose what tells amounts apart.
    currency: Option<char>,
}

impl Numbers {
    pub fn new(given: Option<DecimalMark>) -> Self {
        let mark = Convention::new(given, &DecimalMark::ALL, "--decimal-mark point or comma");
        Self { mark, currency: None }
    }

    pub fn mark(&self) -> Option<DecimalMark> {
        self.mark.settled()
    }

    pub fn learn(&mut self, cell: &Cell) {
        let sign = || cell.text.chars().find(|it| CURRENCY_SIGNS.contains(it));
        self.currency = self.currency.or_else(sign);
        if cell.kind == Kind::Text && self.mark().is_none() {
            let text = self.bare(cell);
            self.mark.learn(|mark| mark.read(text.trim()));
        }
    }

    /// As JSON.
    pub fn read(&self, cell: &Cell) -> Result<String, String> {
        let text = self.bare(cell);
        self.mark.read(cell.value(), "a number", |mark| {
            if cell.kind == Kind::Number { DecimalMark::Point } else { mark }.read(text.trim())
        })
    }

    fn bare(&self, cell: &Cell) -> String {
        cell.text.replacen(self.currency.as_slice(), "", 1)
    }
}

impl DecimalMark {
    const ALL: [Self; 2] = [Self::Point, Self::Comma];

    /// The number in JSON, with every digit that it was written with.
    fn read(self, text: &str) -> Option<String> {
        let (decimal, group) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let negative = (text.strip_prefix(['-', '−']).or(text.strip_suffix('-')))
            .or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
        let text = negative.or(text.strip_prefix('+')).unwrap_or(text);
        let (text, exponent) = match text.split_once(['e', 'E']) {
            Some((text, exponent)) => (text, format!("e{}", exponent.parse::<i16>().ok()?)),
            None => (text, String::new()),
        };
        let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));

        let groups: Vec<_> = whole.split(|it| it == group || GROUP_MARKS.contains(&it)).collect();
        if let [first, middle @ .., last] = &groups[..] {
            // Groups of two are India's.
            let fits = (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|it| (2..=3).contains(&it.len()))
                && last.len() == 3;
            fits.then_some(())?;
        }
        let whole = groups.concat();
        let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
        (digits.peek().is_some() && digits.all(|it| it.is_ascii_digit())).then_some(())?;

        let sign = if negative.is_some() { "-" } else { "" };
        let whole = Some(whole.trim_start_matches('0')).filter(|it| !it.is_empty()).unwrap_or("0");
        let point = if fraction.is_empty() { "" } else { "." };
        Some([sign, whole, point, fraction, &exponent].concat())
    }
}

/// With or without a currency.
pub fn is_amount(text: &str) -> bool {
    let words: Vec<_> = text.split_whitespace().filter(|word| !is_currency(word)).collect();
    let text = words.join(" ").replace(CURRENCY_SIGNS, "");
    DecimalMark::ALL.iter().any(|mark| mark.read(text.trim()).is_some())
}

/// Of 1.23457E+19 or 1E+15, which is what a spreadsheet saves of a long number.
pub fn exponent(text: &str) -> Option<u16> {
    // This is called for every cell, and few have the sign.
    let sign = text.bytes().rev().take("+308".len()).position(|it| it == b'+')?;
    let (digits, exponent) = text.split_at(text.len() - sign - 1);
    is_amount(digits.strip_suffix('E')?).then(|| exponent.parse().ok())?
}
