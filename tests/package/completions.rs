//! The installed completions, in the real shells.

use std::fs;

use crate::common::{Ran, Sandbox};
use crate::make::{make, use_only};
use crate::tools::topics;

/// Each script defines a key, Ctrl-O, that puts every completion on the line.
const BASH: &str = r#"
. /usr/share/bash-completion/bash_completion
bind '"\C-o": insert-completions'
"#;
const ZSH: &str = r#"
fpath=(~/.local/share/zsh/site-functions $fpath)
autoload -Uz compinit && compinit -u -D
zstyle ':completion:*' list-grouped false
_every() { _main_complete; compstate[insert]=all; compstate[list]= }
zle -C every complete-word _every
bindkey -e && bindkey '^O' every
"#;

/// What is typed, and all that is then offered.
const CASES: &[(&str, &str)] = &[
    ("git locks cl", "claim"),
    ("git locks s", "schema sem show store sweep"),
    ("git-locks s", "schema sem show store sweep"),
    ("git-locks --l", "--list"),
    ("git-locks --install s", "src"),
    ("git locks help do", "doctor"),
    ("git locks sem ", "acquire create delete list release show"),
    ("git locks claim --no", "--no-replace --note"),
    ("git locks release --job ", "guide parser"),
    ("git --no-pager locks show --job ", "guide parser"),
    ("git locks show --job=p", "--job=parser"),
    ("git locks release --job parser --job g", "guide"),
    ("git locks claim --holder me:1 --note=sem --parent ", "guide parser"),
    ("git-locks-ttl --job ", "guide parser"),
    ("git-locks-sem show ", "db gpu"),
    ("git locks sem delete g", "gpu"),
    ("git locks sem acquire --job x ", "db gpu"),
    ("git locks sem release gpu --job ", "train"),
    ("git locks with --sem ", "db gpu"),
    ("git locks check REA", "README"),
    ("git locks claim --job a --shared src/m", "src/main.rs"),
    ("git locks with --quiet REA", "README"),
    ("git locks with --ttl=5 README -- git-locks-sw", "git-locks-sweep"),
    ("git locks with README -- git-locks sem sh", "show"),
    ("git locks claim --ttl REA", ""),
    ("git locks sweep REA", ""),
    ("git locks sem create g", ""),
];

fn scene() -> Sandbox {
    let mut sandbox = Sandbox::new();
    make(&sandbox, &["install", "MULTICALL=1"]).ok();
    let bin = sandbox.home.join(".local/bin");
    use_only(&mut sandbox, &bin);
    sandbox.set("TERM", "vt100").set("SHELL", "/bin/sh");
    sandbox.write("README", "");
    sandbox.write("src/main.rs", "");
    let script = r#"set -e
        git locks claim --job parser --holder alice --note '{"job":"not-a-job"}' src/
        git locks claim --job guide --holder bob docs/
        git locks sem create gpu --capacity 1
        git locks sem create db --capacity 1
        git locks sem acquire gpu --job train --holder alice
        git locks sem acquire db --job import --holder bob"#;
    sandbox.sh(script).ok();
    sandbox
}

/// Types each line at a terminal, completes it, and hands it to a function that records its words.
fn at_a_terminal(sandbox: &Sandbox, shell: &str, setup: &str, lines: &[String]) -> Vec<String> {
    sandbox.write(sandbox.home.join("setup"), format!("{setup}record() {{ echo \"$*\" >>~/recorded; }}\n"));
    let keys: String = lines.iter().map(|line| format!("{line}\x0f\x01record \n")).collect();
    let mut script = sandbox.command("timeout");
    script.args(["300", "script", "--quiet", "--command", shell, "/dev/null"]);
    let screen = Ran::of(&mut script, format!(". ~/setup\n{keys}exit\n")).ok().stdout;

    let recorded = fs::read_to_string(sandbox.home.join("recorded")).unwrap();
    assert_eq!(recorded.lines().count(), lines.len(), "{screen}");
    let added = |(typed, line): (&String, &str)| {
        let before = typed.rsplit_once(' ').unwrap().0;
        let unchanged = line == typed.trim_end();
        if unchanged { String::new() } else { line.strip_prefix(before).unwrap_or(line).to_owned() }
    };
    lines.iter().zip(recorded.lines()).map(added).collect()
}

/// `complete` gives, for each line, what is offered for its last word.
fn assert_completes(complete: impl Fn(&Sandbox, &[String]) -> Vec<String>) {
    let mut cases: Vec<(String, String)> = CASES.iter().map(|&(a, b)| (a.into(), b.into())).collect();
    for tool in topics() {
        let flags: Vec<&str> = tool.flags.iter().map(|flag| flag.name).chain(["--help"]).collect();
        cases.push((format!("git locks {} -", tool.name), flags.join(" ")));
    }
    let lines: Vec<String> = cases.iter().map(|(typed, _)| typed.clone()).collect();
    let offers = complete(&scene(), &lines);
    assert_eq!(offers.len(), cases.len());

    // Shells differ in order and in what they put after a directory or a flag, and fish adds `-h` for git.
    let tidy = |words: &str| {
        let mut words: Vec<&str> =
            words.split_whitespace().map(|word| word.trim_end_matches(['/', '='])).collect();
        words.retain(|word| *word != "-h");
        words.sort_unstable();
        words.dedup();
        words.join(" ")
    };
    let wrong = cases.iter().zip(&offers).filter(|((_, wanted), offered)| tidy(wanted) != tidy(offered));
    let faults: String = wrong
        .map(|((typed, wanted), offered)| format!("{typed:?} offers {offered:?}, not {wanted:?}\n"))
        .collect();
    assert!(faults.is_empty(), "\n{faults}");
}

#[test]
fn bash_completes_commands_flags_and_names() {
    assert_completes(|sandbox, lines| at_a_terminal(sandbox, "bash --norc -i", BASH, lines));
}

#[test]
fn zsh_completes_commands_flags_and_names() {
    assert_completes(|sandbox, lines| at_a_terminal(sandbox, "zsh -f -i", ZSH, lines));
}

#[test]
fn fish_completes_commands_flags_and_names() {
    assert_completes(|sandbox, lines| {
        let script = r"for line in $argv; echo (complete -C $line | string split -f 1 \t); end";
        let ran = Ran::of(sandbox.command("fish").args(["-c", script]).args(lines), "").ok();
        assert_eq!(ran.stderr, "");
        ran.stdout.lines().map(str::to_owned).collect()
    });
}
