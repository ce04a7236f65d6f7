//! The API's enums as people read and type them: ITEM_STATE_ON_HOLD is `on-hold`.

use std::sync::LazyLock;

use clap::{ValueEnum, builder::PossibleValue};

use crate::proto::{ErrorKind, EventType, ItemState, ReviewStatus, SlaStatus, UniqueReferences};

/// Empty for UNSPECIFIED.
pub fn word(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

/// The API's own name is taken too, so that a value can be copied from JSON.
fn possible_value(name: &'static str, prefix: &str) -> Option<PossibleValue> {
    let bare = name.strip_prefix(prefix).filter(|bare| *bare != "UNSPECIFIED")?;
    let short = bare.trim_start_matches("ITEM_").trim_end_matches("_EXCEPTION");
    let spell = |name: &str| name.to_lowercase().replace('_', "-");
    let value = PossibleValue::new(spell(short)).alias(name).alias(bare);
    Some(if short == bare { value } else { value.alias(spell(bare)) })
}

macro_rules! in_words {
    ($($name:ident $prefix:literal,)*) => {$(
        impl ValueEnum for $name {
            fn value_variants<'a>() -> &'a [Self] {
                static ALL: LazyLock<Vec<$name>> =
                    LazyLock::new(|| (1..).map_while(|number| number.try_into().ok()).collect());
                &ALL
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                possible_value(self.as_str_name(), $prefix)
            }
        }
    )*};
}

in_words! {
    ErrorKind "ERROR_KIND_",
    EventType "EVENT_TYPE_",
    ItemState "ITEM_STATE_",
    ReviewStatus "REVIEW_STATUS_",
    SlaStatus "SLA_STATUS_",
    UniqueReferences "UNIQUE_REFERENCES_",
}
