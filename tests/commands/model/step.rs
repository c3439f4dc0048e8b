//! The steps of a random session. Names are few, so that steps meet.

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;

pub type Name = &'static str;

#[derive(Clone, Debug)]
pub struct Ask {
    pub job: Name,
    pub holder: Name,
    pub note: Option<Name>,
    pub ttl: u64,
    pub parent: Option<Name>,
    pub shared: bool,
    pub paths: Vec<Name>,
}

/// A guard takes the id that was printed for this name most recently, or one from before that.
#[derive(Clone, Debug)]
pub struct Target {
    pub semaphore: Option<Name>,
    pub job: Name,
    pub acquisition: Option<usize>,
    pub record: Option<usize>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Tick(u64),
    /// One is a `claim`, and more are a `batch`.
    Claim {
        asks: Vec<Ask>,
        replace: bool,
    },
    Check {
        paths: Vec<Name>,
        shared: bool,
        except: Option<Name>,
    },
    List {
        paths: Vec<Name>,
        holder: Option<Name>,
        live: Option<bool>,
    },
    Show(Name),
    Ttl(Name),
    Extend(Vec<Target>, u64),
    Release(Vec<Target>),
    Sweep,
    Create(Name, usize),
    Delete(Name),
    Acquire {
        semaphore: Name,
        ask: Ask,
        replace: bool,
    },
    Semaphores,
}

const JOBS: [Name; 5] = ["a", "a.b", "b", "c", "head"];

fn job() -> impl Strategy<Value = Name> {
    select(&JOBS[..])
}

fn holder() -> impl Strategy<Value = Name> {
    prop_oneof![6 => Just("alice"), 1 => Just("bob")]
}

fn semaphore() -> impl Strategy<Value = Name> {
    prop_oneof![4 => Just("s"), 1 => Just("s.2")]
}

fn path() -> impl Strategy<Value = Name> {
    let files =
        &["d", "d-", "d/e", "d/e/f", "d/e/g", "d/h", "d0", "d|e", "p/q", "p/r", "p/s t", "x", "y", "z"];
    prop_oneof![20 => select(&files[..]), 6 => select(&["d/", "d/e/", "p/"][..]), 1 => Just("./")]
}

fn ttl() -> impl Strategy<Value = u64> {
    select(&[1, 5, 10, 20, 40, 1000][..])
}

fn ask() -> impl Strategy<Value = Ask> {
    // The long one makes a record that is stored in two parts.
    let note = weighted(0.3, select(vec!["why", &*"long ".repeat(500).leak()]));
    (job(), holder(), note, ttl(), weighted(0.45, job()), prop::bool::weighted(0.25), vec(path(), 1..3))
        .prop_map(|(job, holder, note, ttl, parent, shared, paths)| Ask {
            job,
            holder,
            note,
            ttl,
            parent,
            shared,
            paths,
        })
}

/// A batch in which each job is the child of the one before.
fn family() -> impl Strategy<Value = Vec<Ask>> {
    (Just(JOBS).prop_shuffle(), vec(ask(), 2..4)).prop_map(|(jobs, asks)| {
        let parents = [None].into_iter().chain(jobs.map(Some));
        let members = asks.into_iter().zip(jobs).zip(parents);
        members.map(|((ask, job), parent)| Ask { job, parent, holder: "alice", ..ask }).collect()
    })
}

fn targets() -> impl Strategy<Value = Vec<Target>> {
    let guard = |chance| weighted(chance, select(&[0, 0, 1, 2][..]));
    let target = (weighted(0.25, semaphore()), job(), guard(0.4), guard(0.2))
        .prop_map(|(semaphore, job, acquisition, record)| Target { semaphore, job, acquisition, record })
        .boxed();
    prop_oneof![3 => vec(target.clone(), 1), 1 => vec(target, 2..4)]
}

pub fn step() -> impl Strategy<Value = Step> {
    let (replace, rarely) = (prop::bool::weighted(0.8), prop::bool::weighted(0.3));
    let asks = prop_oneof![3 => vec(ask(), 1), 1 => vec(ask(), 2..4), 1 => family()];
    prop_oneof![
        8 => select(&[1, 4, 5, 10, 20][..]).prop_map(Step::Tick),
        30 => (asks, replace).prop_map(|(asks, replace)| Step::Claim { asks, replace }),
        6 => (vec(path(), 1..6), rarely, weighted(0.3, holder()))
            .prop_map(|(paths, shared, except)| Step::Check { paths, shared, except }),
        4 => (vec(path(), 0..3), weighted(0.3, holder()), any::<Option<bool>>())
            .prop_map(|(paths, holder, live)| Step::List { paths, holder, live }),
        1 => job().prop_map(Step::Show),
        1 => job().prop_map(Step::Ttl),
        7 => (targets(), ttl()).prop_map(|(targets, ttl)| Step::Extend(targets, ttl)),
        7 => targets().prop_map(Step::Release),
        2 => Just(Step::Sweep),
        3 => (semaphore(), 1..4usize).prop_map(|(name, capacity)| Step::Create(name, capacity)),
        1 => semaphore().prop_map(Step::Delete),
        8 => (semaphore(), ask(), replace)
            .prop_map(|(semaphore, ask, replace)| Step::Acquire { semaphore, ask, replace }),
        1 => Just(Step::Semaphores),
    ]
}
