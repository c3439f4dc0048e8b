//! The `console` blocks of the README and the docs are true. `PAGE=docs/with.md` runs one page.

use std::fs;
use std::path::Path;

use crate::common::CHECKOUT;
use crate::session::{Step, replay, steps};

fn console_steps(page: &str) -> Vec<Step> {
    let mut lines = (1..).zip(page.lines());
    let mut all = Vec::new();
    while let Some((_, fence)) = lines.find(|(_, text)| text.trim() == "```console") {
        let indent = &fence[..fence.len() - fence.trim_start().len()];
        let block = lines.by_ref().take_while(|(_, text)| text.trim() != "```");
        all.extend(steps(block.map(|(line, text)| (line, text.strip_prefix(indent).unwrap_or(text)))));
    }
    all
}

fn pages() -> Vec<String> {
    if let Ok(page) = std::env::var("PAGE") {
        return vec![page];
    }
    let names = |dir: &'static str| {
        let entries = fs::read_dir(Path::new(CHECKOUT).join(dir)).into_iter().flatten();
        entries.map(move |entry| format!("{dir}{}", entry.unwrap().file_name().display()))
    };
    names("").chain(names("docs/")).filter(|page| page.ends_with(".md")).collect()
}

#[test]
fn every_page_prints_what_it_shows() {
    let replay_page = |page: &String| {
        replay(page, &console_steps(&fs::read_to_string(Path::new(CHECKOUT).join(page)).unwrap()))
    };
    let faults: String = pages().iter().map(replay_page).collect();
    assert!(faults.is_empty(), "\n{faults}");
}
