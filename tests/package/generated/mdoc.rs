//! The tables, as sections of a man page.

use git_locks_cli::Tool;
use git_locks_cli::flags::Flag;

use crate::tools::{FLAGS, PREFIX, SYNOPSIS, TOOLS, all};

/// A line of prose. A plain hyphen may be set as one that a shell does not take.
fn sentence(text: &str) -> String {
    format!("{}.\n", text.replace("--", r"\-\-")).replace(" (", "\n(")
}

/// One way of calling a command, with flags in bold and what the user fills in underlined.
fn form(synopsis: &str) -> String {
    let words: Vec<&str> = synopsis.split(' ').collect();
    let (name, rest) =
        words.split_at(words.iter().take_while(|word| word.starts_with(char::is_lowercase)).count());
    let (name, rest) = (name.join(" "), rest.join(" "));
    let kind = |letter: &u8| (letter.is_ascii_uppercase(), letter.is_ascii_lowercase() || *letter == b'-');
    let runs = rest.as_bytes().chunk_by(|a, b| kind(a) == kind(b));
    let styled = runs.map(|run| match (kind(&run[0]), str::from_utf8(run).unwrap()) {
        ((true, _), word) => format!(r"\fI{word}\fP"),
        ((_, true), word) => format!(r"\fB{}\fP", word.replace('-', r"\-")),
        (_, other) => other.to_owned(),
    });
    format!(".Nm {name}\n{}", styled.collect::<String>().replace(' ', "\n")).trim_end().to_owned() + "\n"
}

fn head(name: &str, summary: &str, forms: impl Iterator<Item = String>) -> String {
    let summary = summary[..1].to_lowercase() + &summary[1..];
    let forms: String = forms.map(|synopsis| form(&synopsis)).collect();
    format!(".Sh NAME\n.Nm {name}\n.Nd {summary}\n.Sh SYNOPSIS\n{forms}")
}

fn list(items: impl Iterator<Item = (String, &'static str)>) -> String {
    let items: String = items.map(|(tag, text)| format!(".It {tag}\n{}", sentence(text))).collect();
    if items.is_empty() { items } else { format!(".Bl -tag -width Ds\n{items}.El\n") }
}

fn flag_list(flags: &[Flag]) -> String {
    let value = |flag: &Flag| flag.value.map(|value| format!(" Ar {value}")).unwrap_or_default();
    list(flags.iter().map(|flag| (format!("Fl {}{}", &flag.name[1..], value(flag)), flag.help)))
}

pub fn synopsis(tool: &Tool) -> String {
    let forms = if tool.subcommands().is_empty() { std::slice::from_ref(tool) } else { tool.subcommands() };
    head(&format!("{PREFIX}{}", tool.name), tool.summary, forms.iter().map(Tool::synopsis))
}

pub fn options(tool: &Tool) -> String {
    let section =
        |title: &str, text: String| if text.is_empty() { text } else { format!(".Sh {title}\n{text}") };
    let below = tool.subcommands().iter();
    let below =
        below.map(|tool| format!(".Ss {}\n{}{}", tool.name, sentence(tool.summary), flag_list(tool.flags)));
    section("OPTIONS", flag_list(tool.flags)) + &section("COMMANDS", below.collect())
}

pub fn main_synopsis() -> String {
    let (commands, flags) = SYNOPSIS.split_once(" | ").unwrap();
    head("git-locks", env!("CARGO_PKG_DESCRIPTION"), [commands, flags].into_iter().map(str::to_owned))
}

pub fn main_options() -> String {
    let tag = |tool: &Tool| {
        if TOOLS.iter().any(|own| own.name == tool.name) {
            // Not `Xr`, of which mandoc complains until the pages are installed.
            format!("Sy {PREFIX}{} Ns (1)", tool.name)
        } else {
            format!("Cm {}", tool.name)
        }
    };
    let commands = list(all().map(|tool| (tag(tool), tool.summary)));
    format!(".Sh COMMANDS\n{commands}.Sh OPTIONS\n{}", flag_list(&FLAGS))
}
