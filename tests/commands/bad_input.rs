//! Bad input gets one error line that names the fault, exits 2, and changes nothing.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::common::{Ran, Sandbox};
use crate::contents;

/// Arguments, divided at spaces; standard input; and what the error must mention.
type Case<'a> = (&'a [u8], &'a [u8], &'a str);

/// Tries each where there is no store yet, and then where `held` has a reservation.
fn refuses(cases: &[Case<'_>]) {
    let mut sandbox = Sandbox::new();
    sandbox.at(100);
    for _ in 0..2 {
        let before = contents(&sandbox.root);
        for (words, input, mention) in cases {
            let words = words.split(|&byte| byte == b' ').map(OsStr::from_bytes);
            Ran::of(sandbox.locks("").args(words), input).fails("usage", mention);
        }
        assert_eq!(contents(&sandbox.root), before);
        sandbox.run("claim --job held --holder h held").ok();
    }
}

#[test]
fn bad_arguments() {
    refuses(&[
        (b"clam", b"", "'clam'"),
        (b"help clam", b"", "'clam'"),
        (b"claim --holder h x", b"", "--job is required"),
        (b"claim --job a x", b"", "--holder is required"),
        (b"claim --job a --holder h", b"", "no path"),
        (b"claim --holder h x --job", b"", "'--job'"),
        (b"claim --job a --holder h --force x", b"", "'--force'"),
        (b"claim --job a --hold h x", b"", "'--hold'"),
        (b"claim --job a --holder h -f x", b"", "'-f'"),
        (b"claim --job a --holder h --shared=no x", b"", "'--shared'"),
        (b"claim --job a --job b --holder h x", b"", "--job is given twice"),
        (b"claim --job a --holder h --stdin x", b"y", "--stdin cannot be used with a path"),
        (b"claim --job a --holder h -z x", b"", "-z needs --stdin"),
        (b"check", b"", "no path"),
        (b"check --resolve --from-root x", b"", "--resolve and --from-root"),
        (b"list --live --expired", b"", "--live and --expired"),
        (b"show held", b"", "'held'"),
        (b"ttl", b"", "--job is required"),
        (b"extend --job held", b"", "--ttl is required"),
        (b"extend --ttl 5", b"", "--job is required"),
        (b"extend --ttl 5 --job held --stdin", b"", "--stdin and --job"),
        (b"release", b"", "--job is required"),
        (b"release --acquisition x --job held --job b", b"", "after the --job"),
        (b"release --job held --job b --acquisition=", b"", "acquisition is empty"),
        (b"release --job held --acquisition a\nb", b"", "line break"),
        (b"release --job held --record=", b"", "record is empty"),
        (b"sweep now", b"", "'now'"),
        (b"store --path", b"", "'--path'"),
        (b"version 2", b"", "'2'"),
    ]);
}

#[test]
fn bad_names_and_paths() {
    refuses(&[
        (b"claim --job= --holder h x", b"", "job id is empty"),
        (b"claim --job .a --holder h x", b"", "'.a' must match"),
        (b"claim --job a/b --holder h x", b"", "'a/b' must match"),
        (b"claim --job a --parent -p --holder h x", b"", "--parent: job id '-p'"),
        (b"release --job held --job a:b", b"", "'a:b' must match"),
        (b"claim --job a --holder= x", b"", "holder is empty"),
        (b"claim --job a --holder a\nb x", b"", "--holder: holder 'a\nb' contains a line break"),
        (b"claim --job a --holder h --note a\rb x", b"", "--note: note 'a\rb' contains a line break"),
        (b"claim --job a --holder \xff x", b"", "--holder: '\u{fffd}' is not valid UTF-8"),
        (b"claim --job a --holder h --note \xed\xa0\x80 x", b"", "UTF-8"),
        (b"release --job held --acquisition \xc0\x80", b"", "UTF-8"),
        (b"claim --job a --holder h x caf\xe9", b"", "path: 'caf\u{fffd}' is not valid UTF-8"),
        (b"claim --job a --holder h x /etc/passwd", b"", "'/etc/passwd' is absolute"),
        (b"claim --job a --holder h x /", b"", "'/' is absolute"),
        (b"claim --job a --holder h x a/../b", b"", "'a/../b' contains '..'"),
        (b"claim --job a --holder h x ", b"", "path is empty"),
        (b"claim --job a --holder h x\r", b"", "carriage return"),
        (b"check held ..", b"", "contains '..'"),
        (b"check .", b"", "'./' is the prefix of everything"),
        (b"list a\nb", b"", "line break"),
    ]);
}

#[test]
fn bad_numbers() {
    refuses(&[
        (b"claim --job a --holder h --ttl 0 x", b"", "--ttl: 0 is too small"),
        (b"claim --job a --holder h --ttl -1 x", b"", "--ttl: '-1'"),
        (b"claim --job a --holder h --ttl +1 x", b"", "--ttl: '+1'"),
        (b"claim --job a --holder h --ttl 5m x", b"", "--ttl: '5m'"),
        (b"claim --job a --holder h --ttl 1e3 x", b"", "--ttl: '1e3'"),
        (b"claim --job a --holder h --wait 0.5 x", b"", "--wait: '0.5'"),
        (b"claim --job a --holder h --wait= x", b"", "--wait: ''"),
        (b"claim --job a --holder h --ttl 18446744073709551617 x", b"", "too large"),
        (b"claim --job a --holder h --ttl 9223372036854775708 x", b"", "would pass"),
        (b"claim --job a --holder h --wait 9223372036854775708 x", b"", "would pass"),
        (b"extend --job held --ttl 9223372036854775708", b"", "would pass"),
        (b"batch", b"job: a\nholder: h\nttl: 9223372036854775708\npaths:\nx", "would pass"),
    ]);
}

#[test]
fn a_bad_record_stops_the_good_ones_before_it() {
    let faults: [(&[u8], &str); 6] = [
        (b"job: b\nholder: h\npaths:\n", "line 6: the record has no paths"),
        (b"job: b\nowner: h\npaths:\ny", "line 7"),
        (b"job: b\nholder: h\npaths:\ny\0z", "line 9"),
        (b"job: b\nholder: \xff\npaths:\ny", "line 7"),
        (b"job: b\nholder: h\npaths:\n../y", "line 9"),
        (b"job: b\nholder: h\npaths:\ny\njob: c\nholder: h\npaths:\nz", "line 10"),
    ];
    let inputs = faults.map(|(bad, mention)| ([b"job: a\nholder: h\npaths:\nx\n\n", bad].concat(), mention));
    refuses(&inputs.each_ref().map(|(input, mention)| (&b"batch"[..], &input[..], *mention)));
    refuses(&[(b"batch", b"", "no records"), (b"claim --job a --holder h --stdin", b"\n", "no path")]);
}

#[test]
fn each_length_is_taken_up_to_its_limit_and_no_further() {
    let sandbox = Sandbox::new();
    let limits = [
        ("claim --job a --holder h", 4096),
        ("claim --job a --holder h x --note", 4096),
        ("claim --job a x --holder", 1024),
        ("claim --holder h y --job", 255),
        ("sem create --capacity 1", 255),
    ];
    for (words, limit) in limits {
        let with = |length: usize| sandbox.run(&format!("{words} {}", "z".repeat(length)));
        assert!(with(limit).ok().stdout.contains(&"z".repeat(limit)));
        let error = with(limit + 1).fails("usage", &format!("the limit is {limit}"));
        assert!(error.stderr.len() < 400, "the error repeats the whole argument");
    }
    sandbox.run(&format!("check {}", "é".repeat(2049))).fails("usage", "4098 bytes");
    sandbox.assert_healthy();
}

#[test]
fn a_lease_may_last_until_the_last_second_there_is() {
    let mut sandbox = Sandbox::new();
    let claimed = sandbox.at(100).run("claim --job a --holder h --ttl 9223372036854775707 x").ok().one();
    assert_eq!(claimed["expires"], i64::MAX);
    assert_eq!(sandbox.run("ttl --job a").ok().one()["remaining"], i64::MAX - 100);
    assert_eq!(sandbox.at(i64::MAX as u64).run("sweep").ok().one()["job"], "a");
}

#[test]
fn a_family_may_be_a_thousand_deep() {
    let sandbox = Sandbox::new();
    let child = |at: usize| format!("job: j{at}\nholder: h\nparent: j{}\npaths:\np{at}\n\n", at - 1);
    let family = "job: j1\nholder: h\npaths:\np1\n\n".to_owned() + &(2..=1000).map(child).collect::<String>();
    sandbox.feed("batch", family).ok();
    sandbox.feed("batch", child(1001)).fails("usage", "the limit is 1000");
    sandbox.run("check p1000").exits(1);
    assert_eq!(sandbox.run("release --job j1").ok().one()["paths"], 1000);
}

#[test]
fn input_has_limits() {
    let sandbox = Sandbox::new();
    let names = "p\0".repeat(1_000_001);
    sandbox.feed("claim --job a --holder h --stdin -z --from-root", names).fails("usage", "1000000");
    sandbox.sh("git-locks batch < /dev/zero").fails("usage", "256 MiB");
    assert!(!sandbox.home.join(".git-stunts").exists());
}
