use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Default)]
struct Memory(RefCell<BTreeMap<Oid, Vec<u8>>>);

impl Objects for Memory {
    fn find(&self, id: Oid) -> Result<Option<Object>> {
        Ok(self.0.borrow().get(&id).map(|file| Object::decode(id, file).unwrap()))
    }
}

impl Memory {
    /// Stores the tree as a transaction would, deleting what it replaced.
    fn commit(&self, tree: Tree<'_>) -> Oid {
        let (mut written, mut replaced) = (Vec::new(), Vec::new());
        let root = tree.flush(&mut written, &mut replaced);
        let mut files = self.0.borrow_mut();
        for id in replaced {
            assert!(files.remove(&id).is_some(), "{id} was replaced twice, or never stored");
        }
        files.extend(written.into_iter().map(|object| (object.id, object.file)));
        root
    }

    fn height(&self, root: Oid) -> usize {
        let object = self.read(root, Kind::Tree).unwrap();
        let listed = tree_entries(object.body(), root.hash()).unwrap();
        listed.first().filter(|entry| entry.is_tree).map_or(1, |entry| 1 + self.height(entry.id))
    }

    /// Checks the shape, and that nothing is stored but the tree. Gives its entries.
    fn audit(&self, root: Oid) -> Vec<(Vec<u8>, Oid)> {
        let (mut entries, mut nodes, mut unread) = (Vec::new(), BTreeSet::new(), vec![root]);
        while let Some(id) = unread.pop() {
            let object = self.read(id, Kind::Tree).unwrap();
            let listed = tree_entries(object.body(), id.hash()).unwrap();
            let as_git_sorts = listed.iter().map(|e| [e.name, if e.is_tree { b"/" } else { b"" }].concat());
            assert!(as_git_sorts.is_sorted());
            assert!(id == root || !listed.is_empty());
            unread.extend(listed.iter().filter(|entry| entry.is_tree).map(|entry| entry.id));
            nodes.insert(id);
        }
        Tree::walk(self, root, &mut |met| match met {
            Met::Entry(key, id) => entries.push((key.to_vec(), id)),
            Met::Damage(_, error) => panic!("{error}"),
        });
        assert_eq!(nodes, self.0.borrow().keys().copied().collect());
        entries
    }
}

/// Short keys that are prefixes of each other, with bytes on both sides of `/`, and some very long ones.
fn key() -> impl Strategy<Value = Vec<u8>> {
    let tail = prop::collection::vec(prop::sample::select(&b" !.0a|\xff"[..]), 1..5);
    let padding = prop_oneof![6 => Just(0), 3 => Just(150), 1 => Just(3900)];
    (padding, tail).prop_map(|(padding, tail)| [vec![b'k'; padding], tail].concat())
}

#[test]
fn behaves_as_a_btreemap() {
    let config = ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let rounds = prop::collection::vec((prop::collection::vec(key(), 0..300), 0..4usize, key()), 1..10);
    // The tree's height before and after each round.
    let heights = RefCell::new(Vec::new());
    proptest!(config, |(rounds in rounds, wide in any::<bool>())| {
        let hash = if wide { Hash::Sha256 } else { Hash::Sha1 };
        let (memory, mut model, mut root) = (Memory::default(), BTreeMap::new(), None);
        for (round, (added, thinning, probe)) in rounds.into_iter().enumerate() {
            let mut tree = Tree::open(&memory, hash, root);
            let value = hash.digest(&[round as u8]);
            let doomed = |at: usize| [false, at.is_multiple_of(2), !at.is_multiple_of(16), true][thinning];
            for (_, key) in model.keys().cloned().enumerate().filter(|(at, _)| doomed(*at)).collect::<Vec<(_, Vec<u8>)>>() {
                prop_assert_eq!(tree.put(&key, None).unwrap(), model.remove(&key));
            }
            prop_assert_eq!(tree.put(&probe, None).unwrap(), model.remove(&probe));
            for key in added {
                prop_assert_eq!(tree.get(&key).unwrap(), model.get(&key).copied());
                prop_assert_eq!(tree.put(&key, Some(value)).unwrap(), model.insert(key, value));
            }
            for prefix in [&probe[..], &probe[..probe.len() - 1], b""] {
                let found: Vec<_> = tree.scan(prefix).map(|entry| entry.unwrap().0).collect();
                prop_assert_eq!(found, model.keys().filter(|key| key.starts_with(prefix)).collect::<Vec<_>>());
                let found: Vec<_> = tree.scan_from(prefix, &probe).map(|entry| entry.unwrap().0).collect();
                let later = model.range(probe.clone()..).map(|(key, _)| key);
                prop_assert_eq!(found, later.filter(|key| key.starts_with(prefix)).collect::<Vec<_>>());
            }
            let before = root.map_or(1, |root| memory.height(root));
            let after = *root.insert(memory.commit(tree));
            prop_assert_eq!(memory.audit(after), Vec::from_iter(model.clone()));
            heights.borrow_mut().push((before, memory.height(after)));
        }
    });
    // From three levels on, growing takes the split of a branch, and shrinking takes a merge of two.
    let heights = heights.into_inner();
    assert!(heights.iter().any(|&(before, after)| after > before.max(2)), "{heights:?}");
    assert!(heights.iter().any(|&(before, after)| before > after.max(2)), "{heights:?}");
}

#[test]
fn a_large_map_shrinks_back_to_one_node() {
    let (memory, value) = (Memory::default(), Hash::Sha1.digest(b"value"));
    let keys: Vec<String> = (0..20_000).map(|n| format!("key {}", n * 7919 % 20_000)).collect();
    let mut tree = Tree::open(&memory, Hash::Sha1, None);
    keys.iter().for_each(|key| assert_eq!(tree.put(key.as_bytes(), Some(value)).unwrap(), None));
    let root = memory.commit(tree);
    assert!(memory.0.borrow().len() > 200);
    assert!(memory.0.borrow().values().all(|file| file.len() <= 4096));

    let mut tree = Tree::open(&memory, Hash::Sha1, Some(root));
    keys[3..].iter().for_each(|key| assert_eq!(tree.put(key.as_bytes(), None).unwrap(), Some(value)));
    let root = memory.commit(tree);
    assert_eq!((memory.audit(root).len(), memory.0.borrow().len()), (3, 1));
}
