//! check, claim and release, beside an empty process and two durable stores that a script could use instead.

use crate::measure::{Report, Samples, time};
use crate::peers::{Running, free_port};
use crate::place::{Bench, USUAL, path, scattered};

pub fn run(bench: &Bench, report: &mut Report) {
    let (place, port) = (bench.holding(USUAL), free_port());
    let sqlite = |sql: &str| {
        let mut command = place.command("sqlite3", "../locks.db");
        command.arg(sql);
        command
    };
    let redis = |words: &str| place.command("redis-cli", &format!("-e -h 127.0.0.1 -p {port} {words}"));
    let durable = format!("--bind 127.0.0.1 --port {port} --dir .. --appendonly yes --appendfsync always");
    let _server = Running::serve(&mut place.command("redis-server", &durable), &mut redis("PING"));

    let rows = Vec::from_iter((0..USUAL).map(|number| format!("('{}', 'crowd', 1)", path(number)))).join(",");
    let table = "CREATE TABLE locks (path TEXT PRIMARY KEY, holder TEXT, expires INTEGER) WITHOUT ROWID";
    time(&mut sqlite(&format!("{table}; INSERT INTO locks VALUES {rows}")), 0);
    time(
        &mut redis(
            &(0..USUAL).fold("MSET".to_owned(), |words, number| format!("{words} {} crowd", path(number))),
        ),
        0,
    );

    let samples = Samples::collect(1000, |round, number| {
        let held = path(scattered(number, USUAL));
        let free = format!("{held}.new");
        round.in_turn(
            number,
            [
                ("empty static Rust program", place.command(&bench.empty, ""), 0),
                ("check", place.locks(&format!("check {held}")), 1),
                ("sqlite3 select", sqlite(&format!("SELECT * FROM locks WHERE path = '{held}'")), 0),
                ("redis-cli GET", redis(&format!("GET {held}")), 0),
            ],
        );
        round.in_turn(
            number,
            [
                ("claim", place.locks(&format!("claim --job job-{number}-new --holder me {free}")), 0),
                ("sqlite3 insert", sqlite(&format!("INSERT INTO locks VALUES ('{free}', 'me', 1)")), 0),
                ("redis-cli SET NX", redis(&format!("SET {free} me NX EX 14400")), 0),
            ],
        );
        round.in_turn(
            number,
            [
                ("release", place.locks(&format!("release --job job-{number}-new")), 0),
                ("sqlite3 delete", sqlite(&format!("DELETE FROM locks WHERE path = '{free}'")), 0),
                ("redis-cli DEL", redis(&format!("DEL {free}")), 0),
            ],
        );
    })
    .print("500 locks held, static build, every write durable");

    report.at_most("check / empty process", samples.ratio("check", "empty static Rust program"), 1.4);
    for (ours, peers) in [
        ("check", ["sqlite3 select", "redis-cli GET"]),
        ("claim", ["sqlite3 insert", "redis-cli SET NX"]),
        ("release", ["sqlite3 delete", "redis-cli DEL"]),
    ] {
        let faster = samples.ratio(peers[0], ours).min(samples.ratio(peers[1], ours));
        report.at_least(&format!("faster peer / {ours}"), faster, 2.0);
    }
    report.at_most(
        "claim's mean / its median, 500 held",
        samples.mean("claim") / samples.median("claim"),
        1.25,
    );

    // Each claim that stays leaves one more file for the next settling to sync.
    let kept = Samples::collect(1000, |round, number| {
        round.time(
            "claim",
            &mut place.locks(&format!("claim --job kept-{number} --holder me {}.kept", path(number))),
        );
    })
    .print("claims that are not released");
    report.at_most(
        "claim's mean / its median, none released",
        kept.mean("claim") / kept.median("claim"),
        1.25,
    );
}
