//! Replays a transcript of a shell session, and compares what is printed with what it shows.

use std::fmt::Write;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::common::{Sandbox, wait_until};

const NOW: u64 = 1_800_000_000;
/// Ends each command's output. No transcript holds this character.
const END: char = '\x1e';
const ANY: &str = "...";

/// One command, and the lines that it is shown to print.
pub struct Step {
    line: usize,
    pub command: String,
    shown: Vec<String>,
}

/// The steps in one block of numbered lines.
pub fn steps<'a>(block: impl IntoIterator<Item = (usize, &'a str)>) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for (line, text) in block {
        if let Some(command) = text.strip_prefix("$ ") {
            steps.push(Step { line, command: command.to_owned(), shown: Vec::new() });
            continue;
        }
        let step = steps.last_mut().unwrap_or_else(|| panic!("line {line}: a transcript starts with `$ `"));
        let more = text.strip_prefix("> ").or((text == ">").then_some(""));
        match more.or(step.command.ends_with('\\').then_some(text)).filter(|_| step.shown.is_empty()) {
            Some(more) => step.command.extend(["\n", more]),
            None => step.shown.push(text.to_owned()),
        }
    }
    steps
}

/// Runs the steps in one shell, in a fresh sandbox, and describes each that prints something else than it shows.
pub fn replay(name: &str, steps: &[Step]) -> String {
    let printed = run(name, steps);
    let mut outputs = printed.split(END);
    let mut faults = String::new();
    for Step { line, command, shown } in steps {
        let output = outputs.next().unwrap_or("(the shell had ended)");
        let shown = masked(&shown.join("\n").replace('…', ANY));
        let (wanted, got) = (lines(&shown), masked(output));
        if !lines_match(&wanted, &lines(&got)) {
            writeln!(faults, "{name}:{line}: $ {command}\n--- shows\n{shown}\n--- prints\n{output}").unwrap();
        }
    }
    faults
}

/// A shell that takes its background jobs with it.
struct Shell(Child);

impl Drop for Shell {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

fn run(name: &str, steps: &[Step]) -> String {
    let mut sandbox = Sandbox::new();
    sandbox.at(NOW);
    // The status is put back, for an `echo $?` in the next step.
    let end = format!("\nstatus_=$?; printf '{END}'; (exit $status_)\n");
    let script: String = steps.iter().flat_map(|step| [&step.command, &end]).map(String::as_str).collect();
    let script = sandbox.write(sandbox.root.join("session"), script);

    let log = sandbox.root.join("output");
    let file = File::create(&log).unwrap();
    let mut command = sandbox.command("sh");
    command.arg(script).stdout(file.try_clone().unwrap()).stderr(file).process_group(0);
    let mut shell = Shell(command.spawn().unwrap());
    wait_until(&format!("the examples of {name} end"), || shell.0.try_wait().unwrap().is_some());
    drop(shell);

    String::from_utf8_lossy(&fs::read(log).unwrap())
        .replace(sandbox.repo.to_str().unwrap(), "/srv/app")
        .replace(sandbox.home.to_str().unwrap(), "/home/alice")
}

fn lines(text: &str) -> Vec<&str> {
    text.trim_end().lines().map(str::trim_end).collect()
}

/// Without acquisitions and object ids, which differ on each run.
fn masked(text: &str) -> String {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_hexdigit() == b.is_ascii_hexdigit());
    let runs = runs.map(|run| if run.len() >= 32 && run[0].is_ascii_hexdigit() { b"<id>" } else { run });
    String::from_utf8(runs.flatten().copied().collect()).unwrap()
}

fn lines_match(shown: &[&str], printed: &[&str]) -> bool {
    match (shown, printed) {
        ([ANY, rest @ ..], _) => (0..=printed.len()).any(|skip| lines_match(rest, &printed[skip..])),
        ([first, rest @ ..], [line, more @ ..]) => line_matches(first, line) && lines_match(rest, more),
        _ => shown.is_empty() && printed.is_empty(),
    }
}

fn line_matches(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once(ANY) else { return shown == printed };
    printed.strip_prefix(start).is_some_and(|tail| {
        (0..=tail.len()).filter_map(|skip| tail.get(skip..)).any(|tail| line_matches(rest, tail))
    })
}

#[test]
fn only_a_true_transcript_passes() {
    let faults = |text: &str| replay("page", &steps((1..).zip(text.lines())));
    let true_one = r#"$ git locks claim --job a \
    --holder alice x
{"event":"claimed",...,"expires":1800014400,...,"acquisition":"0123456789abcdef0123456789abcdef","fence":1}
$ git locks check x > seen
$ echo $?
1
$ cat <<EOF
> $HOME
>
> last
> EOF
/home/alice
...
last"#;
    assert_eq!(faults(true_one), "");
    for false_one in
        ["$ echo a", "$ true\na", "$ echo ab\na...c", "$ echo a; echo b\n...\na", "$ exit\n$ true"]
    {
        assert!(faults(false_one).starts_with("page:"), "{false_one}");
    }
}
