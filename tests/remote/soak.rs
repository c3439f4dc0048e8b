//! The same promises over ssh, and on Gitea.

use std::fs;
use std::net::SocketAddr;

use crate::common::{Ran, Sandbox};
use crate::exclusion::{all_finish, count, eight, one_wins};
use crate::faults::all_fail;
use crate::front::{PASSWORD, USER};
use crate::leases::outlasts_a_restart;
use crate::servers::{Server, free_address};
use crate::site::{Site, client};

/// The writes cross the start of a new chain.
fn exercise(site: &Site, server: &mut Server, rounds: usize, machine: impl Fn() -> Sandbox) {
    let clients = eight(&machine);
    one_wins(&clients, rounds);
    site.skip_to(250);
    count(&clients[..4], rounds);
    all_finish(&clients, rounds);
    outlasts_a_restart(server, machine(), &clients[1], 120);
    server.kill();
    all_fail(&clients[0], "onnect");
    site.git("fsck --strict");
}

#[test]
#[ignore = "soak"]
fn over_ssh() {
    let (site, address) = (Site::new(), free_address());
    let (host, dir) = (&site.host, site.host.repo.display());
    host.sh("for key in host user stranger; do ssh-keygen -q -t ed25519 -N '' -f $key; done").ok();
    let config = format!(
        "ListenAddress {address}\nHostKey {dir}/host\nAuthorizedKeysFile {dir}/user.pub\nPidFile none\n\
         StrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nMaxStartups 100\n\
         PermitUserRC no\nSetEnv HOME={} GIT_CONFIG_NOSYSTEM=1\n",
        host.home.display()
    );
    if rustix::process::getuid().is_root() {
        // As root, sshd needs this directory, which its service would make.
        fs::create_dir_all("/run/sshd").unwrap();
    }
    let mut sshd = host.command("/usr/sbin/sshd");
    sshd.arg("-Def").arg(host.write("sshd_config", config));
    let mut server = Server::new(sshd, address, format!("ssh://{address}{}", site.repo.display()));

    let (ip, port, key) =
        (address.ip(), address.port(), fs::read_to_string(host.repo.join("host.pub")).unwrap());
    host.write("known", format!("[{ip}]:{port} {key}"));
    let machine = |url: &str, key: &str, known: &str| {
        let ssh = format!(
            "ssh -F none -p {port} -i {dir}/{key} -o IdentitiesOnly=yes -o UserKnownHostsFile={dir}/{known}"
        );
        let client = client(url);
        client.git(&["config", "core.sshCommand", &ssh]);
        client
    };
    let (url, like_scp) = (server.url.clone(), format!("{ip}:{}", site.repo.display()));
    machine(&like_scp, "user", "known").run("check a").ok();
    machine(&url, "stranger", "known").run("check a").fails("store-read", "Permission denied");
    // At a terminal, ssh would ask whether to trust the host.
    let unknown = machine(&url, "user", "unknown").sh("setsid --wait git-locks check a");
    unknown.fails("store-read", "Host key verification failed");
    exercise(&site, &mut server, 4, || machine(&url, "user", "known"));
}

/// Gitea must be on the PATH.
#[test]
#[ignore = "soak"]
fn on_gitea() {
    let (mut host, address) = (Sandbox::new(), free_address());
    let (dir, user) = (host.repo.clone(), host.sh("id -un").ok().stdout);
    let config = host.write("custom/conf/app.ini", gitea_config(address, user.trim()));
    host.set("GITEA_WORK_DIR", dir).set("USER", user.trim());
    let gitea = |words: &str| {
        let mut gitea = host.command("gitea");
        gitea.arg("--config").arg(&config).args(words.split(' '));
        gitea
    };
    Ran::of(&mut gitea("migrate"), "").ok();
    let account = format!("--username {USER} --password {PASSWORD} --email {USER}@example.com");
    Ran::of(&mut gitea(&format!("admin user create {account} --must-change-password=false")), "").ok();
    let url = format!("http://{USER}:{PASSWORD}@{address}/{USER}/project.git");
    let mut server = Server::new(gitea("web"), address, url.clone());

    // The first push creates the repository, and makes it a project's own remote.
    let project = client(&url);
    project.sh("git commit -q --allow-empty -m first && git push -q $GIT_LOCKS_STORE main").ok();
    client(&url.replace(PASSWORD, "wrong")).run("check a").fails("store-read", "Authentication failed");
    let site = Site { repo: host.repo.join(format!("data/gitea-repositories/{USER}/project.git")), host };
    // One round, since Gitea starts itself several times for each push.
    exercise(&site, &mut server, 1, || client(&url));
}

/// Offline, on loopback, and with a password hash that is cheap enough to check at every request.
fn gitea_config(address: SocketAddr, user: &str) -> String {
    format!(
        "RUN_USER = {user}\nI_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
         [server]\nHTTP_ADDR = {}\nHTTP_PORT = {}\nROOT_URL = http://{address}/\nLOCAL_ROOT_URL = http://{address}/\n\
         OFFLINE_MODE = true\nDISABLE_SSH = true\n\
         [database]\nDB_TYPE = sqlite3\n\
         [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2$1000$32\n\
         [repository]\nENABLE_PUSH_CREATE_USER = true\n\
         [cron.update_checker]\nENABLED = false\n[actions]\nENABLED = false\n",
        address.ip(),
        address.port()
    )
}
