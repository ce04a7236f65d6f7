//! What the listener is carrying, as metrics.

use std::{fmt, sync::Arc};

use prometheus_client::{collector::Collector, encoding::DescriptorEncoder, metrics::MetricType};

use super::Admission;

pub struct Gauges(pub Arc<Admission>);

impl Collector for Gauges {
    fn encode(&self, mut page: DescriptorEncoder) -> fmt::Result {
        let (now, limits) = (self.0.traffic(), self.0.limits);
        for (name, help, value) in [
            ("connections", "Open connections.", now.connections),
            ("connections_limit", "The most connections that it takes.", limits.connections),
            ("open_calls", "Calls in progress, with watchers and dequeues.", now.calls),
            ("watchers", "Open Watch streams.", now.watchers),
            ("dequeues", "Dequeue calls that are waiting or in progress.", now.dequeues),
            ("request_bytes", "The size of the requests in progress.", now.request_bytes),
            (
                "unsent_bytes",
                "The size of the replies that clients have yet to read.",
                now.unsent_bytes,
            ),
        ] {
            page.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Gauges {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.traffic().fmt(formatter)
    }
}
