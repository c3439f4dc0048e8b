//! The static executable in a root that holds only it and busybox: no git, libc, /proc, /dev, /tmp or passwd.
//! The root is made by the last stage of the Containerfile, step by step.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::common::{CHECKOUT, Ran, Sandbox, wait_until};
use crate::make::{build, built};

struct Image {
    sandbox: Sandbox,
    root: PathBuf,
    env: Vec<String>,
    workdir: String,
}

impl Image {
    fn build() -> Self {
        let target = built().parent().unwrap();
        build("make", &["static", &format!("CARGO_TARGET_DIR={}", target.display())]);
        let sandbox = Sandbox::new();
        let mut image =
            Self { root: sandbox.root.join("image"), sandbox, env: Vec::new(), workdir: "/".into() };
        let recipe = fs::read_to_string(Path::new(CHECKOUT).join("Containerfile")).unwrap();
        for step in recipe.split_once("FROM scratch\n").unwrap().1.lines() {
            match step.split_once(' ').unwrap() {
                ("COPY", files) => image.copy(files, target),
                ("RUN", words) => {
                    drop(Ran::of(&mut image.run(serde_json::from_str(words).unwrap()), "").ok())
                }
                ("ENV", pairs) => image.env.extend(pairs.split(' ').map(str::to_owned)),
                ("WORKDIR", dir) => {
                    fs::create_dir(image.root.join(&dir[1..])).unwrap();
                    image.workdir = dir.to_owned();
                }
                ("#" | "CMD", _) => {}
                _ => panic!("this test does not know the step {step}"),
            }
        }
        image
    }

    fn copy(&self, files: &str, target: &Path) {
        let (sources, dir) = files.strip_prefix("--from=build ").unwrap().rsplit_once(" /").unwrap();
        let sources = sources.replace("/bin/busybox", "\"$(command -v busybox)\"");
        let script = format!("mkdir -p \"$1\" && cp {} \"$1\"", sources.replace("/src/target", "\"$0\""));
        Ran::of(self.sandbox.command("sh").args(["-c", &script]).arg(target).arg(self.root.join(dir)), "")
            .ok();
    }

    fn run(&self, words: Vec<&str>) -> Command {
        let mut command = self.sandbox.command("unshare");
        if !rustix::process::geteuid().is_root() {
            command.arg("--map-root-user");
        }
        command.arg("--root").arg(&self.root).args(["--wd", &self.workdir, "/bin/busybox", "env", "-i"]);
        command.args(&self.env).args(words);
        command
    }

    fn sh(&self, script: &str) -> Ran {
        Ran::of(&mut self.run(vec!["sh", "-c", script]), "")
    }

    /// Its standard input stays open until it is waited for.
    fn start(&self, words: &str) -> Child {
        self.run(words.split(' ').collect()).stdin(Stdio::piped()).spawn().unwrap()
    }
}

#[test]
fn claim_sem_and_with_need_nothing_beside_the_one_file() {
    let image = Image::build();
    assert_eq!(image.sh("echo /*; command -v git").stdout, "/bin /work\n");

    image.sh("git-locks claim --job a --holder alice src/").ok();
    assert_eq!(image.sh("git-locks-claim --job b --holder bob src/x").exits(1).one()["holder"], "alice");
    image
        .sh("git-locks-sem create gpu --capacity 2 && git-locks-sem acquire gpu --job s --holder alice")
        .ok();
    let inner = "git-locks-with --quiet --sem gpu y -- sh -c 'echo $GIT_LOCKS_SLOT; git-locks-check y >y; exit $((6 + $?))'";
    assert_eq!(image.sh(inner).exits(7).stdout, "1\n");
    image.sh("git-locks-check y").ok();

    // A waiter is woken, and a command is stopped when its reservation is taken away.
    let mut waiter = image.start("git-locks-with --job w --wait 600 src/x -- cat");
    let _input = waiter.stdin.take();
    wait_until("it waits", || !image.sh("git-locks-list --waiting").ok().stdout.is_empty());
    image.sh("git-locks-release --job a").ok();
    wait_until("it holds the path", || image.sh("git-locks-show --job w").code == 0);
    image.sh("git-locks-release --job w").ok();
    wait_until("it ends", || waiter.try_wait().unwrap().is_some());
    assert_eq!(
        Ran::from(waiter.wait_with_output().unwrap()).exits(125).err().pop().unwrap()["event"],
        "lost"
    );

    image.sh("git-locks-sweep && git-locks-doctor").ok();
    image.sh("unset GIT_LOCKS_STORE; git-locks-check x").fails("usage", "GIT_LOCKS_STORE");
    image.sh("git-locks --install /work/links && /work/links/git-locks-check x").ok();
    assert_eq!(image.sh("echo /*").ok().stdout, "/bin /locks /work\n");
    image.sandbox.git(&["--git-dir", image.root.join("locks").to_str().unwrap(), "fsck", "--strict"]);

    // A checkout that is mounted in is its own store, in which the host's git-locks sees the same locks.
    image.sandbox.git(&["init", "--quiet", image.root.join("work").to_str().unwrap()]);
    image.sh("GIT_LOCKS_STORE=self git-locks-claim --job inside --holder carol z").ok();
    let mut outside = image.sandbox.locks("check z");
    outside.current_dir(image.root.join("work")).env("GIT_LOCKS_STORE", "self");
    assert_eq!(Ran::of(&mut outside, "").exits(1).one()["job"], "inside");
}
