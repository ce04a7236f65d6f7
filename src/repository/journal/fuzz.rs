use proptest::{collection::vec, option, prelude::*};
use prost::Message;

use super::{pack, unpack};
use crate::{
    domain::{Counters, Event, EventFilter},
    fuzz,
    proto::{EventType, Failure},
};

/// Keys of fields, and the parts of a long varint or length.
const WORDS: &[&str] = &["\x08", "\x10", "\x22", "\x3a", "\x60", "\x7f", "ÿÿÿÿ\x7f"];

fn event() -> impl Strategy<Value = Event> {
    let texts = ("[aé\\x00]{0,9}", option::of("[aé]{0,9}"));
    (any::<(i64, i64, [u8; 16])>(), 0..30, 0..8, texts).prop_map(
        |((sequence, time, id), event_type, error_kind, (notes, message))| Event {
            sequence,
            time,
            item_id: id.into(),
            event_type,
            error_kind,
            notes,
            failure: message.map(|message| Box::new(Failure { message, ..Failure::default() })),
            ..Event::default()
        },
    )
}

#[test]
fn packed_events() {
    let inputs = (vec(event(), 0..4), fuzz::mutation(WORDS));
    fuzz::run("journal rows", 1000, inputs, |(events, mutation)| {
        let packed = pack(&events);
        assert_eq!(format!("{:?}", unpack(&packed).unwrap()), format!("{events:?}"));

        let damaged = mutation.apply(&packed);
        let events = unpack(&damaged).unwrap_or_default();
        assert!(events.iter().map(|event| 1 + event.text_size()).sum::<usize>() <= damaged.len());
        assert!(events.iter().all(|event| !EventFilter::new(&[], &[]).includes(event)));
    });
}

#[test]
fn counters() {
    let parts = (any::<(i64, i64, Option<i64>)>(), vec(any::<i64>(), 0..3), vec(0..128_u8, 0..6));
    let inputs = (parts, fuzz::mutation(WORDS));
    fuzz::run(
        "counters",
        1000,
        inputs,
        |(((time, event_nonce, item_timer), ticks, counts), mutation)| {
            let mut counters =
                Counters { time, event_nonce, item_timer, ticks, ..Counters::default() };
            counters
                .counts
                .merge(&[&[0x0A, counts.len() as u8], &counts[..]].concat()[..])
                .unwrap();
            assert_eq!(counters.counts.total(), counts.into_iter().map(i64::from).sum::<i64>());
            let stored = counters.encode_to_vec();
            assert_eq!(
                format!("{:?}", Counters::decode(&stored[..]).unwrap()),
                format!("{counters:?}")
            );

            // What is read once must be written and read again unchanged.
            if let Ok(damaged) = Counters::decode(&mutation.apply(&stored)[..]) {
                let again = Counters::decode(&damaged.encode_to_vec()[..]).unwrap();
                assert_eq!(again.counts.describe(), damaged.counts.describe());
                assert_eq!(again.encode_to_vec(), damaged.encode_to_vec());
            }
        },
    );
}

#[test]
fn an_event_with_a_damaged_type_passes_for_no_other() {
    let filter = EventFilter::new(&[EventType::ItemCreated], &[]);
    for event_type in [64, -64].map(|offset| EventType::ItemCreated as i32 + offset) {
        assert!(!filter.includes(&Event { event_type, ..Event::default() }));
    }
}
