//! `with` and the queue, beside flock(1) and etcd.

use std::collections::VecDeque;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::measure::{Report, Samples, milliseconds, time};
use crate::peers::{Running, free_port};
use crate::place::{Bench, Place, USUAL};

const WORKERS: usize = 16;
const CROWD: usize = 200;
/// How long workers contend, and how long waiters idle.
const SPELL: Duration = Duration::from_secs(6);

pub fn run(bench: &Bench, report: &mut Report) {
    let place = bench.holding(USUAL);
    let (clients, peers) =
        (format!("http://127.0.0.1:{}", free_port()), format!("http://127.0.0.1:{}", free_port()));
    let etcdctl = |words: &str| place.command("etcdctl", &format!("--endpoints {clients} {words}"));
    let settings = format!(
        "--data-dir ../etcd --listen-client-urls {clients} --advertise-client-urls {clients} --listen-peer-urls {peers} \
         --initial-advertise-peer-urls {peers} --initial-cluster default={peers}"
    );
    let server = Running::serve(&mut place.command("etcd", &settings), &mut etcdctl("endpoint health"));

    let samples = Samples::collect(300, |round, number| {
        round.in_turn(
            number,
            [
                ("with x -- true", place.locks("with x -- true"), 0),
                ("flock f true", place.command("flock", "../f true"), 0),
                ("etcdctl lock x true", etcdctl("lock x true"), 0),
            ],
        );
    })
    .print("one command under a lock");
    report.at_least("etcdctl lock / with", samples.ratio("etcdctl lock x true", "with x -- true"), 4.0);
    report.at_most("with / flock", samples.ratio("with x -- true", "flock f true"), 2.0);

    println!("\n{WORKERS} workers contending for one path");
    let (ours, fairness) = contend("with --wait", || place.locks("with --wait 60 x -- true"));
    let (theirs, _) = contend("etcdctl lock", || etcdctl("lock x true"));
    report.at_least("our throughput / etcd's", ours / theirs, 2.0);
    report.at_least("turns of the least served worker / of the average one", fairness, 0.5);
    drop(server);

    for waiters in [1, CROWD] {
        hand_over(&place, waiters, report);
    }
    place.run("claim --job all --holder me idle/");
    idle(&place, "one path", |_| "idle/x".to_owned(), report);
    idle(&place, "a path each", |number| format!("idle/{number}"), report);
}

/// Gives the turns a second, and the fewest turns of any worker as a share of the average.
fn contend(name: &str, turn: impl Fn() -> Command + Sync) -> (f64, f64) {
    let start = Instant::now();
    let work = || std::iter::from_fn(|| (start.elapsed() < SPELL).then(|| time(&mut turn(), 0))).count();
    let turns: Vec<usize> = thread::scope(|scope| {
        let workers: Vec<_> = (0..WORKERS).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().expect("a worker")).collect()
    });
    let (total, fewest) =
        (turns.iter().sum::<usize>() as f64, turns.iter().copied().min().unwrap_or(0) as f64);
    let rate = total / start.elapsed().as_secs_f64();
    println!("  {name:<20}{rate:>8.0} turns a second; the least served worker had {fewest} of {total}");
    (rate, fewest * WORKERS as f64 / total)
}

fn next_line(pipe: Option<impl Read>, event: &str) {
    let mut line = String::new();
    BufReader::new(pipe.expect("a pipe")).read_line(&mut line).expect("a line");
    assert!(line.contains(event), "expected {event}, and got: {line}");
}

/// Starts a claim, and returns once it is in the queue.
fn waiter(place: &Place<'_>, job: &str, path: &str) -> Running {
    let mut claim = place.locks(&format!("claim --job {job} --holder {job} --wait 600 {path}"));
    let mut waiter = Running::start(claim.stdout(Stdio::piped()).stderr(Stdio::piped()));
    next_line(waiter.0.stderr.as_mut(), "waiting");
    waiter
}

/// The clock runs from the start of the releasing process to the next waiter's receipt.
fn hand_over(place: &Place<'_>, waiters: usize, report: &mut Report) {
    let (path, job) = (format!("queue-of-{waiters}"), |number: usize| format!("q{waiters}-{number}"));
    place.run(&format!("claim --job {} --holder me {path}", job(0)));
    let mut queue: VecDeque<Running> =
        (1..waiters).map(|number| waiter(place, &job(number), &path)).collect();
    let samples = Samples::collect(100, |round, number| {
        queue.push_back(waiter(place, &job(number + waiters), &path));
        thread::sleep(Duration::from_millis(5));
        place.run("release --job alone");
        round.time("uncontended claim", &mut place.locks("claim --job alone --holder me alone"));

        let (mut first, mut release) =
            (queue.pop_front().expect("a waiter"), place.locks(&format!("release --job {}", job(number))));
        let start = Instant::now();
        let _release = Running::start(&mut release);
        next_line(first.0.stdout.as_mut(), "claimed");
        round.add("release to grant", milliseconds(start));
    })
    .print(&format!("handing over, {waiters} waiting"));
    report.at_most(
        &format!("release to grant / claim, {waiters} waiting"),
        samples.ratio("release to grant", "uncontended claim"),
        3.0,
    );
}

fn idle(place: &Place<'_>, wanting: &str, path: fn(usize) -> String, report: &mut Report) {
    let waiters: Vec<Running> =
        (0..CROWD).map(|number| waiter(place, &format!("idle-{number}"), &path(number))).collect();
    let nanoseconds = |waiter: &Running| {
        let stat =
            fs::read_to_string(format!("/proc/{}/schedstat", waiter.0.id())).expect("a running waiter");
        stat.split(' ').next().and_then(|used| used.parse::<f64>().ok()).expect("its time on a core")
    };
    thread::sleep(Duration::from_secs(1));
    let before: f64 = waiters.iter().map(nanoseconds).sum();
    thread::sleep(SPELL);
    let used = waiters.iter().map(nanoseconds).sum::<f64>() - before;
    report.at_most(
        &format!("percent of a core for {CROWD} idle waiters, {wanting}"),
        used / SPELL.as_nanos() as f64 * 100.0,
        5.0,
    );
}
