//! What a call asks of git, counted in commands and objects.

use crate::site::{Site, Trace};

#[test]
fn a_call_is_one_git_command_and_a_few_objects() {
    count_with(100);
    count_with(1000);
}

#[test]
#[ignore = "soak"]
fn a_call_is_no_more_with_ten_thousand_locks() {
    count_with(10_000);
}

fn count_with(locks: usize) {
    let site = Site::new();
    let (mut client, other) = (site.client(), site.client());
    let record = |n| format!("{{\"job\":\"j{n}\",\"holder\":\"h\",\"paths\":[\"src/{}/{n}.rs\"]}}\n", n % 97);
    other.feed("batch", (0..locks).map(record).collect::<String>()).ok();
    let trace = Trace::of(&mut client);
    client.run("check a").ok();
    let costs = |command: &str, code: i32, commands: &[&str], most: u64| {
        trace.clear();
        client.run(command).exits(code);
        println!("{locks} locks, {command}: {:?}, {} objects", trace.commands(), trace.objects());
        assert_eq!(trace.commands(), commands, "{command}");
        assert!((most.min(3)..=most).contains(&trace.objects()), "{command}: {}", trace.objects());
    };
    costs("check a", 0, &["ls-remote"], 0);
    costs("claim --job current src/5/a", 0, &["push"], 12);
    costs("claim --job refused src/5/a", 1, &["fetch"], 0);
    other.run("claim --job other1 src/6/a").ok();
    costs("check src/6/a", 1, &["ls-remote", "fetch"], 12);
    // The first time, only the failed push shows that the cache is behind. It sends nothing.
    other.run("claim --job other2 src/7/a").ok();
    costs("claim --job surprised src/8/a", 0, &["push", "fetch", "push"], 24);
    other.run("claim --job other3 src/9/a").ok();
    costs("claim --job behind src/10/a", 0, &["fetch", "push"], 24);
    costs("release --job behind", 0, &["fetch", "push"], 12);
    costs("release --job current", 0, &["push"], 12);
}

#[test]
fn a_store_that_stays_empty_is_read_with_one_git_command() {
    let site = Site::new();
    let mut client = site.client();
    client.run("check a").ok();
    let trace = Trace::of(&mut client);
    client.run("check a").ok();
    assert_eq!(trace.commands(), ["ls-remote"]);
}
