//! Large and awkward stores, each beside the usual one.

use crate::measure::{Report, Samples, time};
use crate::place::{Bench, LARGE, Place, USUAL, jobs, path, record, scattered};

/// What a call may cost with 100,000 paths held, as a multiple of its cost with 500.
const FLAT: [(&str, f64); 4] = [("check", 1.3), ("check a prefix", 1.3), ("claim", 1.5), ("release", 1.5)];
const MEGABYTES: f64 = 5.0;

pub fn run(bench: &Bench, report: &mut Report) {
    let usual = bench.holding(USUAL);
    for (shape, each) in [("100,000 jobs", 1), ("10,000 jobs", 10), ("one job", LARGE)] {
        let large = bench.place();
        large.fill(&jobs(0..LARGE, each, path));
        let samples = Samples::collect(400, |round, number| {
            everyday(round, "500", &usual, &path(scattered(number, USUAL)));
            everyday(round, shape, &large, &path(scattered(number, LARGE)));
        })
        .print(&format!("100,000 paths held by {shape}, beside 500"));
        for (call, limit) in FLAT {
            report.at_most(
                &format!("{call}: 100,000 paths of {shape} / 500"),
                samples.ratio(&format!("{shape}: {call}"), &format!("500: {call}")),
                limit,
            );
        }
        let claim = format!("{shape}: claim");
        report.at_most(
            &format!("claim's mean / its median, {shape}"),
            samples.mean(&claim) / samples.median(&claim),
            1.25,
        );
        report.at_most(&format!("peak MB of a single-path command, {shape}"), heaviest(&large), MEGABYTES);
    }
    configurations(bench, &usual);
    awkward(bench);
}

/// The four calls that most users make, at and beside a path that is held.
pub fn everyday(round: &mut Samples, store: &str, place: &Place<'_>, held: &str) {
    let directory = held.trim_end_matches(|letter| letter != '/');
    round.time_no(&format!("{store}: check"), &mut place.locks(&format!("check {held}")));
    round.time_no(&format!("{store}: check a prefix"), &mut place.locks(&format!("check {directory}")));
    round.time(
        &format!("{store}: claim"),
        &mut place.locks(&format!("claim --job mine --holder me {held}.new")),
    );
    round.time(&format!("{store}: release"), &mut place.locks("release --job mine"));
}

/// The most memory that any such call takes, over enough of them to include settling.
fn heaviest(place: &Place<'_>) -> f64 {
    let calls = [
        (format!("check {}", path(7)), 1),
        ("claim --job mine --holder me x".to_owned(), 0),
        ("release --job mine".to_owned(), 0),
        ("with x -- true".to_owned(), 0),
    ];
    calls.iter().cycle().take(400).map(|(words, code)| place.weigh(words, "", *code).1).fold(0.0, f64::max)
}

fn configurations(bench: &Bench, usual: &Place<'_>) {
    let included = bench.holding(USUAL);
    included.write(
        "../aliases",
        &(0..100).fold("[alias]\n".to_owned(), |text, number| {
            format!("{text}\ta{number} = \"!git log -{number}\"\n")
        }),
    );
    included.write("../work", "[user]\n\temail = work@localhost\n");
    included
        .write("../.gitconfig", "[include]\n\tpath = ~/aliases\n[includeIf \"gitdir:~/\"]\n\tpath = work\n");

    let packed = bench.place();
    packed.git("config locks.store self");
    packed.fill(&jobs(0..USUAL, 1, path));
    packed.git("gc --quiet");

    let deep_path = |number: usize| format!("{}{}", "directory/".repeat(300), path(number));
    let deep = bench.place();
    deep.fill(&jobs(0..USUAL, 1, deep_path));

    Samples::collect(100, |round, number| {
        let number = scattered(number, USUAL);
        everyday(round, "usual", usual, &path(number));
        everyday(round, "~/.gitconfig with includes", &included, &path(number));
        everyday(round, "self after git gc", &packed, &path(number));
        everyday(round, "paths of 3,000 bytes and 300 levels", &deep, &deep_path(number));
    })
    .print("500 paths held, in other surroundings");
}

/// Each case is a store, and calls with their exit codes; the calls of a round leave the store as it was.
fn awkward(bench: &Bench) {
    let member = |number: usize, parent: Option<usize>| {
        record(
            &format!("job-{number}"),
            &[path(number)],
            &parent.map(|parent| format!(",\"parent\":\"job-{parent}\"")).unwrap_or_default(),
        )
    };
    let chain: String = (0..999).map(|number: usize| member(number, number.checked_sub(1))).collect();
    let wide: String = (0..=10_000).map(|number| member(number, (number > 0).then_some(0))).collect();
    let shared: String = (0..1000)
        .map(|number| record(&format!("job-{number}"), &["hot".to_owned()], ",\"shared\":true"))
        .collect();
    let last = format!("check {}", path(998));

    let join = |parent: &str| format!("claim --job mine --holder crowd --parent {parent} x");
    let leave = ("release --job mine", 0);
    case(
        bench,
        "a family 1,000 deep",
        |place| place.fill(&chain),
        &[(&last, 1), (&join("job-998"), 0), leave],
        Some("release --job job-0"),
    );
    case(
        bench,
        "a family 10,000 wide",
        |place| place.fill(&wide),
        &[(&last, 1), (&join("job-0"), 0), leave],
        Some("release --job job-0"),
    );
    case(
        bench,
        "10,000 expired locks under one prefix",
        |place| {
            _ = time(
                place.locks("batch").env("GIT_LOCKS_NOW", "1").stdin(place.input(&jobs(0..10_000, 1, path))),
                0,
            )
        },
        &[(&last, 0), ("check crates/", 0), ("claim --job mine --holder me crates/x", 0), leave],
        Some("claim --job mine --holder me crates/"),
    );
    case(
        bench,
        "1,000 shared holders of one path",
        |place| place.fill(&shared),
        &[
            ("check hot", 1),
            ("check --shared hot", 0),
            ("claim --job mine --holder me hot", 1),
            ("claim --job mine --holder me --shared hot", 0),
            leave,
        ],
        None,
    );
    case(
        bench,
        "a semaphore with 1,000 slots",
        |place| {
            place.run("sem create gpu --capacity 1000");
            (1..1000)
                .for_each(|number| place.run(&format!("sem acquire gpu --job job-{number} --holder crowd")));
        },
        &[
            ("sem acquire gpu --job mine --holder me", 0),
            ("sem acquire gpu --job late --holder me", 1),
            ("sem show gpu", 0),
            ("sem release gpu --job mine", 0),
        ],
        None,
    );
}

/// `finally` uses the store up, so it is timed once.
fn case(
    bench: &Bench,
    title: &str,
    prepare: impl Fn(&Place<'_>),
    calls: &[(&str, i32)],
    finally: Option<&str>,
) {
    let place = bench.place();
    prepare(&place);
    let mut samples = Samples::collect(30, |round, _| {
        calls.iter().for_each(|&(words, code)| round.add(words, time(&mut place.locks(words), code)))
    });
    if let Some(words) = finally {
        samples.time(words, &mut place.locks(words));
    }
    samples.print(title);
}
