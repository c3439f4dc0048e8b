//! An ordered map from byte strings to blobs: a copy-on-write B-tree whose nodes are git trees.
//!
//! Nodes are read when first needed and edited in memory; [`Tree::flush`] writes each changed one once. Keys
//! must be usable as names in a git tree.

mod node;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;

pub(crate) use self::node::tree_entries;
use self::node::{Entry, Node};
use crate::error::{Error, Result};
use crate::store::Objects;
use crate::store::object::{Encoded, Kind, Object};
use crate::store::oid::{Hash, Oid};

pub(crate) struct Tree<'a> {
    nodes: Nodes<'a>,
    root: Entry,
}

/// Where nodes come from, and which stored ones have been changed since.
struct Nodes<'a> {
    objects: &'a dyn Objects,
    hash: Hash,
    replaced: Vec<Oid>,
}

/// What a walk over the whole tree meets.
pub(crate) enum Met<'a> {
    Entry(&'a [u8], Oid),
    Damage(Oid, Error),
}

impl Nodes<'_> {
    fn read(&self, id: Oid) -> Result<Node> {
        let node = Node::parse(self.objects.read(id, Kind::Tree)?.body(), self.hash);
        node.ok_or_else(|| Error::damaged(format_args!("tree {id}"), "it is not a node of the state"))
    }

    fn child<'n>(&self, entry: &'n Entry) -> Result<&'n Node> {
        if let Some(node) = entry.child.get() {
            return Ok(node);
        }
        let node = self.read(entry.id)?;
        Ok(entry.child.get_or_init(|| Box::new(node)))
    }

    /// The child, to be changed.
    fn edit<'n>(&mut self, entry: &'n mut Entry) -> Result<&'n mut Node> {
        self.child(entry)?;
        let node = entry.child.get_mut().expect("it was just read");
        if !std::mem::replace(&mut node.changed, true) {
            self.replaced.push(entry.id);
        }
        Ok(node)
    }

    /// Sets or removes `key` below `entry`, and gives its old value.
    fn put(&mut self, entry: &mut Entry, key: &[u8], value: Option<Oid>) -> Result<Option<Oid>> {
        let node = self.edit(entry)?;
        if !node.is_branch {
            return Ok(match (node.find(key), value) {
                (Ok(at), Some(value)) => Some(std::mem::replace(&mut node.entries[at].id, value)),
                (Ok(at), None) => Some(node.entries.remove(at).id),
                (Err(at), value) => {
                    node.entries.splice(at..at, value.map(|value| Entry::new(key, value)));
                    None
                }
            });
        }
        let mut at = node.route(key);
        let old = self.put(&mut node.entries[at], key, value)?;
        if value.is_none() && node.entries.len() > 1 && self.child(&node.entries[at])?.is_small() {
            at = at.min(node.entries.len() - 2);
            let mut upper = node.entries.remove(at + 1);
            let (entries, lower) =
                (std::mem::take(self.edit(&mut upper)?), self.edit(&mut node.entries[at])?);
            if entries.is_branch != lower.is_branch {
                return Err(Error::damaged(format_args!("tree {}", upper.id), "it is at the wrong depth"));
            }
            lower.absorb(upper.key, entries);
        }
        self.split_child(node, at)?;
        Ok(old)
    }

    fn split_child(&mut self, branch: &mut Node, at: usize) -> Result<()> {
        if let Some((key, upper)) = self.edit(&mut branch.entries[at])?.split() {
            branch.entries.insert(at + 1, self.unstored(key, upper));
        }
        Ok(())
    }

    fn unstored(&self, key: Box<[u8]>, node: Node) -> Entry {
        // The id of a changed node means nothing until it is flushed.
        Entry {
            key,
            id: self.hash.digest(b""),
            child: OnceCell::from(Box::new(Node { changed: true, ..node })),
        }
    }

    fn flush(&self, entry: &mut Entry, written: &mut Vec<Encoded>) {
        let Some(mut node) = entry.child.take().filter(|node| node.changed) else { return };
        node.entries.iter_mut().for_each(|below| self.flush(below, written));
        let encoded = Object::new(Kind::Tree, &node.encode()).encode(self.hash);
        entry.id = encoded.id;
        written.push(encoded);
    }

    /// Gives the depth of the leaves below `id`, if it could be read.
    fn walk(&self, id: Oid, range: (&[u8], Option<&[u8]>), visit: &mut dyn FnMut(Met<'_>)) -> Option<usize> {
        let node = self.read(id).map_err(|error| visit(Met::Damage(id, error))).ok()?;
        let (mut depths, mut misplaced) = (Vec::new(), false);
        for (at, entry) in node.entries.iter().enumerate() {
            let key = if entry.key.is_empty() { range.0 } else { &entry.key };
            misplaced |= key < range.0 || range.1.is_some_and(|end| key >= end);
            if node.is_branch {
                depths.extend(self.walk(
                    entry.id,
                    (key, node.entries.get(at + 1).map(|next| &*next.key).or(range.1)),
                    visit,
                ));
            } else {
                visit(Met::Entry(key, entry.id));
            }
        }
        depths.dedup();
        if misplaced || depths.len() > 1 {
            let why = if misplaced {
                "it has keys that a lookup would not find"
            } else {
                "its leaves are at different depths"
            };
            visit(Met::Damage(id, Error::damaged(format_args!("tree {id}"), why)));
        }
        if node.is_branch { depths.first().map(|depth| depth + 1) } else { Some(0) }
    }
}

impl<'a> Tree<'a> {
    /// The map stored at `root`, or an empty one.
    pub fn open(objects: &'a dyn Objects, hash: Hash, root: Option<Oid>) -> Self {
        let nodes = Nodes { objects, hash, replaced: Vec::new() };
        let root =
            root.map_or_else(|| nodes.unstored(Box::default(), Node::default()), |id| Entry::new(b"", id));
        Self { nodes, root }
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Oid>> {
        let first = self.scan(key).next().transpose()?;
        Ok(first.filter(|&(found, _)| found == key).map(|(_, id)| id))
    }

    /// The entries whose keys start with `prefix`, in order.
    pub fn scan(&self, prefix: &[u8]) -> Scan<'_> {
        self.scan_from(prefix, prefix)
    }

    /// Like [`scan`](Self::scan), leaving out the keys below `start`.
    pub fn scan_from(&self, prefix: &[u8], start: &[u8]) -> Scan<'_> {
        let mut path = Vec::with_capacity(6);
        path.push((true, std::slice::from_ref(&self.root)));
        Scan { nodes: &self.nodes, path, start: start.into(), shared: prefix.len() }
    }

    /// Sets `key`, or with `None` removes it. Gives its old value.
    pub fn put(&mut self, key: &[u8], value: Option<Oid>) -> Result<Option<Oid>> {
        let old = self.nodes.put(&mut self.root, key, value)?;
        let root = self.nodes.edit(&mut self.root)?;
        if root.is_branch && root.entries.len() == 1 {
            self.root = root.entries.remove(0);
        } else if let Some((key, upper)) = root.split() {
            let lower = std::mem::take(root);
            let entries = vec![self.nodes.unstored(Box::default(), lower), self.nodes.unstored(key, upper)];
            *root = Node { is_branch: true, entries, changed: true };
        }
        Ok(old)
    }

    /// Adds the changed nodes to `written` and those they replace to `replaced`, and gives the new root.
    pub fn flush(mut self, written: &mut Vec<Encoded>, replaced: &mut Vec<Oid>) -> Oid {
        self.nodes.flush(&mut self.root, written);
        replaced.append(&mut self.nodes.replaced);
        self.root.id
    }

    /// Visits all of the stored tree at `root`, checking its shape and going on past damage.
    pub fn walk(objects: &dyn Objects, root: Oid, visit: &mut dyn FnMut(Met<'_>)) {
        Nodes { objects, hash: root.hash(), replaced: Vec::new() }.walk(root, (b"", None), visit);
    }
}

/// An ordered run of entries. It reads no node that cannot hold one of them.
pub(crate) struct Scan<'t> {
    nodes: &'t Nodes<'t>,
    /// For each node on the way down: whether it is a branch, and the entries still to come.
    path: Vec<(bool, &'t [Entry])>,
    start: Box<[u8]>,
    /// How much of `start` every key must share.
    shared: usize,
}

impl<'t> Iterator for Scan<'t> {
    type Item = Result<(&'t [u8], Oid)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (is_branch, rest) = self.path.last_mut()?;
            let Some(entry) = rest.split_off_first() else {
                self.path.pop();
                continue;
            };
            // An empty key is never past the end, and its dangling pointer would slow a vectorised `memcmp` tenfold.
            if !entry.key.is_empty()
                && entry.key > self.start
                && !entry.key.starts_with(&self.start[..self.shared])
            {
                self.path.clear();
            } else if !*is_branch {
                return Some(Ok((&entry.key, entry.id)));
            } else {
                let node = match self.nodes.child(entry) {
                    Ok(node) => node,
                    Err(error) => return Some(Err(error)),
                };
                let first = if node.is_branch {
                    node.route(&self.start)
                } else {
                    node.find(&self.start).unwrap_or_else(|at| at)
                };
                self.path.push((node.is_branch, &node.entries[first..]));
            }
        }
    }
}
