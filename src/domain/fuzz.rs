use proptest::{collection::vec, prelude::*};
use uuid::Uuid;

use super::{Cursor, ItemKey, LeaseToken, Mark, QueueKey, Trail};
use crate::fuzz;

#[test]
fn lease_tokens() {
    fuzz::token(
        "lease tokens",
        ((1..=i64::MAX).prop_map(ItemKey), any::<u128>().prop_map(Uuid::from_u128)),
        |&(item, secret)| LeaseToken { item, secret }.encode(),
        |text| LeaseToken::decode(text).map(|token| (token.item, token.secret)),
    );
}

fn cursor((queue, number, nonce, sequence): (u128, i64, i64, i64)) -> Cursor {
    Cursor {
        queue: Uuid::from_u128(queue),
        mark: Mark { number, nonce },
        sequence,
        scanned: number,
    }
}

#[test]
fn cursors() {
    let parts = (any::<u128>(), 0..=QueueKey::MAX_NUMBER, any::<i64>(), 0..=i64::MAX);
    fuzz::token("cursors", parts.prop_map(cursor), Cursor::encode, |it| Cursor::decode(it).ok());
}

/// With no checksum, the last characters were the sequence number.
#[test]
fn a_cursor_with_one_character_changed_names_no_other_place() {
    let text = cursor((1, 2, 3, 4)).encode();
    for at in 0..text.len() {
        let other = if text[at..].starts_with('A') { "w" } else { "A" };
        assert!(Cursor::decode(&[&text[..at], other, &text[at + 1..]].concat()).is_err(), "{at}");
    }
}

#[test]
fn trails() {
    let entries = vec(prop_oneof![0..3_i64, 0..=QueueKey::MAX_NUMBER], 0..9);
    fuzz::run("trails", 500, (entries, fuzz::mutation(&["\u{80}"])), |(mut entries, mutation)| {
        let mut trail = Trail::default();
        entries.iter().for_each(|entry| trail.add(*entry));
        entries.dedup();
        assert_eq!(Vec::from_iter(trail.entries()), entries);

        let damaged = Trail(mutation.apply(&trail.0));
        assert!(damaged.entries().count() <= damaged.0.len());
        assert!(damaged.entries().all(|entry| (0..=QueueKey::MAX_NUMBER).contains(&entry)));
    });
}

#[test]
fn a_damaged_trail_names_no_entry_of_another_queue() {
    let trail = Trail(vec![7, 0x80, 0x80, 0x80, 0x80, 0x80, 0x20]);
    assert_eq!(Vec::from_iter(trail.entries()), [7]);
}
