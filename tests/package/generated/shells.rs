//! The tables, in the terms of each shell's completions.

use git_locks_cli::flags::Flag;
use git_locks_cli::{Operands, Tool};

use crate::tools::{FLAGS, TOOLS, all, executables, topics};

/// What one command takes. Each script has a way to complete each kind of word; an empty kind has none.
struct Grammar {
    name: &'static str,
    commands: Vec<&'static Tool>,
    flags: Vec<&'static Flag>,
    operand: &'static str,
}

const HELP: Flag = Flag { name: "--help", value: None, help: "Print the help" };

fn grammars() -> impl Iterator<Item = Grammar> {
    let with_help = |flags: &'static [Flag]| flags.iter().chain([&HELP]).collect();
    let top = Grammar { name: "", commands: all().collect(), flags: with_help(&FLAGS), operand: "commands" };
    [top].into_iter().chain(topics().map(move |tool| {
        let (commands, operand) = match (tool.name, tool.operands) {
            ("help", _) => (all().collect(), "commands"),
            (_, Operands::Subcommand(tools)) => (tools.iter().collect(), "commands"),
            ("sem create", _) | (_, Operands::None) => (Vec::new(), ""),
            (_, Operands::Semaphore) => (Vec::new(), "semaphores"),
            (_, Operands::Paths) => (Vec::new(), "files"),
            (_, Operands::PathsAndCommand) => (Vec::new(), "command"),
        };
        Grammar { name: tool.name, commands, flags: with_help(tool.flags), operand }
    }))
}

impl Grammar {
    /// The kind of a flag's value, if it takes one.
    fn kind(&self, flag: &Flag) -> Option<&'static str> {
        flag.value.map(|value| match value {
            "JOB" if self.operand == "semaphores" => "slots",
            "JOB" => "jobs",
            "NAME" => "semaphores",
            "DIR" => "directories",
            _ => "",
        })
    }
}

/// One word, in all three shells.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// An arm of a `case`, with the assignments that are not empty.
fn arm(name: &str, assignments: &[String]) -> String {
    let kept = assignments.iter().filter(|text| !text.ends_with("=''") && !text.ends_with("=()"));
    let body: String = kept.map(|text| format!("        {text}\n")).collect();
    format!("    {})\n{body}        ;;\n", quote(name))
}

pub fn bash() -> String {
    let one = |grammar: Grammar| {
        let spell = |flag: &&Flag| {
            grammar.kind(flag).map_or(flag.name.into(), |kind| format!("{}={kind}", flag.name))
        };
        let commands: Vec<&str> = grammar.commands.iter().map(|tool| tool.word()).collect();
        let flags: Vec<String> = grammar.flags.iter().map(spell).collect();
        let values = [
            ("commands", commands.join(" ")),
            ("flags", flags.join(" ")),
            ("operand", grammar.operand.into()),
        ];
        arm(grammar.name, &values.map(|(name, value)| format!("{name}={}", quote(&value))))
    };
    grammars().map(one).collect()
}

pub fn bash_names() -> String {
    let names: String = executables().map(|name| format!(" \\\n    {name}")).collect();
    format!("complete -F __git_locks_main git-locks{names}\n")
}

pub fn zsh() -> String {
    let array = |name: &str, items: Vec<String>| {
        let items: String = items.iter().map(|item| format!("\n            {}", quote(item))).collect();
        format!("{name}=({items})")
    };
    let action = |kind: &str| match kind {
        "" => " ".to_owned(),
        "files" | "command" => "_files".to_owned(),
        "directories" => "_files -/".to_owned(),
        names => format!("__git_locks_{names}"),
    };
    let one = |grammar: Grammar| {
        let spec = |flag: &&Flag| {
            let again = if grammar.name == "release" && flag.value.is_some() { "*" } else { "" };
            match flag.value.zip(grammar.kind(flag)) {
                Some((value, kind)) => {
                    format!("{again}{}=[{}]:{value}:{}", flag.name, flag.help, action(kind))
                }
                None => format!("{}[{}]", flag.name, flag.help),
            }
        };
        let operand = match grammar.operand {
            "" => None,
            kind @ ("files" | "command") => Some(format!("*:{kind}:{}", action(kind))),
            kind => Some(format!(":{kind}:{}", action(kind))),
        };
        let commands = grammar.commands.iter().map(|tool| format!("{}:{}", tool.word(), tool.summary));
        let specs = grammar.flags.iter().map(spec).chain(operand);
        arm(grammar.name, &[array("subcommands", commands.collect()), array("specs", specs.collect())])
    };
    grammars().map(one).collect()
}

pub fn fish() -> String {
    let mut rules = Vec::new();
    let offer =
        |kind: &str| if kind.is_empty() { String::new() } else { format!(" -a '(__git_locks_{kind})'") };
    for grammar in grammars() {
        let when = |test: &str| {
            format!("git-locks -n {}", quote(format!("__git_locks_{test} {}", grammar.name).trim_end()))
        };
        for tool in &grammar.commands {
            rules.push(format!("{} -a {} -d {}", when("at"), tool.word(), quote(tool.summary)));
        }
        for flag in &grammar.flags {
            let test = if grammar.commands.is_empty() { "takes_flags" } else { "at" };
            let name = flag
                .name
                .strip_prefix("--")
                .map_or(format!("-s {}", &flag.name[1..]), |long| format!("-l {long}"));
            let value = grammar.kind(flag).map(|kind| format!(" -x{}", offer(kind))).unwrap_or_default();
            rules.push(format!("{} {name}{value} -d {}", when(test), quote(flag.help)));
        }
        if grammar.commands.is_empty() && !grammar.operand.is_empty() {
            rules.push(when("in") + &offer(grammar.operand));
        }
    }
    rules.extend(executables().zip(TOOLS).map(|(name, tool)| format!("{name} -w 'git-locks {}'", tool.name)));
    rules.iter().map(|rule| format!("complete -c {rule}\n")).collect()
}
