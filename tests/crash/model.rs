//! What a lock service may do, stated without any of the product's code.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

pub const CAPACITY: usize = 3;

/// A job's name says what kind it is, since the history does not.
pub const SHARED: &str = "shared";
/// The two kinds that can expire: claims from the distant past, and those of `with`.
pub const STALE: &str = "stale";
pub const WITH: &str = "with";

pub fn text<'a>(line: &'a Value, field: &str) -> &'a str {
    line[field].as_str().unwrap_or_else(|| panic!("no {field} in {line}"))
}

pub fn paths(line: &Value) -> impl Iterator<Item = &str> {
    line["paths"].as_array().into_iter().flatten().map(|path| path.as_str().unwrap())
}

fn conflict(a: &Value, b: &Value) -> bool {
    let covers = |a: &str, b: &str| a == b || a.ends_with('/') && b.starts_with(a);
    let overlap = paths(a).any(|a| paths(b).any(|b| covers(a, b) || covers(b, a)));
    overlap && ![a, b].iter().all(|line| text(line, "job").starts_with(SHARED))
}

/// Reservations and slots that are held at one time.
#[derive(Default)]
pub struct Holders(pub BTreeMap<(String, bool), Value>);

impl Holders {
    fn key(line: &Value) -> (String, bool) {
        (text(line, "job").to_owned(), line["semaphore"].is_string())
    }

    /// Takes a receipt, a line of `list` or an event, if nothing that is held is in its way.
    pub fn admit(&mut self, line: &Value) {
        let rival = self.0.values().find(|held| conflict(held, line));
        assert!(rival.is_none(), "two conflicting holders: {line} and {}", rival.unwrap());
        assert!(self.0.insert(Self::key(line), line.clone()).is_none(), "granted twice: {line}");
        assert!(self.0.keys().filter(|(_, slot)| *slot).count() <= CAPACITY, "over capacity: {line}");
    }

    pub fn dismiss(&mut self, line: &Value) {
        let held = self.0.remove(&Self::key(line)).unwrap_or_else(|| panic!("not held: {line}"));
        assert_eq!(held["acquisition"], line["acquisition"]);
    }
}

/// Checks the whole history, and that every receipt has its place in it. Gives who is left holding.
pub fn replay(events: &[Value], receipts: &[Value]) -> Holders {
    let (mut holders, mut places) = (Holders::default(), HashMap::new());
    for (at, event) in events.iter().enumerate() {
        assert_eq!(event["seq"], at + 1, "a hole in the history");
        match text(event, "action") {
            "claimed" | "acquired" => {
                holders.admit(event);
                places.entry(text(event, "acquisition")).or_insert(at);
            }
            "released" => holders.dismiss(event),
            "evicted" | "swept" => {
                assert!(
                    [STALE, WITH].iter().any(|kind| text(event, "job").starts_with(kind)),
                    "it was live: {event}"
                );
                holders.dismiss(event);
            }
            "extended" => assert!(holders.0.contains_key(&Holders::key(event)), "not held: {event}"),
            action => assert_eq!((action, at), ("created", 0)),
        }
    }
    let place =
        |receipt| *places.get(text(receipt, "acquisition")).unwrap_or_else(|| panic!("lost: {receipt}"));
    let fences =
        BTreeMap::from_iter(receipts.iter().map(|receipt| (place(receipt), receipt["fence"].as_u64())));
    assert!(
        fences.values().is_sorted_by(|earlier, later| earlier < later),
        "a fence was not above all before it"
    );
    holders
}
