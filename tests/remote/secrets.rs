//! The user's credentials are used, and a password never reaches a line, a file or a command line.

use std::fs;

use crate::common::{Ran, Sandbox};
use crate::faults::all_fail;
use crate::front::{AUTHORIZATION, Front, Mood, PASSWORD, TOKEN, USER};
use crate::site::{Site, client, files};

/// A client whose git connects to nothing, should the URL get that far.
fn offline(url: &str) -> Sandbox {
    let mut client = client(url);
    client.set("GIT_ALLOW_PROTOCOL", "none");
    client
}

#[track_caller]
fn assert_hidden(secret: &str, client: &Sandbox, commands: &[&str]) {
    for command in commands {
        let ran = client.run(command);
        assert!(!ran.stdout.contains(secret) && !ran.stderr.contains(secret), "{ran:#?}");
    }
    for file in files(&client.root) {
        let all = format!("{} {}", file.display(), String::from_utf8_lossy(&fs::read(&file).unwrap()));
        assert!(!all.contains(secret), "{file:?}");
    }
}

#[test]
fn a_password_that_works_is_in_no_line_and_no_file() {
    let site = Site::new();
    let front = Front::new(&site);
    let mut client = front.client();
    assert_eq!(client.run("store").ok().one()["store"], front.url_with(""));
    assert_hidden(PASSWORD, &client, &["claim --job j a", "with b -- true", "doctor", "log"]);
    // Git's trace goes to the stream from which we quote its reason.
    client.set("GIT_TRACE", "1");
    site.hook("pre-receive", "exit 1");
    assert_hidden(PASSWORD, &client, &["release --job j"]);
    front.set(Mood::Failing);
    assert_hidden(PASSWORD, &client, &["check a", "release --job j", "doctor"]);
}

#[test]
fn a_login_is_on_no_command_line_and_is_not_left_to_the_users_settings() {
    let site = Site::new();
    let front = Front::new(&site);
    for (login, secret) in [(format!("{USER}:open%2Dsesame@"), "sesame"), (format!("{TOKEN}@"), TOKEN)] {
        let mut client = client(&front.url_with(&login));
        let trace = client.root.join("trace");
        client.set("GIT_TRACE", &trace);
        client.git(&["config", "credential.helper", "store"]);
        client.git(&["config", "--add", "credential.helper", "!echo username=a; echo password=b #"]);
        client.git(&["config", "url./nowhere/.insteadOf", &format!("http://{}/", front.address)]);
        client.git(&["config", "url./nowhere/.pushInsteadOf", &format!("http://{}/", front.address)]);
        client.run("claim --job j a").ok();
        assert!(fs::read_to_string(trace).unwrap().contains("git-remote-http"));
        assert_hidden(secret, &client, &["release --job j"]);
    }
}

#[test]
fn a_name_alone_gets_its_password_from_the_users_helper() {
    let site = Site::new();
    let front = Front::new(&site);
    let client = client(&front.url_with(&format!("{USER}@")));
    client.git(&["config", "credential.helper", &format!("!echo password={PASSWORD} #")]);
    client.run("claim --job j a").ok();
    client.run("check a").exits(1);
}

#[test]
fn a_login_that_is_refused_is_an_error_without_the_secret() {
    let site = Site::new();
    let front = Front::new(&site);
    all_fail(&client(&front.url_with("alice:wrong@")), "Authentication failed");
    for login in [
        "alice:hunter2@",
        "hunter2@",
        "hunter2:@",
        "hunter2:x-oauth-basic@",
        "alice:a@hunter2@",
        "alice:%2Fhunter2@",
        "alice:$(touch%20hunter2)'@",
        "%2fhunter2+@",
    ] {
        let mut client = client(&front.url_with(login));
        client.set("GIT_TRACE", "1").run("check a").fails("store-read", "cannot read");
        assert_hidden("hunter2", &client, &["check a", "claim --job j a"]);
    }
}

#[test]
fn a_password_that_git_would_misread_is_refused_unseen() {
    let site = Site::new();
    let front = Front::new(&site);
    let host = front.address;
    let logins = [":a/hunter2", ":1/hunter2", ":a#hunter2", ":a?hunter2", "/hunter2"];
    let escapable = logins.map(|login| (format!("http://{}{login}@{host}/x", host.ip()), "%2F"));
    let misplaced = [
        format!("ssh://alice:hunter2@{host}/x"),
        format!("git://alice:hunter2@{host}/x"),
        format!("ssh://{}:a/hunter2@{host}/x", host.ip()),
        format!("{}:hunter2@{host}/x", host.ip()),
    ];
    let broken = [(format!("http://alice:hunter2%0Aurl=x@{host}/x"), "control character")];
    for (url, hint) in escapable.into_iter().chain(broken).chain(misplaced.map(|url| (url, "only https://")))
    {
        let client = offline(&url);
        client.run("check a").fails("usage", hint);
        assert_hidden("hunter2", &client, &["store"]);
    }
}

#[test]
fn only_the_transports_that_are_built_into_git_are_used() {
    offline("ext::false").run("check a").fails("usage", "remote helper");
    offline("other:///x").run("check a").fails("usage", "scheme");
}

#[test]
fn without_a_terminal_nothing_prompts() {
    let site = Site::new();
    let front = Front::new(&site);
    let client = client(&front.url_with(""));
    let dialog = client.write("dialog", "#!/bin/sh\n: >asked\n");
    client.sh("chmod +x dialog").ok();
    let mut check = client.command("setsid");
    check.args(["--wait", "git-locks", "check", "a"]).env("SSH_ASKPASS", dialog).env("DISPLAY", ":0");
    Ran::of(&mut check, format!("{USER}\n{PASSWORD}\n")).fails("store-read", "terminal prompts disabled");
    assert!(!client.repo.join("asked").exists());
}

#[test]
fn at_a_terminal_git_asks() {
    let site = Site::new();
    let front = Front::new(&site);
    site.client().run("claim --job theirs a").ok();
    let mut client = client(&front.url_with(""));
    // The password is stored so that git asks only for the name, and discards nothing that was typed ahead.
    client.git(&["config", "credential.helper", &format!("!echo password={PASSWORD} #")]);
    let mut script = client.set("SHELL", "/bin/sh").command("script");
    let ran = Ran::of(script.args(["-qec", "git-locks check a >answer", "/dev/null"]), format!("{USER}\n"))
        .exits(1);
    assert!(ran.stdout.contains("Username for"), "{ran:#?}");
}

#[test]
fn the_users_own_settings_reach_the_server() {
    let site = Site::new();
    let front = Front::new(&site);
    let helper = format!("!printf 'username={USER}\\npassword={PASSWORD}\\n' #");
    let (header, alias) =
        (format!("Authorization: {AUTHORIZATION}"), format!("url.{}.insteadOf", front.url()));
    let bare = front.url_with("");
    let settings = [("credential.helper", &helper), ("http.extraHeader", &header), (&alias, &bare)];
    for ((key, value), scope) in settings.into_iter().zip(["--global", "--local", "--local"]) {
        let client = client(&bare);
        client.git(&["config", scope, key, value]);
        client.run("claim --job j a").ok();
    }
    let client = client(&bare);
    let mut once = client.command("git");
    Ran::of(once.args(["-c", &format!("http.extraHeader={header}"), "locks", "check", "a"]), "").exits(1);
}

#[test]
fn settings_that_are_included_for_this_repository_alone_reach_the_server() {
    let site = Site::new();
    let front = Front::new(&site);
    let client = client(&front.url_with(""));
    let work = client
        .write(client.home.join("work"), format!("[http]\nextraHeader = Authorization: {AUTHORIZATION}\n"));
    let key = format!("includeIf.gitdir:{}/.path", client.repo.display());
    client.git(&["config", "--global", &key, work.to_str().unwrap()]);
    client.run("claim --job j a").ok();
}
