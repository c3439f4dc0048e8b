//! A disk that promises only what POSIX does: after a power loss, each file and each name in a directory is as it
//! was at some time since its own last sync.
//!
//! It learns what was written by looking at the files, and what was synced from a trace.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::dice::Dice;

/// What a disk writes whole.
const SECTOR: usize = 512;

type Inode = u64;

#[derive(PartialEq)]
enum Contents {
    File(Vec<u8>),
    Directory(BTreeMap<OsString, Inode>),
}

#[derive(Clone)]
struct Node {
    /// What it held at its last sync, and all that it has held since.
    versions: Vec<Rc<Contents>>,
    /// Linux takes a file for clean after a failed sync, so the next does nothing unless it was written again.
    forgotten: bool,
    /// Keeps the inode's number from being used again.
    _open: Rc<File>,
}

/// How much of what was not synced has reached the disk.
#[derive(Clone, Copy, Debug)]
pub enum Luck {
    Nothing,
    /// Every name, and no data: new files are empty.
    Names,
    /// Any part of it.
    Some,
    /// All but a little.
    Most,
}

#[derive(Clone)]
pub struct Disk {
    root: PathBuf,
    nodes: BTreeMap<Inode, Node>,
    paths: BTreeMap<PathBuf, Inode>,
}

impl Disk {
    /// The directory `root` is durable, and nothing in it is.
    pub fn new(root: &Path) -> Self {
        let mut disk = Self { root: root.to_owned(), nodes: BTreeMap::new(), paths: BTreeMap::new() };
        disk.look();
        disk
    }

    /// Notes what the files now hold, and says whether any has changed.
    pub fn look(&mut self) -> bool {
        let before = self.unsynced();
        self.paths.clear();
        self.look_at(self.root.clone());
        self.unsynced() > before
    }

    fn unsynced(&self) -> usize {
        self.nodes.values().map(|node| node.versions.len() - 1).sum()
    }

    fn look_at(&mut self, path: PathBuf) -> Inode {
        let meta = path.metadata().unwrap();
        let (blank, contents) = if meta.is_dir() {
            let entries = fs::read_dir(&path).unwrap().map(Result::unwrap);
            let names = entries.map(|entry| (entry.file_name(), self.look_at(entry.path()))).collect();
            (Contents::Directory(BTreeMap::new()), Contents::Directory(names))
        } else {
            (Contents::File(Vec::new()), Contents::File(fs::read(&path).unwrap()))
        };
        let node = self.nodes.entry(meta.ino()).or_insert_with(|| Node {
            versions: vec![Rc::new(blank)],
            forgotten: false,
            _open: Rc::new(File::open(&path).unwrap()),
        });
        if **node.versions.last().unwrap() != contents {
            node.versions.push(Rc::new(contents));
            node.forgotten = false;
        }
        self.paths.insert(path, meta.ino());
        meta.ino()
    }

    /// A sync of one file or directory, or with `None` of them all.
    pub fn sync(&mut self, path: Option<&Path>, succeeded: bool) {
        let is_meant = |inode: &Inode| path.is_none_or(|path| self.paths.get(path) == Some(inode));
        for (_, node) in self.nodes.iter_mut().filter(|(inode, _)| is_meant(inode)) {
            node.forgotten |= !succeeded && matches!(*node.versions[0], Contents::File(_));
            if succeeded && !node.forgotten {
                node.versions.drain(..node.versions.len() - 1);
            }
        }
    }

    /// Fills the empty directory `into` with what a power loss might leave now.
    pub fn lose_power(&self, into: &Path, luck: Luck, dice: &mut Dice) {
        let mut unwritten = vec![(self.paths[&self.root], into.to_owned())];
        let mut written = BTreeMap::<Inode, PathBuf>::new();
        while let Some((inode, path)) = unwritten.pop() {
            let versions = &self.nodes[&inode].versions;
            let mut version = || match (luck, &*versions[0]) {
                (Luck::Nothing, _) | (Luck::Names, Contents::File(_)) => &*versions[0],
                (Luck::Some, _) => dice.pick(versions),
                (Luck::Most, _) if dice.one_in(8) => dice.pick(versions),
                _ => versions.last().unwrap(),
            };
            match (version(), written.get(&inode)) {
                (Contents::File(_), Some(first)) => fs::hard_link(first, &path).unwrap(),
                (Contents::File(bytes), None) => {
                    let mut torn = vec![0; bytes.len()];
                    for (at, sector) in torn.chunks_mut(SECTOR).enumerate() {
                        let kept = version().bytes().get(at * SECTOR..).unwrap_or_default();
                        let length = kept.len().min(sector.len());
                        sector[..length].copy_from_slice(&kept[..length]);
                    }
                    fs::write(&path, torn).unwrap();
                    written.insert(inode, path);
                }
                (Contents::Directory(_), _) => {
                    fs::create_dir_all(&path).unwrap();
                    for name in BTreeSet::from_iter(versions.iter().flat_map(|names| names.names().keys())) {
                        unwritten.extend(version().names().get(name).map(|&inode| (inode, path.join(name))));
                    }
                }
            }
        }
    }
}

impl Contents {
    fn bytes(&self) -> &[u8] {
        let Self::File(bytes) = self else { unreachable!("a file stays a file") };
        bytes
    }

    fn names(&self) -> &BTreeMap<OsString, Inode> {
        let Self::Directory(names) = self else { unreachable!("a directory stays a directory") };
        names
    }
}
