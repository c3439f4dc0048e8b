//! One node of the map, and the git tree that stores it.

use std::cell::OnceCell;
use std::io::Write;

use crate::store::oid::{Hash, Oid};

/// With its headers, a node of this size fills one disk block.
const MAX_SIZE: usize = 4000;
/// A smaller node is merged with its neighbour.
const MIN_SIZE: usize = MAX_SIZE / 4;
/// However long the keys are, a node is not split into halves with fewer entries than this.
const MIN_ENTRIES: usize = 4;

const BLOB_MODE: &[u8] = b"100644 ";
const TREE_MODE: &[u8] = b"40000 ";
/// A child's name starts with its position and a space: `007 `. Git sorts a subtree as if its name ended in
/// `/`, which is not the order of our keys, and the first child has no key to be named after.
const POSITION: usize = 4;

#[derive(Default)]
pub(super) struct Node {
    pub is_branch: bool,
    pub entries: Vec<Entry>,
    /// Whether it differs from the tree that its parent's entry names.
    pub changed: bool,
}

pub(super) struct Entry {
    /// In a leaf, the key. In a branch, the least key that may be in the child, and empty for the first child.
    pub key: Box<[u8]>,
    /// In a leaf, the value. In a branch, the child as it was last stored.
    pub id: Oid,
    pub child: OnceCell<Box<Node>>,
}

impl Entry {
    pub fn new(key: &[u8], id: Oid) -> Self {
        Self { key: key.into(), id, child: OnceCell::new() }
    }

    fn size(&self) -> usize {
        TREE_MODE.len() + POSITION + self.key.len() + 1 + self.id.as_bytes().len()
    }
}

/// One entry of a git tree.
pub(crate) struct TreeEntry<'a> {
    pub is_tree: bool,
    pub name: &'a [u8],
    pub id: Oid,
}

/// The entries of a git tree that holds only plain files and subtrees.
pub(crate) fn tree_entries(mut bytes: &[u8], hash: Hash) -> Option<Vec<TreeEntry<'_>>> {
    let mut entries = Vec::with_capacity(bytes.len() / 40);
    while !bytes.is_empty() {
        let is_tree = bytes.starts_with(TREE_MODE);
        bytes = bytes.strip_prefix(if is_tree { TREE_MODE } else { BLOB_MODE })?;
        let name = std::ffi::CStr::from_bytes_until_nul(bytes).ok()?.to_bytes();
        let id = bytes
            .split_off(..name.len() + 1 + hash.len())
            .and_then(|entry| Oid::from_bytes(&entry[name.len() + 1..]))?;
        entries.push(TreeEntry { is_tree, name, id });
    }
    Some(entries)
}

impl Node {
    pub fn parse(bytes: &[u8], hash: Hash) -> Option<Self> {
        let listed = tree_entries(bytes, hash)?;
        let is_branch = listed.first().is_some_and(|entry| entry.is_tree);
        let mut entries: Vec<Entry> = Vec::with_capacity(listed.len() + 1);
        for TreeEntry { is_tree, name, id } in listed {
            let key = name.get(if is_branch { POSITION } else { 0 }..).filter(|_| is_tree == is_branch)?;
            let in_order = entries.last().map_or(key.is_empty() == is_branch, |last| *last.key < *key);
            entries.push(in_order.then(|| Entry::new(key, id))?);
        }
        Some(Self { is_branch, entries, changed: false })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size());
        for (at, entry) in self.entries.iter().enumerate() {
            bytes.extend(if self.is_branch { TREE_MODE } else { BLOB_MODE });
            if self.is_branch {
                let _ = write!(bytes, "{at:03} ");
            }
            bytes.extend(&entry.key);
            bytes.push(0);
            bytes.extend(entry.id.as_bytes());
        }
        bytes
    }

    fn size(&self) -> usize {
        self.entries.iter().map(Entry::size).sum()
    }

    pub fn is_small(&self) -> bool {
        self.entries.len() < 2 || self.size() < MIN_SIZE
    }

    /// Where `key` is in a leaf, or where it would go.
    pub fn find(&self, key: &[u8]) -> Result<usize, usize> {
        self.entries.binary_search_by(|entry| (*entry.key).cmp(key))
    }

    /// Which child of a branch `key` belongs to.
    pub fn route(&self, key: &[u8]) -> usize {
        self.entries[1..].partition_point(|entry| *entry.key <= *key)
    }

    /// If the node is too large, takes off its upper half, and gives that with the key that divides them.
    pub fn split(&mut self) -> Option<(Box<[u8]>, Self)> {
        let (size, count) = (self.size(), self.entries.len());
        if size <= MAX_SIZE || count < 2 * MIN_ENTRIES {
            return None;
        }
        let mut so_far = 0;
        let middle = self.entries.iter().map(Entry::size).position(|entry| {
            so_far += entry;
            so_far > size / 2
        })?;
        let mut upper = self.entries.split_off(middle.clamp(MIN_ENTRIES, count - MIN_ENTRIES));
        let divider = match self.entries.last().filter(|_| !self.is_branch) {
            // The shortest key that divides two leaves keeps branches wide.
            Some(last) => {
                let shared = last.key.iter().zip(&upper[0].key).take_while(|(a, b)| a == b).count();
                upper[0].key[..=shared].into()
            }
            None => std::mem::take(&mut upper[0].key),
        };
        Some((divider, Self { is_branch: self.is_branch, entries: upper, changed: true }))
    }

    /// The reverse of [`split`](Self::split).
    pub fn absorb(&mut self, divider: Box<[u8]>, mut upper: Self) {
        if let Some(first) = upper.entries.first_mut().filter(|_| self.is_branch) {
            first.key = divider;
        }
        self.entries.append(&mut upper.entries);
    }
}
