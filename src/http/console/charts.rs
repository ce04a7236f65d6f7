//! A queue's activity as SVG. Only the shapes stretch with the page; the text is HTML.

use std::time::Duration;

use maud::{Markup, html};
use prost_types::Timestamp;

use super::show::{count, roughly, short_time};
use crate::{files::Zone, proto::ActivityBucket};

const MAX_STEPS: usize = 64;
/// Of a step, and of a plot, in the plot's own units.
const WIDTH: usize = 10;
const HEIGHT: f64 = 100.0;

/// Some buckets, together.
#[derive(Default)]
pub struct Step {
    start: Option<Timestamp>,
    created: i64,
    processed: i64,
    failed: i64,
    wait: Mean,
    handling: Mean,
}

#[derive(Clone, Copy, Default)]
struct Mean {
    seconds: f64,
    items: i64,
}

impl Mean {
    fn add(&mut self, mean: Option<prost_types::Duration>, items: i64) {
        if let Some(mean) = mean.and_then(|mean| Duration::try_from(mean).ok()) {
            self.seconds += mean.as_secs_f64() * items as f64;
            self.items += items;
        }
    }

    fn value(self) -> f64 {
        self.seconds / self.items.max(1) as f64
    }

    fn text(self) -> String {
        if self.items == 0 { "–".to_owned() } else { span(self.value()) }
    }
}

fn span(seconds: f64) -> String {
    roughly(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

fn merged(buckets: &[ActivityBucket]) -> Step {
    let mut step = Step { start: buckets.first().and_then(|it| it.start_time), ..Step::default() };
    for bucket in buckets {
        step.created += bucket.created;
        step.processed += bucket.processed;
        step.failed += bucket.failed;
        step.wait.add(bucket.mean_wait, bucket.processed);
        step.handling.add(bucket.mean_handling, bucket.processed);
    }
    step
}

fn steps(buckets: &[ActivityBucket], most: usize) -> Vec<Step> {
    buckets.rchunks(buckets.len().div_ceil(most).max(1)).rev().map(merged).collect()
}

/// From the base line up or, for a negative height, down. The smallest is still seen.
fn bars(base: f64, heights: impl Iterator<Item = f64>) -> String {
    let bar = |(index, height): (usize, f64)| {
        let height = height.abs().max(1.5).copysign(height);
        format!("M{} {base:.1}v{:.1}h{}V{base:.1}z", index * WIDTH + 1, -height, WIDTH - 2)
    };
    heights.enumerate().filter(|(_, height)| *height != 0.0).map(bar).collect()
}

fn plot(steps: &[Step], label: &str, shapes: Markup) -> Markup {
    html! {
        svg viewBox={ "0 -2 " (steps.len() * WIDTH) " " (HEIGHT + 4.0) } preserveAspectRatio="none"
            role="img" aria-label=(label) { (shapes) }
    }
}

fn tips(steps: &[Step], zone: Zone, text: impl Fn(&Step) -> String) -> Markup {
    html! {
        @for (index, step) in steps.iter().enumerate() {
            @if step.created + step.processed + step.failed > 0 {
                rect.tip x=(index * WIDTH) width=(WIDTH) height=(HEIGHT) {
                    title { (short_time(step.start, zone)) ": " (text(step)) }
                }
            }
        }
    }
}

fn flow_text(step: &Step) -> String {
    let [created, processed, failed] = [step.created, step.processed, step.failed].map(count);
    format!("{created} added, {processed} processed, {failed} failed")
}

/// Items in are a line, and items out are bars: processed above the base line, and failed below.
fn flow_shapes(steps: &[Step]) -> (Markup, i64) {
    let top = steps.iter().map(|it| it.created.max(it.processed)).max().unwrap_or(0);
    let bottom = steps.iter().map(|it| it.failed).max().unwrap_or(0);
    let unit = HEIGHT / (top.max(1) + bottom) as f64;
    let base = HEIGHT - bottom as f64 * unit;
    let levels = steps.iter().map(|it| format!("V{:.1}h{WIDTH}", base - it.created as f64 * unit));
    let shapes = html! {
        path.base d={ "M0 " (format!("{base:.1}")) "H" (steps.len() * WIDTH) } {}
        path.out d=(bars(base, steps.iter().map(|it| it.processed as f64 * unit))) {}
        path.failed d=(bars(base, steps.iter().map(|it| -it.failed as f64 * unit))) {}
        @if let Some(first) = steps.first().filter(|_| steps.iter().any(|it| it.created > 0)) {
            path.added d={
                "M0 " (format!("{:.1}", base - first.created as f64 * unit))
                (String::from_iter(levels))
            } {}
        }
    };
    (shapes, top)
}

pub fn trend(buckets: &[ActivityBucket]) -> Markup {
    let (steps, text) = (steps(buckets, 21), flow_text(&merged(buckets)));
    html! { .trend title=(text) { (plot(&steps, &text, flow_shapes(&steps).0)) } }
}

fn axis(steps: &[Step], zone: Zone) -> Markup {
    let start = steps.first().and_then(|step| step.start);
    html! { .axis { span { (short_time(start, zone)) } span { "now" } } }
}

pub fn flow(buckets: &[ActivityBucket], zone: Zone) -> Markup {
    let (steps, total) = (steps(buckets, MAX_STEPS), merged(buckets));
    let (shapes, top) = flow_shapes(&steps);
    let starts = Vec::from_iter(steps.iter().rev().take(2).filter_map(|step| step.start));
    let step = if let [last, before] = starts[..] { last.seconds - before.seconds } else { 60 };
    let step = if step == 60 { "minute".to_owned() } else { span(step as f64) };
    html! {
        ul.legend {
            li.added { b { (count(total.created)) } " added" }
            li.out { b { (count(total.processed)) } " processed" }
            li.failed { b { (count(total.failed)) } " failed" }
        }
        .plot {
            span.top {
                @if top > 0 { "peak " (count(top)) " per " (step) } @else { "Nothing in this time" }
            }
            (plot(&steps, &flow_text(&total), html! { (shapes) (tips(&steps, zone, flow_text)) }))
        }
        (axis(&steps, zone))
    }
}

/// Each has its own scale, since an item may wait for hours and be handled in a second.
pub fn times(buckets: &[ActivityBucket], zone: Zone) -> Markup {
    let (steps, total) = (steps(buckets, MAX_STEPS), merged(buckets));
    let one = |name: &str, mean: fn(&Step) -> Mean| {
        let values = || steps.iter().map(|step| mean(step).value());
        let top = values().fold(0.0, f64::max);
        let heights = values().map(|value| if top > 0.0 { value / top * HEIGHT } else { 0.0 });
        let shapes = html! {
            path.base d={ "M0 " (HEIGHT) "H" (steps.len() * WIDTH) } {}
            path.out d=(bars(HEIGHT, heights)) {}
            (tips(&steps, zone, |step| mean(step).text()))
        };
        let text = mean(&total).text();
        html! {
            p.caption {
                span { (name) " " b { (text) } }
                @if top > 0.0 { span { "peak " (span(top)) } }
            }
            .plot.half { (plot(&steps, &format!("{name} {text}"), shapes)) }
        }
    };
    html! {
        (one("Mean wait", |step| step.wait))
        (one("Mean handling", |step| step.handling))
        (axis(&steps, zone))
    }
}

/// A bar in parts, each with its class. The text beside it must say the same.
pub fn meter(parts: &[(&str, i64)], whole: i64) -> Markup {
    let share = |count: i64| format!("{:.1}", count as f64 * 100.0 / whole.max(1) as f64);
    html! {
        svg.meter viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
            @for (index, (class, count)) in parts.iter().enumerate() {
                @let before = parts[..index].iter().map(|(_, count)| count).sum();
                rect class=(class) x=(share(before)) width=(share(*count)) height="1" {}
            }
        }
    }
}
