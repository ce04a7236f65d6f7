//! Alternating rounds, their medians, and the rows of the table.

use std::time::Instant;

use anyhow::Result;

use crate::Bench;

pub const HEADER: &str =
    "| Measurement | Figure | Baseline | Must hold | Result |\n| --- | --- | --- | --- | --- |";

#[derive(Clone, Copy)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
    Free,
}

/// Which side of a comparison a round is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Baseline,
    Measured,
}

pub fn percentile(samples: &mut [f64], percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

pub fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn amount(value: f64, unit: &str) -> String {
    let decimals = if value >= 100.0 || value.fract() == 0.0 { 0 } else { 2 };
    format!("{value:.decimals$} {unit}")
}

impl Bench {
    fn row(&self, [name, figure, baseline]: [&str; 3], value: f64, unit: &str, bound: Bound) {
        let (words, limit, held) = match bound {
            Bound::AtLeast(limit) => ("at least", limit, value >= limit),
            Bound::AtMost(limit) => ("at most", limit, value <= limit),
            Bound::Under(limit) => ("under", limit, value < limit),
            Bound::Free => return println!("| {name} | {figure} | {baseline} | | |"),
        };
        self.missed.set(self.missed.get() || !held);
        let result = if held { "held" } else { "MISSED" };
        println!("| {name} | {figure} | {baseline} | {words} {limit}{unit} | {result} |");
    }

    /// Prints a figure whose bound is in its own unit.
    pub fn figure(&self, name: &str, value: f64, baseline: Option<f64>, unit: &str, bound: Bound) {
        let baseline = baseline.map(|baseline| amount(baseline, unit)).unwrap_or_default();
        self.row([name, &amount(value, unit), &baseline], value, &format!(" {unit}"), bound);
    }

    /// Measures the sides in turn. The bound is on the median of the rounds' ratios.
    pub async fn compare(
        &self,
        name: &str,
        (rounds, unit, bound): (u32, &str, Bound),
        mut measure: impl AsyncFnMut(Side) -> Result<f64>,
    ) -> Result<()> {
        let (mut baselines, mut figures, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..rounds {
            let baseline = measure(Side::Baseline).await?;
            let figure = measure(Side::Measured).await?;
            baselines.push(baseline);
            figures.push(figure);
            ratios.push(figure / baseline);
        }
        let [baseline, figure, ratio] =
            [baselines, figures, ratios].map(|mut samples| percentile(&mut samples, 50));
        let figure = format!("{}, {ratio:.2}x", amount(figure, unit));
        self.row([name, &figure, &amount(baseline, unit)], ratio, "x", bound);
        Ok(())
    }
}
