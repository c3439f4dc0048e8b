//! Every flag, stated once. The parser, help, man pages and completions all come from here.

/// One flag.
#[derive(Debug, PartialEq, Eq)]
pub struct Flag {
    /// As it is typed: `--job`, `-z`.
    pub name: &'static str,
    /// What its value is called, if it takes one.
    pub value: Option<&'static str>,
    /// One sentence, without a full stop.
    pub help: &'static str,
}

impl Flag {
    /// The same flag, described for a tool in which it means something particular.
    #[must_use]
    pub const fn meaning(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    /// `--job JOB`
    pub fn spelled(&self) -> String {
        self.value.map_or(self.name.to_owned(), |value| format!("{} {value}", self.name))
    }
}

/// The paragraph of a help text that describes `flags`; nothing, if there are none.
pub fn table(flags: &[Flag]) -> String {
    let rows: String = flags.iter().map(|flag| format!("  {:<26}{}\n", flag.spelled(), flag.help)).collect();
    if rows.is_empty() { rows } else { format!("\n{rows}") }
}

macro_rules! flags {
    ($($id:ident: $name:literal $($value:ident)?, $help:literal;)*) => {$(
        #[doc = $help]
        pub const $id: Flag = Flag { name: $name, value: flags!(@value $($value)?), help: $help };
    )*};
    (@value) => { None };
    (@value $value:ident) => { Some(stringify!($value)) };
}

flags! {
    ACQUISITION: "--acquisition" ID, "Act only if the job still has this acquisition";
    CAPACITY: "--capacity" N, "How many slots may be held at once";
    CONFLICT_EXIT_CODE: "--conflict-exit-code" N, "Exit with N instead of 1 when refused";
    EXCEPT_HOLDER: "--except-holder" HOLDER, "Ignore this holder's reservations";
    EXPIRED: "--expired", "Only expired reservations";
    FOLLOW: "--follow", "Go on printing each event as it commits";
    FROM_ROOT: "--from-root", "Take each path as a key from the repository's root, even in a subdirectory";
    HOLDER: "--holder" HOLDER, "Who holds it (default: $GIT_LOCKS_HOLDER)";
    INSTALL: "--install", "Write the pre-commit hook that runs this check";
    JOB: "--job" JOB, "The reservation's name";
    LIVE: "--live", "Only live reservations";
    NO_REPLACE: "--no-replace", "Refuse if the job is live, instead of taking its place";
    NOTE: "--note" TEXT, "One line that tells others why";
    NUL: "-z", "With --stdin: names end in NUL, and are taken as they are";
    OFFLINE: "--offline", "Confirm that no other client is using the store";
    PARENT: "--parent" JOB, "End with this job, which must be live and have the same holder";
    QUIET: "--quiet", "Print only errors and losses";
    RECORD: "--record" OID, "Act only if the job's record is exactly this version";
    RENEW: "--renew", "Hold for as long as the command runs, even with --ttl";
    RESOLVE: "--resolve", "Take each path as a file name, and find its key in the worktree";
    SEM: "--sem" NAME, "Also take a slot of this semaphore";
    SHARED: "--shared", "Overlap freely with other shared reservations";
    SINCE: "--since" SEQ, "Only the events after this one";
    STDIN: "--stdin", "Read the paths from standard input, one a line";
    TTL: "--ttl" SECONDS, "How long it lasts (default: 14400)";
    WAIT: "--wait" SECONDS, "Wait in turn for up to this long for what others hold";
    WAITING: "--waiting", "List the waiters, in turn, instead";
}
