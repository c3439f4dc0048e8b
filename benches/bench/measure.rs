//! Timing processes, and holding the results to targets.

use std::process::Command;
use std::time::Instant;

/// Rounds that are run and not counted, so that caches are warm for every side alike.
const WARM_UP: usize = 3;

/// Runs `command`, which must exit with `code`, and gives the milliseconds from its start to its end.
pub fn time(command: &mut Command, code: i32) -> f64 {
    let start = Instant::now();
    let status = command.status().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let taken = milliseconds(start);
    assert_eq!(status.code(), Some(code), "{command:?}");
    taken
}

pub fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

/// The samples of each side, by name, in the order first seen.
#[derive(Default)]
pub struct Samples(Vec<(String, Vec<f64>)>);

impl Samples {
    /// Plays `round` again and again. Each round runs every side once, so that they take turns.
    pub fn collect(rounds: usize, mut round: impl FnMut(&mut Self, usize)) -> Self {
        let (mut samples, warm_up) = (Self::default(), WARM_UP.min(rounds / 3));
        (0..warm_up).for_each(|number| round(&mut Self::default(), number));
        (warm_up..warm_up + rounds).for_each(|number| round(&mut samples, number));
        samples
    }

    pub fn add(&mut self, side: &str, value: f64) {
        match self.0.iter_mut().find(|(name, _)| name == side) {
            Some((_, values)) => values.push(value),
            None => self.0.push((side.to_owned(), vec![value])),
        }
    }

    /// Times a command that must succeed.
    pub fn time(&mut self, side: &str, command: &mut Command) {
        self.add(side, time(command, 0));
    }

    /// Times a command that must be refused, or find a path held.
    pub fn time_no(&mut self, side: &str, command: &mut Command) {
        self.add(side, time(command, 1));
    }

    /// Times each side, which must exit with its code. A process is slower after a heavy one than after a light
    /// one, so the rounds go through every order.
    pub fn in_turn<const N: usize>(&mut self, mut round: usize, sides: [(&str, Command, i32); N]) {
        let mut left = Vec::from(sides);
        for count in (1..=N).rev() {
            let (side, mut command, code) = left.remove(round % count);
            self.add(side, time(&mut command, code));
            round /= count;
        }
    }

    fn of(&self, side: &str) -> &[f64] {
        &self.0.iter().find(|(name, _)| name == side).unwrap_or_else(|| panic!("no side is called {side}")).1
    }

    fn quantile(&self, side: &str, share: f64) -> f64 {
        let mut values = self.of(side).to_vec();
        values.sort_by(f64::total_cmp);
        values[((values.len() - 1) as f64 * share).round() as usize]
    }

    pub fn median(&self, side: &str) -> f64 {
        self.quantile(side, 0.5)
    }

    pub fn mean(&self, side: &str) -> f64 {
        self.of(side).iter().sum::<f64>() / self.of(side).len() as f64
    }

    /// The median of one side over that of another.
    pub fn ratio(&self, side: &str, to: &str) -> f64 {
        self.median(side) / self.median(to)
    }

    pub fn print(self, title: &str) -> Self {
        println!("\n{title:<62}{:>10}{:>10}{:>10}{:>7}", "median ms", "p99", "mean", "runs");
        for (side, values) in &self.0 {
            let (median, p99, mean) = (self.median(side), self.quantile(side, 0.99), self.mean(side));
            println!("  {side:<60}{median:>10.3}{p99:>10.3}{mean:>10.3}{:>7}", values.len());
        }
        self
    }
}

/// The targets that were checked, as printed, with whether each was met.
#[derive(Default)]
pub struct Report(Vec<(bool, String)>);

impl Report {
    pub fn at_most(&mut self, what: &str, value: f64, limit: f64) {
        self.add(value <= limit, what, value, &format!("at most {limit}"));
    }

    pub fn at_least(&mut self, what: &str, value: f64, limit: f64) {
        self.add(value >= limit, what, value, &format!("at least {limit}"));
    }

    fn add(&mut self, met: bool, what: &str, value: f64, target: &str) {
        let line = format!("{:<8}{what:<76}{value:>8.2}   {target}", if met { "met" } else { "MISSED" });
        println!("{line}");
        self.0.push((met, line));
    }

    pub fn summarise(&self) {
        let missed: Vec<&String> = self.0.iter().filter(|(met, _)| !met).map(|(_, line)| line).collect();
        println!("\n======== {} of {} targets met", self.0.len() - missed.len(), self.0.len());
        missed.iter().for_each(|line| println!("{line}"));
    }
}
