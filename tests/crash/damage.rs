//! Truncating, flipping and deleting each stored file: the right answer or an error, in bounded time and memory.

use std::fs;
use std::path::Path;

use crate::common::{Ran, Sandbox};
use crate::dice::Dice;
use crate::store::{REDO, Store, Trying, highest_fence, output};

/// Between them they need every object. None changes anything.
const QUESTIONS: [&str; 5] =
    ["check src/main.rs wide/7 free", "claim --job late --holder eve docs/a.md", "list", "sem list", "log"];

/// Every kind of object: branches and leaves, a large record and its head, a slot, a page of history.
fn furnish(store: Store<'_>) -> Store<'_> {
    let wide = Vec::from_iter((0..16).map(|n| format!("wide/{n}/{}", "w".repeat(230)))).join(" ");
    store.after(&[
        &format!("claim --job wide --holder alice wide/7 {wide}"),
        "claim --job gone --holder bob src/",
        "release --job gone",
        "claim --job parent --holder bob src/",
        "claim --job child --holder bob --parent parent docs/a.md",
        "sem create gpu --capacity 2",
        "sem acquire gpu --job render --holder carol",
    ])
}

fn confined(store: &Store<'_>, words: &str) -> Ran {
    output(&mut store.launch(&["prlimit", "--data=134217728", "timeout", "--signal=KILL", "60"], words))
}

/// Ways to spoil a file, each with its name. `None` deletes it.
fn spoilt(file: &Path, flips: usize, dice: &mut Dice) -> Vec<(String, Option<Vec<u8>>)> {
    let bytes = fs::read(file).unwrap();
    // The log ends in spare room, and has more after its header.
    let used =
        Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at..].iter().take(9).any(|&byte| byte != 0)));
    let mut ways = vec![("deleted".to_owned(), None)];
    if used.is_empty() {
        return ways;
    }
    let cuts = (0..flips.div_ceil(2)).map(|_| *dice.pick(&used));
    ways.extend(cuts.chain([0]).map(|length| (format!("cut to {length}"), Some(bytes[..length].to_vec()))));
    for flip in 0..flips {
        // Headers are small, and have the most to say.
        let among = if flip % 2 == 0 { &used } else { &used[..used.len().min(48)] };
        let (mut flipped, at, bit) = (bytes.clone(), *dice.pick(among), dice.below(8));
        flipped[at] ^= 1 << bit;
        ways.push((format!("with bit {bit} of byte {at} flipped"), Some(flipped)));
    }
    ways
}

/// `effort` is the number of flips in an object; each other file is one of a kind, and gets more.
fn spoil_each_file(start: &Store<'_>, effort: usize) {
    let right = QUESTIONS.map(|words| start.run(words));
    let fence = highest_fence(&start.run("sem list").one()["slots"].as_array().unwrap()[..]);
    let (mut dice, mut cases, mut refused) = (Dice::new(0), 0, 0);
    let mut files = start.entries();
    files.retain(|path| path.is_file());
    files.sort();
    for file in files {
        let name = file.strip_prefix(&start.path).unwrap();
        let weight = if name == REDO {
            8
        } else {
            1 + usize::from(name.iter().count() != 3 || name.starts_with("refs"))
        };
        for (how, contents) in spoilt(&file, effort * weight, &mut dice) {
            let _trying = Trying(format!("{} {how}", name.display()));
            let store = start.copy();
            fs::remove_file(store.path.join(name)).unwrap();
            contents.inspect(|bytes| fs::write(store.path.join(name), bytes).unwrap());

            let (doctor, mut all_answered) = (confined(&store, "doctor"), true);
            assert!(doctor.code <= 2, "{doctor:#?}");
            for at in (0..QUESTIONS.len()).map(|at| (at + cases) % QUESTIONS.len()) {
                let (ran, right) = (confined(&store, QUESTIONS[at]), &right[at]);
                if ran.code == 2 {
                    ran.fails("store-read", "");
                    all_answered = false;
                } else {
                    assert_eq!(
                        (ran.code, &ran.stdout, &ran.stderr),
                        (right.code, &right.stdout, &right.stderr)
                    );
                }
            }
            // Git reads these two for us, and the doctor has no need to ask.
            assert!(all_answered || doctor.code != 0 || name == "config" || name == "HEAD", "{doctor:#?}");
            match confined(&store, "claim --job probe --holder probe probe") {
                ran if ran.code == 0 => assert!(highest_fence(&ran.out()) > fence),
                ran => drop(ran.fails("store-read", "")),
            }
            (cases, refused) = (cases + 1, refused + usize::from(!all_answered));
        }
    }
    println!("{cases} spoilt files, of which {refused} gave errors");
}

fn logged(sandbox: &Sandbox) -> Store<'_> {
    furnish(Store::new(sandbox))
}

fn settled(sandbox: &Sandbox) -> Store<'_> {
    logged(sandbox).after(&["sweep"])
}

fn packed(sandbox: &Sandbox) -> Store<'_> {
    let store = furnish(Store::made_by_git(sandbox)).after(&["sweep"]);
    store.git("gc --quiet --prune=now").ok();
    store
}

#[test]
fn a_file_that_the_log_still_covers() {
    spoil_each_file(&logged(&Sandbox::new()), 1);
}

#[test]
fn a_file_of_a_settled_store() {
    spoil_each_file(&settled(&Sandbox::new()), 1);
}

#[test]
fn a_file_of_a_packed_store() {
    spoil_each_file(&packed(&Sandbox::new()), 1);
}

#[test]
#[ignore = "soak"]
fn each_file_in_many_more_ways() {
    for make in [logged, settled, packed] {
        spoil_each_file(&make(&Sandbox::new()), 24);
    }
}
