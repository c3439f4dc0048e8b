//! What the topics of this suite have in common.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::common::{Ran, Sandbox};

pub const NOW: u64 = 1_800_000_000;

/// A sandbox whose clock stands at [`NOW`].
pub fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.at(NOW);
    sandbox
}

/// The named fields of each line, as words. A field that a line lacks is left out.
pub fn columns(lines: &[Value], fields: &str) -> Vec<String> {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let row = |line: &Value| {
        Vec::from_iter(fields.split(' ').filter_map(|name| line.get(name)).map(word)).join(" ")
    };
    lines.iter().map(row).collect()
}

/// The same lines, as editors and other systems save them.
pub fn as_people_save(clean: &str) -> [String; 7] {
    let crlf = clean.replace('\n', "\r\n");
    [
        clean.to_owned(),
        format!("\u{feff}{clean}"),
        clean.trim_end().to_owned(),
        clean.replace('\n', "\r"),
        format!("\n \t\n{}\n\n", clean.replace("\n\n", "\n\n \n\n")),
        format!("\u{feff}\r\n{}", crlf.trim_end()),
        crlf,
    ]
}

/// A batch of `count` jobs, each with a path of its own.
pub fn many_jobs(prefix: &str, count: usize) -> String {
    (0..count).map(|at| format!("job: {prefix}{at}\nholder: h\npaths:\n{prefix}/{at}\n\n")).collect()
}

impl Sandbox {
    /// `words` are the job, the holder, and the rest of a `claim`.
    #[track_caller]
    pub fn hold(&self, words: &str) -> Ran {
        let (job, rest) = words.split_once(' ').unwrap();
        self.run(&format!("claim --job {job} --holder {rest}")).ok()
    }

    /// `git-locks` in `dir`, which is absolute or in `repo`.
    pub fn run_in(&self, dir: impl AsRef<Path>, words: &str, input: &str) -> Ran {
        Ran::of(self.locks(words).current_dir(self.repo.join(dir)), input)
    }

    /// Commits these files, each with contents of its own.
    pub fn commit(&self, files: &[&str]) {
        files.iter().for_each(|file| drop(self.write(file, format!("{file}\n"))));
        self.sh("git add --all && git commit --quiet --allow-empty --message files").ok();
    }

    /// Adds a linked worktree, at a path from `repo`.
    pub fn worktree(&self, path: &str) -> PathBuf {
        self.git(&["worktree", "add", "--quiet", "--detach", path]);
        self.repo.join(path).canonicalize().unwrap()
    }

    /// Leaves a store that not even root can read.
    pub fn ruin_store(&self) {
        // Until a sweep, the redo log could stand in for the objects.
        self.run("sweep").ok();
        let objects = self.store().join("objects");
        std::fs::remove_dir_all(&objects).unwrap();
        self.write(objects, "");
    }

    pub fn has_no_store(&self) -> bool {
        !self.home.join(".git-stunts").exists()
    }
}
