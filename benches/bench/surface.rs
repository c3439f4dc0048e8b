//! Every command, through each way of calling it, on stores of three sizes.

use std::path::Path;
use std::process::Command;

use crate::measure::{Report, Samples, time};
use crate::pipes::event;
use crate::place::{Bench, LARGE, Place, USUAL, record};

const INTERFACES: [&str; 4] = ["git locks x", "git-locks x", "git-locks-x", "static"];

/// In an order that leaves the store as it was.
const QUICK: [&str; 22] = [
    "claim --job mine --holder me mine.rs",
    "check free.rs",
    "show --job mine",
    "ttl --job mine",
    "list mine.rs",
    "extend --job mine --ttl 600",
    "release --job mine",
    "batch",
    "release --stdin",
    "with mine.rs -- true",
    "sem create gpu --capacity 2",
    "sem acquire gpu --job mine --holder me",
    "sem show gpu",
    "sem list",
    "sem release gpu --job mine",
    "sem delete gpu",
    "hook",
    "guard",
    "store",
    "version",
    "schema",
    "help",
];

/// These read all of the state, or all of the history.
const THOROUGH: [&str; 6] = ["list", "log", "sweep", "doctor", "migrate --offline", "repair --offline"];

pub fn sizes(bench: &Bench, report: &mut Report) {
    let megabytes = |file: &Path| file.metadata().expect("an executable").len() as f64 / 1e6;
    let files = bench.release.read_dir().expect("a directory").map(|entry| entry.expect("an entry").path());
    let tools =
        Vec::from_iter(files.filter(|file| !file.ends_with("git-locks")).map(|file| megabytes(&file)));
    println!("the smallest tool has {:.2} MB", tools.iter().copied().fold(f64::MAX, f64::min));
    report.at_most("MB of the largest tool", tools.into_iter().fold(0.0, f64::max), 1.0);
    report.at_most("MB of the static file", megabytes(&bench.static_file), 2.0);
}

pub fn run(bench: &Bench, _: &mut Report) {
    for held in [0, USUAL, LARGE] {
        let place = bench.holding(held);
        println!(
            "\n{:<44}{}",
            format!("{held} paths held: median ms"),
            INTERFACES.map(|name| format!("{name:>13}")).concat()
        );
        table(&place, &QUICK, 30);
        table(&place, &THOROUGH, if held == LARGE { 1 } else { 9 });
    }
}

fn table(place: &Place<'_>, commands: &[&str], rounds: usize) {
    let samples = Samples::collect(rounds, |round, _| {
        for interface in INTERFACES {
            commands.iter().for_each(|words| {
                round.add(&format!("{interface} {words}"), time(&mut call(place, interface, words), 0))
            });
        }
    });
    for words in commands {
        println!(
            "  {words:<42}{}",
            INTERFACES
                .map(|interface| format!("{:>13.2}", samples.median(&format!("{interface} {words}"))))
                .concat()
        );
    }
}

fn call(place: &Place<'_>, interface: &str, words: &str) -> Command {
    let (tool, arguments) = words.split_once(' ').unwrap_or((words, ""));
    let own = place.bench.release.join(format!("git-locks-{tool}"));
    let mut command = match interface {
        "git locks x" => place.command("git", &format!("locks {words}")),
        // version, schema and help are the dispatcher's alone.
        "git-locks-x" if own.exists() => place.command(own, arguments),
        "static" => place.locks(words),
        _ => place.command("git-locks", words),
    };
    match words {
        "batch" => command
            .stdin(place.input(&["a", "b"].map(|job| record(job, &[format!("{job}.rs")], "")).concat())),
        "release --stdin" => command.stdin(place.input("{\"job\":\"a\"}\n{\"job\":\"b\"}\n")),
        "hook" => command.stdin(event(place, "Edit", "file_path", "edited.rs")),
        _ => &mut command,
    };
    command
}
