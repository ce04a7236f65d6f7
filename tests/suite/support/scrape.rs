//! A server's metrics, and its answers to probes.

use std::collections::BTreeMap;

use axum::http::Method;

use super::{Api, HttpCall, eventually};

/// Values by their series, as the page writes it: `workqueue_queue_items{queue="A",state="error"}`.
#[derive(Debug)]
pub struct Scrape(pub BTreeMap<String, f64>);

impl Scrape {
    pub async fn of(call: HttpCall) -> Self {
        let reply = call.send().await;
        let (status, page) = (reply.status, reply.text().await);
        assert_eq!(status, 200, "{page}");
        let mut samples = BTreeMap::new();
        for line in page.lines().filter(|line| !line.starts_with('#')) {
            let (series, value) = line.rsplit_once(' ').expect(line);
            let earlier = samples.insert(series.to_owned(), value.parse().expect(line));
            assert_eq!(earlier, None, "{series} is there twice");
        }
        Self(samples)
    }

    /// `series` is without the prefix `workqueue_`.
    pub fn find(&self, series: &str) -> Option<f64> {
        self.0.get(&format!("workqueue_{series}")).copied()
    }

    #[track_caller]
    pub fn get(&self, series: &str) -> f64 {
        self.find(series).unwrap_or_else(|| panic!("no {series} in {self:#?}"))
    }
}

impl Api {
    pub fn http_get(&self, path: &str) -> HttpCall {
        HttpCall::new(self.address(), path, "").method(Method::GET)
    }

    pub async fn scrape(&self) -> Scrape {
        Scrape::of(self.http_get("/metrics")).await
    }

    pub async fn metric_becomes(&self, series: &str, value: f64) {
        eventually(series, async || self.scrape().await.find(series) == Some(value)).await;
    }
}
