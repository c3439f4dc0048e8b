//! The kept history.

use serde_json::{Value, json};

use crate::common::Sandbox;
use crate::support::{NOW, columns, many_jobs, sandbox};

#[test]
fn each_job_that_a_transaction_touches_has_an_event_with_removals_first() {
    let mut sandbox = sandbox();
    let batch = "job: new\nholder: h\npaths:\nn\n\njob: a\nholder: h\npaths:\nx\n";
    let mut seen = 0;
    for (now, command, events) in [
        (0, "claim --job a --holder h --ttl 5 a", "claimed a"),
        (0, "claim --job old --holder h --ttl 5 x", "claimed old"),
        (0, "claim --job kid --holder h --parent old k", "claimed kid"),
        (0, "extend --job a --ttl 60", "extended a"),
        (0, "claim --job refused --holder h x", ""),
        (0, "release --job absent", ""),
        (5, "batch", "replaced a, evicted old, evicted kid, claimed new, claimed a"),
        (5, "claim --job kid --holder h --parent a k", "claimed kid"),
        (5, "release --job a --job new", "released a, released kid, released new"),
        (5, "sem create gpu --capacity 2", "created gpu"),
        (5, "sem acquire gpu --job s --holder h --ttl 1", "acquired s gpu"),
        (6, "sem acquire gpu --job t --holder h --ttl 1", "evicted s gpu, acquired t gpu"),
        (6, "claim --job b --holder h --ttl 1 b", "claimed b"),
        (7, "sweep", "swept b, swept t gpu"),
        (7, "with --job w --sem gpu w -- true", "claimed w, acquired w gpu, released w, released w gpu"),
        (7, "sem delete gpu", "deleted gpu"),
    ] {
        sandbox.at(NOW + now).feed(command, batch);
        let new = sandbox.run(&format!("log --since {seen}")).ok().out();
        assert_eq!(columns(&new, "action job semaphore").join(", "), events, "{command}");
        for event in new {
            seen += 1;
            assert_eq!([&event["seq"], &event["at"]], [seen, NOW + now]);
        }
    }
    assert_eq!(sandbox.run("log").ok().out().len() as u64, seen);
}

#[test]
fn an_event_shows_sixteen_paths_and_counts_the_rest() {
    let sandbox = sandbox();
    let paths: Vec<String> = (10..30).map(|number| format!("p{number}")).collect();
    let acquisition = &sandbox.hold(&format!("j h {}", paths.join(" "))).one()["acquisition"];
    let wanted = format!(
        r#"{{"event":"log","seq":1,"at":{NOW},"action":"claimed","job":"j","holder":"h","acquisition":{acquisition},"paths":{},"more":4}}"#,
        json!(paths[..16])
    );
    assert_eq!(sandbox.run("log").ok().stdout.trim_end(), wanted);
    sandbox.hold(&format!("j h {}", paths[..16].join(" ")));
    assert_eq!(sandbox.run("log --since 2").ok().one().get("more"), None);
}

#[test]
fn no_store_has_no_history() {
    let sandbox = sandbox();
    for command in ["log", "log --since 0", "log --since 9223372036854775807"] {
        assert_eq!(sandbox.run(command).ok().stdout, "");
    }
    sandbox.run("log --since -1").fails("usage", "--since");
    assert!(sandbox.has_no_store());
}

#[test]
fn a_store_that_cannot_be_read_is_not_an_empty_history() {
    let sandbox = sandbox();
    sandbox.hold("j h x");
    sandbox.ruin_store();
    sandbox.run("log").fails("store-read", "");
}

/// Read from a file, since holding so many lines to the schema is slow.
fn numbers(sandbox: &Sandbox) -> Vec<u64> {
    sandbox.sh("git locks log > ../history").ok();
    let history = std::fs::read_to_string(sandbox.root.join("history")).unwrap();
    history
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["seq"].as_u64().unwrap())
        .collect()
}

#[test]
fn the_newest_ten_thousand_are_kept_and_a_gap_names_the_rest() {
    let sandbox = sandbox();
    sandbox.write("jobs", many_jobs("j", 500));
    sandbox.sh("git locks batch < jobs > receipts").ok();
    let renew = "git locks extend --ttl 60 --stdin < receipts > /dev/null";
    sandbox.sh(&format!("for round in $(seq 23); do {renew} || exit; done")).ok();
    // Small transactions forget the most eagerly.
    sandbox.sh("for round in $(seq 60); do git locks extend --ttl 60 --job j0 || exit; done").ok();

    let (kept, newest) = (numbers(&sandbox), 12_060);
    let oldest = kept[0];
    assert!(kept.iter().copied().eq(oldest..=newest));
    assert!((10_000..11_000).contains(&kept.len()), "{} events are kept", kept.len());

    let start = |since: u64| sandbox.sh(&format!("git locks log --since {since} | head -n 2")).ok().out();
    for since in [0, 7, oldest - 2] {
        let lines = start(since);
        assert_eq!(lines[0], json!({"event": "gap", "from": since + 1, "to": oldest - 1}));
        assert_eq!(lines[1]["seq"], oldest);
    }
    // Some of these are at the edge of a stored page.
    for since in [oldest - 1, oldest].into_iter().chain(newest - 100..newest) {
        assert_eq!(start(since)[0]["seq"], since + 1);
    }
    assert!(start(newest).is_empty() && start(newest + 1).is_empty());
    sandbox.assert_healthy();
}
