//! `make bench`: whole-process times beside peers, as ratios within one run.
//!
//! `make bench ONLY="core with"` runs some sections. Stores and servers live in a temporary directory under
//! `TMPDIR`, which should be on a real disk: on tmpfs a sync costs nothing, and the ratios mean little.

mod growth;
mod measure;
mod peers;
mod pipes;
mod place;
mod remote;
mod shapes;
mod surface;
mod versus;
mod waiting;

use std::process::ExitCode;

use self::measure::Report;
use self::place::Bench;

type Section = (&'static str, fn(&Bench, &mut Report));

const SECTIONS: [Section; 9] = [
    ("size", surface::sizes),
    ("core", versus::run),
    ("with", waiting::run),
    ("pipes", pipes::run),
    ("remote", remote::run),
    ("surface", surface::run),
    ("shapes", shapes::run),
    ("growth", growth::inputs),
    ("age", growth::age),
];

fn main() -> ExitCode {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if let Some(unknown) = chosen.iter().find(|word| SECTIONS.iter().all(|(name, _)| name != word)) {
        eprintln!("there is no section '{unknown}'; there are: {}", SECTIONS.map(|(name, _)| name).join(" "));
        return ExitCode::from(2);
    }
    let (bench, mut report) = (Bench::new(), Report::default());
    for (name, run) in SECTIONS {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            println!("\n======== {name}");
            run(&bench, &mut report);
        }
    }
    report.summarise();
    ExitCode::SUCCESS
}
