use proptest::{prelude::*, sample::select};
use uuid::Uuid;

use super::page_token::*;
use crate::{
    domain::{ItemKey, Rank},
    fuzz,
    proto::ItemOrder,
};

const ORDERS: &[ItemOrder] = &[ItemOrder::OldestFirst, ItemOrder::NewestFirst, ItemOrder::NextUp];

fn rank() -> impl Strategy<Value = Rank> {
    any::<(i32, i64, i64)>().prop_map(|(priority, due, key)| Rank {
        priority,
        due,
        item: ItemKey(key),
    })
}

#[test]
fn page_tokens() {
    let (item, order) = (Uuid::max(), ItemOrder::NextUp);
    let names = "[a-zé😀: ]{1,40}";
    fuzz::token("queue pages", names, |it| after_queue(it), |it| read_queue(it).ok()?);
    fuzz::token("item pages", rank(), |it| after_item(order, *it), |it| read_item(it, order).ok()?);
    let versions = 1..=i64::MAX;
    fuzz::token(
        "event pages",
        versions,
        |it| after_event(item, *it),
        |it| read_event(it, item).ok()?,
    );
    fuzz::token("batch pages", any::<i64>(), |it| after_batch(*it), |it| read_batch(it).ok()?);
}

#[test]
fn a_page_token_fits_only_its_own_list() {
    let inputs = ("[a-z]{1,30}", select(ORDERS), rank(), 1..=i64::MAX);
    fuzz::run("pages of other lists", 500, inputs, |(name, order, place, number)| {
        let items = [Uuid::from_u128(1), Uuid::from_u128(2)];
        let lists_that_take = |token: &str| {
            usize::from(read_queue(token).is_ok())
                + ORDERS.iter().filter(|order| read_item(token, **order).is_ok()).count()
                + items.iter().filter(|item| read_event(token, **item).is_ok()).count()
                + usize::from(read_batch(token).is_ok())
        };
        for token in [
            after_queue(&name),
            after_item(order, place),
            after_event(items[0], number),
            after_batch(number),
        ] {
            assert_eq!(lists_that_take(&token), 1, "{token}");
        }
    });
}

#[test]
fn the_page_after_a_queue_with_a_name_of_two_letters_is_no_page_of_batches() {
    assert!(read_batch(&after_queue("HR")).is_err());
}
