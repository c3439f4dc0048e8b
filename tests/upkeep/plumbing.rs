//! Looking at a store, and changing it behind the tools' backs, with git's plumbing and plain files.

use std::collections::BTreeMap;
use std::fs;
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::common::{Ran, Sandbox};

pub const NOW: u64 = 1_800_000_000;
pub const STATE: &str = "refs/locks/state";

/// A sandbox at a fixed time, and the directory of its store.
pub struct Site {
    sandbox: Sandbox,
    pub dir: PathBuf,
}

impl Deref for Site {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Site {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

/// One field of each line, as text.
pub fn column(lines: &[Value], field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    lines.iter().filter_map(|line| line.get(field)).map(text).collect()
}

/// Everything below `dir`, and `dir` itself.
pub fn walk(dir: &Path) -> Vec<PathBuf> {
    let below = fs::read_dir(dir).into_iter().flatten().flat_map(|entry| walk(&entry.unwrap().path()));
    below.chain([dir.to_owned()]).collect()
}

/// The text form of `batch`, for `count` jobs with a path each.
pub fn many_jobs(count: usize) -> String {
    (0..count).map(|n| format!("job: j{n:04}\nholder: alice\npaths:\nsrc/{n:04}.rs\n\n")).collect()
}

impl Site {
    /// The default store, which is not there yet.
    pub fn new() -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.at(NOW);
        let dir = sandbox.home.join(".git-stunts/locks").join(sandbox.repo.strip_prefix("/").unwrap());
        Self { sandbox, dir }
    }

    /// The store `name`, beside the repository, which is not there yet.
    pub fn named(name: &str) -> Self {
        let mut site = Self::new();
        site.dir = site.root.join(name);
        site.sandbox.set("GIT_LOCKS_STORE", &site.dir);
        site
    }

    /// The store `self`, in a repository with one commit that `git init` made with these options.
    pub fn in_project(options: &str) -> Self {
        let mut site = Self::new();
        site.dir = site.repo.join(".git");
        fs::remove_dir_all(&site.dir).unwrap();
        site.script(&format!(
            "git init -q {options} && echo hello > README && git add . && git commit -qm First"
        ));
        site.set("GIT_LOCKS_STORE", "self");
        site
    }

    /// Runs shell commands, which must all succeed, with the store's directory in `$STORE`.
    #[track_caller]
    pub fn script(&self, script: &str) -> String {
        Ran::of(self.command("sh").args(["-ec", script]).env("STORE", &self.dir), "").ok().stdout
    }

    /// A family, a job by itself, and a semaphore with two slots; all settled, so the redo log has no copies.
    pub fn filled(self) -> Self {
        self.script(
            "git locks claim --job build --holder alice dist/
             git locks claim --job docs --holder alice --parent build docs/a.md
             git locks claim --job fix --holder bob src/main.rs
             git locks sem create gpu --capacity 2
             git locks sem acquire gpu --job one --holder alice
             git locks sem acquire gpu --job two --holder bob
             git locks sweep",
        );
        self
    }

    /// Enough jobs for a tree of several nodes and several pages of history; all settled.
    pub fn crowded(self) -> Self {
        self.feed("batch", many_jobs(200)).ok();
        self.run("sweep").ok();
        self
    }

    /// Runs git on the store, with these arguments divided at spaces.
    #[track_caller]
    pub fn plumb(&self, words: &str, input: impl AsRef<[u8]>) -> String {
        let mut git = self.command("git");
        Ran::of(git.env("GIT_DIR", &self.dir).args(words.split(' ')), input).ok().stdout
    }

    #[track_caller]
    pub fn id(&self, words: &str, input: impl AsRef<[u8]>) -> String {
        self.plumb(words, input).trim_end().to_owned()
    }

    pub fn blob(&self, contents: impl AsRef<[u8]>) -> String {
        self.id("hash-object -w --stdin", contents)
    }

    pub fn tip(&self) -> String {
        self.id(&format!("rev-parse {STATE}"), "")
    }

    pub fn root_node(&self) -> String {
        self.id(&format!("rev-parse {STATE}^{{tree}}"), "")
    }

    /// For each key of the state, the id of its value and that of its leaf.
    pub fn keys(&self) -> BTreeMap<String, (String, String)> {
        let mut nodes = BTreeMap::from([(String::new(), self.root_node())]);
        let mut keys = BTreeMap::new();
        for entry in self.plumb(&format!("ls-tree -rtz {STATE}"), "").split_terminator('\0') {
            let (about, path) = entry.split_once('\t').unwrap();
            let id = about.rsplit(' ').next().unwrap().to_owned();
            let (node, key) = path.rsplit_once('/').unwrap_or(("", path));
            match about.contains(" tree ") {
                true => drop(nodes.insert(path.to_owned(), id)),
                false => drop(keys.insert(key.to_owned(), (id, nodes[node].clone()))),
            }
        }
        keys
    }

    /// The key of this job's slot of `gpu`, which goes on with the slot's number and expiry.
    pub fn seat(&self, job: &str) -> String {
        self.keys().into_keys().find(|key| key.starts_with(&format!("slot gpu {job} "))).unwrap()
    }

    pub fn value(&self, key: &str) -> String {
        self.keys()[key].0.clone()
    }

    pub fn leaf(&self, key: &str) -> String {
        self.keys()[key].1.clone()
    }

    pub fn text(&self, key: &str) -> String {
        self.plumb(&format!("cat-file blob {}", self.value(key)), "")
    }

    pub fn message(&self) -> String {
        self.plumb(&format!("cat-file commit {STATE}"), "").split_once("\n\n").unwrap().1.to_owned()
    }

    pub fn commit(&self, tree: &str, message: &str) {
        let commit = self.id(&format!("commit-tree {tree}"), message);
        self.plumb(&format!("update-ref {STATE} {commit}"), "");
    }

    /// Changes some text in the commit's message.
    #[track_caller]
    pub fn reword(&self, old: &str, new: &str) {
        let message = self.message();
        assert!(message.contains(old), "{message}");
        self.commit(&self.root_node(), &message.replacen(old, new, 1));
    }

    /// A leaf with these keys and values.
    pub fn node<'a>(&self, entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
        let line = |(key, id): (&str, &str)| format!("100644 blob {id}\t{key}\0");
        self.id("mktree -z", entries.into_iter().map(line).collect::<String>())
    }

    /// Gives `key` these contents, or removes it, and nothing else. The state becomes one node.
    pub fn put(&self, key: &str, contents: Option<&[u8]>) {
        let (keys, blob) = (self.keys(), contents.map(|contents| self.blob(contents)));
        let others = keys.iter().filter(|(name, _)| *name != key).map(|(name, (id, _))| (&**name, &**id));
        self.commit(&self.node(others.chain(blob.as_deref().map(|id| (key, id)))), &self.message());
    }

    /// Changes some text in the value of `key`.
    #[track_caller]
    pub fn edit(&self, key: &str, old: &str, new: &str) {
        let text = self.text(key);
        assert!(text.contains(old), "{text}");
        self.put(key, Some(text.replacen(old, new, 1).as_bytes()));
    }

    /// Adds a live job of alice's, with its index entries, whatever is in its way.
    pub fn force(&self, job: &str, fence: u64, parent: Option<&str>, file: &str) {
        let kinship = parent.map(|parent| format!("parent: {parent}\n")).unwrap_or_default();
        let record = format!(
            "schema: git-locks/1\njob: {job}\nholder: alice\nclaimed: {NOW}\nexpires: {}\nacquisition: {job}\n\
             fence: {fence}\n{kinship}paths:\n{file}\n",
            NOW + 100
        );
        self.put(&format!("job {job}"), Some(record.as_bytes()));
        self.put(&format!("file.w {} {job}", file.replace('/', "|")), Some(b""));
        parent.inspect(|parent| self.put(&format!("kid {parent} {job}"), Some(b"")));
    }

    pub fn file_of(&self, id: &str) -> PathBuf {
        self.dir.join("objects").join(&id[..2]).join(&id[2..])
    }

    pub fn lose(&self, id: &str) {
        fs::remove_file(self.file_of(id)).unwrap();
    }

    pub fn garble(&self, id: &str) {
        let mut bytes = fs::read(self.file_of(id)).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 0x10;
        self.lose(id);
        fs::write(self.file_of(id), bytes).unwrap();
    }

    /// Asserts that `work` leaves each file and directory of the store as it was, to its inode's change time.
    #[track_caller]
    pub fn untouched_by<T>(&self, work: impl FnOnce() -> T) -> T {
        let describe = |path: PathBuf| {
            let stamp = fs::metadata(&path).ok().map(|meta| (meta.ino(), meta.ctime(), meta.ctime_nsec()));
            let contents = path.is_file().then(|| fs::read(&path).ok());
            (path, (stamp, contents))
        };
        let files = || walk(&self.dir).into_iter().map(describe).collect::<BTreeMap<_, _>>();
        let (before, result, after) = (files(), work(), files());
        let changed = before.keys().chain(after.keys()).filter(|&path| before.get(path) != after.get(path));
        assert_eq!(changed.collect::<Vec<_>>(), [] as [&PathBuf; 0]);
        result
    }

    /// Puts a shell script first on the PATH under the name `git`. In it, `$GIT` is the real one.
    pub fn wrap_git(&mut self, script: &str) {
        let bin = self.root.join("bin");
        let (git, path) = (self.script("command -v git"), self.script("printf %s \"$PATH\""));
        // Written by a child: a descriptor that another thread's child inherits would make the file busy.
        let text = format!("#!/bin/sh\nGIT={git}{script}\n");
        let install = "mkdir \"$0\" && cat > \"$0/git\" && chmod +x \"$0/git\"";
        Ran::of(self.command("sh").args(["-c", install]).arg(&bin), text).ok();
        self.set("PATH", format!("{}:{path}", bin.display()));
    }

    pub fn without_git(&self, words: &str) -> Ran {
        Ran::of(self.locks(words).env("PATH", &self.home), "")
    }

    /// The fence of a new claim.
    #[track_caller]
    pub fn next_fence(&self) -> u64 {
        self.run("claim --job next --holder carol next").ok().one()["fence"].as_u64().unwrap()
    }

    /// Asserts that each ordinary command fails with `store-read`, and leaves the refs as they are.
    #[track_caller]
    pub fn assert_refused(&self, mention: &str) {
        let refs = self.plumb("for-each-ref", "");
        for words in [
            "check a",
            "list",
            "show --job a",
            "ttl --job a",
            "log",
            "sem list",
            "doctor",
            "claim --job a --holder h a",
            "claim --job a --holder h --wait 60 a",
            "batch",
            "extend --job a --ttl 5",
            "release --job a",
            "sem create a --capacity 1",
            "sem acquire a --job a --holder h",
            "with a -- echo ran",
            "sweep",
            "repair --offline",
        ] {
            self.feed(words, many_jobs(1)).fails("store-read", mention);
        }
        assert_eq!(self.plumb("for-each-ref", ""), refs);
    }
}
