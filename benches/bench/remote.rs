//! A store on `git daemon`, beside bare git against the same server.

use std::thread;
use std::time::Instant;

use crate::measure::{Report, Samples, time};
use crate::peers::{Running, free_port};
use crate::place::{Bench, Place, jobs, path};

const SIZES: [usize; 2] = [100, 10_000];
const CLIENTS: usize = 8;
const CLAIMS_EACH: usize = 20;

/// Two clients of one store, and two plain repositories that exchange one-file commits through the same server.
struct Site<'a> {
    locks: usize,
    url: String,
    first: Place<'a>,
    second: Place<'a>,
}

fn client<'a>(bench: &'a Bench, url: &str) -> Place<'a> {
    let place = bench.place();
    place.git(&format!("config locks.store {url}"));
    place
}

pub fn run(bench: &Bench, report: &mut Report) {
    let (host, port) = (bench.place(), free_port());
    let daemon = format!("{}/git-daemon", host.git("--exec-path"));
    let settings = format!(
        "--listen=127.0.0.1 --port={port} --export-all --enable=receive-pack --base-path={}",
        host.repo.display()
    );
    let mut probe = host.command("git", &format!("ls-remote git://127.0.0.1:{port}/.git"));
    let _server = Running::serve(&mut host.command(daemon, &settings), &mut probe);

    let sites = SIZES.map(|locks| {
        host.git(&format!("init --quiet --bare {locks}.git"));
        // The server's own housekeeping would land on whichever side happened to push.
        host.git(&format!("-C {locks}.git config receive.autogc false"));
        let url = format!("git://127.0.0.1:{port}/{locks}.git");
        let site = Site { locks, first: client(bench, &url), second: client(bench, &url), url };
        site.first.fill(&jobs(0..locks, 1, path));
        site
    });
    let samples =
        Samples::collect(40, |round, number| sites.iter().for_each(|site| site.play(round, number)))
            .print("git daemon on loopback");
    for locks in SIZES {
        let median = |side: &str| samples.median(&format!("{side}, {locks} locks"));
        report.at_most(
            &format!("unchanged read / git ls-remote, {locks} locks"),
            median("check") / median("git ls-remote"),
            1.3,
        );
        report.at_most(
            &format!("claim, cache current / git push, {locks} locks"),
            median("claim") / median("git push"),
            1.3,
        );
        let both = median("git push") + median("git fetch");
        report.at_most(
            &format!("claim, cache stale / (git push + git fetch), {locks} locks"),
            median("claim, cache stale") / both,
            1.3,
        );
    }
    for side in ["check", "claim", "claim, cache stale"] {
        let [few, many] = SIZES.map(|locks| format!("{side}, {locks} locks"));
        report.at_most(&format!("remote {side}: 10,000 locks / 100"), samples.ratio(&many, &few), 1.5);
    }
    contend(bench, &sites[0].url, report);
}

impl Site<'_> {
    fn play(&self, round: &mut Samples, number: usize) {
        let Self { locks, url, first, second } = self;
        let side = |name: &str| format!("{name}, {locks} locks");
        let claim = |place: &Place<'_>, name: &str| {
            place.locks(&format!("claim --job {name}-{number} --holder me {}.{name}", path(number)))
        };
        round.time(&side("claim, cache stale"), &mut claim(second, "second"));
        first.run("check anything");
        round.time_no(&side("check"), &mut first.locks(&format!("check {}", path(number))));
        round.time(&side("git ls-remote"), &mut first.command("git", &format!("ls-remote {url}")));
        round.time(&side("claim"), &mut claim(first, "first"));

        first.write("file", &number.to_string());
        first.git("add file");
        first.git("commit --quiet --message change");
        round.time(&side("git push"), &mut first.command("git", &format!("push --quiet {url} main")));
        round.time(&side("git fetch"), &mut second.command("git", &format!("fetch --quiet {url} main:copy")));
    }
}

fn contend(bench: &Bench, url: &str, report: &mut Report) {
    let clients: Vec<Place<'_>> = (0..CLIENTS).map(|_| client(bench, url)).collect();
    clients.iter().for_each(|client| client.run("store"));
    let start = Instant::now();
    let finished = thread::scope(|scope| {
        let work = |(who, client): (usize, &Place<'_>)| {
            (0..CLAIMS_EACH).for_each(|number| {
                _ = time(
                    &mut client.locks(&format!("claim --job c{who}-{number} --holder me c{who}/{number}")),
                    0,
                )
            });
        };
        let workers: Vec<_> =
            clients.iter().enumerate().map(|client| scope.spawn(move || work(client))).collect();
        workers.into_iter().filter_map(|worker| worker.join().ok()).count()
    });
    let rate = (CLIENTS * CLAIMS_EACH) as f64 / start.elapsed().as_secs_f64();
    println!("\n{CLIENTS} clients, {CLAIMS_EACH} claims each: {rate:.1} claims a second in all");
    report.at_least("contending clients that finished", finished as f64, CLIENTS as f64);
}
