//! What the fuzz targets share. Each target lies in a module named `fuzz`, beside its parser.
//!
//! The seed is fixed. `WORKQUEUE_TEST_SEED` tries another, and `WORKQUEUE_FUZZ_SCALE` multiplies
//! the number of cases. An input that fails is cut down and printed.

use std::{env, fmt, fs, time::Instant};

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};

/// An input is a few kilobytes, so only work that is out of all proportion comes near these.
const MAX_SECONDS: u64 = 30;
const MAX_KILOBYTES: u64 = 1 << 20;

const EDGES: &[&str] = &[
    "0",
    "-1",
    "00",
    "255",
    "65536",
    "1048577",
    "2147483648",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551616",
    "1e300",
    "-1e300",
    "1e-300",
    "NaN",
    "inf",
];
const ODD_TEXTS: &[&str] = &[
    "\0", "\n", "\r", "\t", " ", "\"", "\\", "é", "ß", "\u{a0}", "\u{feff}", "\u{fffd}", "٣", "😀",
];

/// `check` panics at an input that breaks a property.
pub fn run<S: Strategy>(name: &str, cases: u32, inputs: S, check: impl Fn(S::Value)) {
    let setting = |name| env::var(name).map_or(1, |value| value.parse().expect(name));
    let cases = cases * setting("WORKQUEUE_FUZZ_SCALE");
    let rng_seed = RngSeed::Fixed(setting("WORKQUEUE_TEST_SEED").into());
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        let began = Instant::now();
        check(input);
        prop_assert!(began.elapsed().as_secs() < MAX_SECONDS, "it took {:?}", began.elapsed());
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
    if cfg!(target_os = "linux") {
        assert!(peak_kilobytes().unwrap() < MAX_KILOBYTES, "{name} or another took over 1 GiB");
    }
    println!("{name}: {cases} cases");
}

fn peak_kilobytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

/// Shown as text, so that a failure can be read.
#[derive(Clone, PartialEq)]
pub struct Bytes(pub Vec<u8>);

impl fmt::Debug for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "b\"{}\"", self.0.escape_ascii())
    }
}

#[derive(Clone, Debug)]
enum Change {
    Flip(u8),
    Remove(usize),
    Repeat(usize),
    Insert(&'static str),
    /// The next run of digits becomes this.
    Renumber(&'static str),
    End,
}

/// A few changes to a sound input.
#[derive(Clone, Debug)]
pub struct Mutation(Vec<(Index, Change)>);

/// `words` are those that mean something to the parser.
pub fn mutation(words: &'static [&'static str]) -> impl Strategy<Value = Mutation> {
    let change = prop_oneof![
        3 => (0..8_u8).prop_map(Change::Flip),
        3 => (1..12_usize).prop_map(Change::Remove),
        2 => (1..40_usize).prop_map(Change::Repeat),
        5 => select(words).prop_map(Change::Insert),
        2 => select(ODD_TEXTS).prop_map(Change::Insert),
        4 => select(EDGES).prop_map(Change::Renumber),
        1 => Just(Change::End),
    ];
    vec((any::<Index>(), change), 1..4).prop_map(Mutation)
}

pub fn mutated<T: AsRef<[u8]> + fmt::Debug>(
    sound: impl Strategy<Value = T>,
    words: &'static [&'static str],
) -> impl Strategy<Value = Bytes> {
    (sound, mutation(words)).prop_map(|(sound, mutation)| Bytes(mutation.apply(sound)))
}

pub fn mutated_text<T: AsRef<[u8]> + fmt::Debug>(
    sound: impl Strategy<Value = T>,
    words: &'static [&'static str],
) -> impl Strategy<Value = String> {
    (sound, mutation(words)).prop_map(|(sound, mutation)| mutation.apply_to_text(sound))
}

impl Mutation {
    pub fn apply(&self, sound: impl AsRef<[u8]>) -> Vec<u8> {
        let mut bytes = sound.as_ref().to_vec();
        for (place, change) in &self.0 {
            let (before, rest) = bytes.split_at(place.index(bytes.len() + 1));
            let split = |length: usize| rest.split_at(length.min(rest.len()));
            bytes = match change {
                Change::Flip(bit) => {
                    let flipped = rest.first().map(|byte| byte ^ 1 << bit);
                    [before, flipped.as_slice(), split(1).1].concat()
                }
                Change::Remove(length) => [before, split(*length).1].concat(),
                Change::Repeat(length) => [before, split(*length).0, rest].concat(),
                Change::Insert(word) => [before, word.as_bytes(), rest].concat(),
                Change::Renumber(number) => {
                    let (gap, rest) =
                        split(rest.iter().take_while(|it| !it.is_ascii_digit()).count());
                    let digits = rest.iter().take_while(|it| it.is_ascii_digit()).count();
                    [before, gap, number.as_bytes(), &rest[digits..]].concat()
                }
                Change::End => before.to_vec(),
            };
        }
        bytes
    }

    pub fn apply_to_text(&self, sound: impl AsRef<[u8]>) -> String {
        String::from_utf8_lossy(&self.apply(sound)).into_owned()
    }
}

/// A token must read back as what it was made from, and not at all once it is changed.
pub fn token<S: Strategy<Value: PartialEq>>(
    name: &str,
    values: S,
    write: impl Fn(&S::Value) -> String,
    read: impl Fn(&str) -> Option<S::Value>,
) {
    let words = &["A", "AAAA", "_", "-", "=", "+", "/"];
    run(name, 500, (values, mutation(words)), |(value, mutation)| {
        let token = write(&value);
        let changed = mutation.apply_to_text(&token);
        assert_eq!(read(&token), Some(value));
        if changed != token {
            assert_eq!(read(&changed), None, "{token} as {changed}");
        }
    });
}
