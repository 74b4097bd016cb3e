//! The user data of a launch, run for real in a container with no network.

use std::{fs, path::PathBuf};

use bench_action::model::text;
use serde_json::json;

use super::scene::{NEW, Scene};
use crate::support::{Exits, Ran, rig};

/// Boots the machine, runs `story` beside it, and prints what the machine did. `shutdown`, `systemctl`, the clock
/// and the runner are stand-ins.
const STAGE: &str = r#"
set -eu
stand_in() { printf '#!/bin/bash\n%s\n' "$2" >"/usr/local/sbin/$1"; chmod +x "/usr/local/sbin/$1"; }
stand_in shutdown 'echo "shutdown $*" >>/tmp/events'
stand_in systemctl 'echo "systemctl $*" >>/tmp/events'
stand_in date '[[ $1 == +%s ]] && echo $(($(/bin/date +%s) + $(cat /tmp/skipped))) || /bin/date "$@"'
install -m 666 /dev/null /tmp/events
skip_minutes() { echo $(($1 * 60)) >/tmp/next; mv /tmp/next /tmp/skipped; }
skip_minutes 0
await() { for _ in {1..1200}; do grep -qs "$1" /tmp/events /dev/console && return; sleep 0.1; done; echo "never: $1"; cat /tmp/events /dev/console; exit 1; }
is_still_up() { sleep 3; ! grep -q 'shutdown -h now' /tmp/events || { echo "ended early"; cat /dev/console; exit 1; }; }
image_has_runner() { mkdir -p "$1"; tar -xzf /stage/x64-2.336.0.tar.gz -C "$1"; }
serve_downloads() {
  python3 -m http.server -b 127.0.0.1 -d /stage 8000 &>/dev/null &
  until curl -s 127.0.0.1:8000 >/dev/null; do sleep 0.1; done
}
boot() { bash /stage/user-data &>>/tmp/events & }
source /stage/story
await 'shutdown -h now'
await 'ending the machine'
cat /tmp/events /dev/console 2>/dev/null || true
"#;

const RUNNER: &str = r#"#!/bin/bash
echo "runner ARCH in $PWD as $(whoami), home $HOME: $1 ${2:0:10}" >>/tmp/events
until [[ -e /tmp/job ]]; do sleep 0.1; done
mkdir -p _diag && touch _diag/Worker_1.log
echo "job begun" >>/tmp/events
sleep 1000 &
until [[ -e /tmp/done ]]; do sleep 0.1; done
"#;

struct Machine {
    scene: Scene,
    stage: PathBuf,
}

impl Machine {
    fn with(settings: &str) -> Self {
        rig::require("docker");
        let scene = Scene::new(&NEW.replace("ami:", &format!("{settings} ami:")));
        let stage = scene.repo.beside("stage");
        fs::create_dir_all(stage.join("bin")).unwrap();
        fs::write(stage.join("bin/Runner.Listener"), "#!/bin/sh\necho 2.336.0\n").unwrap();
        for arch in ["x64", "arm64"] {
            let archive = format!("{arch}-2.336.0.tar.gz");
            fs::write(stage.join("run.sh"), RUNNER.replace("ARCH", arch)).unwrap();
            let pack = ["-czf", &archive, "--mode=755", "run.sh", "bin"];
            scene.repo.program("tar").current_dir(&stage).args(pack).exits(0);
            scene.world().downloads.push(json!({
                "os": "linux",
                "architecture": arch,
                "download_url": format!("http://127.0.0.1:8000/{archive}"),
                "sha256_checksum": text::sha256(fs::read(stage.join(&archive)).unwrap()),
            }));
        }
        Self { scene, stage }
    }

    fn lives(&self, entries: &[&str], story: &str) -> Ran {
        self.scene.start(entries).exits(0);
        fs::write(self.stage.join("user-data"), self.scene.world().cloud.instances[0].user_data()).unwrap();
        fs::write(self.stage.join("story"), story).unwrap();
        let mut docker = self.scene.repo.program("docker");
        docker.args(["run", "--rm", "--network=none", &format!("--volume={}:/stage:ro", self.stage.display())]);
        docker.args([rig::DEBIAN_IMAGE, "bash", "-c", STAGE]).exits(0)
    }
}

#[test]
#[ignore = "needs docker"]
fn it_arms_its_deadline_first_and_ends_with_its_job() {
    let machine = Machine::with(r#"startup: "echo \"it's $((6 * 7))\" >>/tmp/events","#);
    let story = "image_has_runner /home/ubuntu/actions-runner; boot; touch /tmp/job /tmp/done";
    let ran = machine.lives(&["a:gpu"], story).says("ending the machine: the runner has finished");
    let ran = ran.never_says("installing");
    let events: Vec<_> = ran.stdout.lines().collect();
    let minutes: u32 = events[0].strip_prefix("shutdown -h +").unwrap().parse().unwrap();
    assert!((80..=90).contains(&minutes), "{minutes}");
    assert_eq!(
        events[1..6],
        [
            "systemctl enable --now --no-block bench-action-deadline.timer",
            "it's 42",
            "runner x64 in /home/ubuntu/actions-runner as root, home /root: --jitconfig jit-secret",
            "job begun",
            "shutdown -h now"
        ]
    );
}

#[test]
#[ignore = "needs docker"]
fn it_ends_when_no_job_comes() {
    let machine = Machine::with("");
    let story = "serve_downloads; boot; await 'runner x64'; skip_minutes 5; is_still_up; skip_minutes 11";
    machine.lives(&["a:gpu"], story).says("ending the machine: no job came").says("in /opt/actions-runner");
}

#[test]
#[ignore = "needs docker"]
fn it_is_not_idle_while_the_runs_other_machines_may_still_be_starting() {
    let machine = Machine::with("");
    let story = "serve_downloads; boot; await 'runner x64'; skip_minutes 15; is_still_up; skip_minutes 21";
    machine.lives(&["a:gpu", "b:gpu"], story).says("ending the machine: no job came");
}

#[test]
#[ignore = "needs docker"]
fn a_job_may_outlast_the_idle_timeout_but_not_the_deadline() {
    let machine = Machine::with("user: nobody, runner-dir: /srv/runner,");
    let story = "stand_in uname 'echo aarch64'; serve_downloads; boot; touch /tmp/job; await 'job begun'
        skip_minutes 75; is_still_up; skip_minutes 91";
    let ran = machine.lives(&["a:gpu"], story).says("ending the machine: its deadline has passed");
    ran.says("runner arm64 in /srv/runner as nobody");
}

#[test]
#[ignore = "needs docker"]
fn a_start_up_script_that_fails_or_hangs_ends_it() {
    let failing = Machine::with("startup: 'echo no driver; false | true; echo went on',");
    let ran = failing.lives(&["a:gpu"], "boot").says("no driver").says("the start-up script failed with status 1");
    ran.never_says("went on");
    let hanging = Machine::with("startup: sleep infinity,");
    hanging.lives(&["a:gpu"], "boot; await 'running the start-up'; skip_minutes 21").says("no job came");
}

#[test]
#[ignore = "needs docker"]
fn a_download_must_match_its_checksum_if_github_gives_one() {
    let machine = Machine::with("");
    fs::copy(machine.stage.join("arm64-2.336.0.tar.gz"), machine.stage.join("x64-2.336.0.tar.gz")).unwrap();
    machine.lives(&["a:gpu"], "serve_downloads; boot").says("checksum is wrong").never_says("--jitconfig");

    let machine = Machine::with("");
    machine.scene.world().downloads[0].as_object_mut().unwrap().remove("sha256_checksum");
    machine.lives(&["a:gpu"], "serve_downloads; boot; touch /tmp/job /tmp/done").says("job begun");
}

#[test]
#[ignore = "needs docker"]
fn the_images_runner_is_replaced_if_it_is_old_and_a_newer_one_can_be_had() {
    let story = r"image_has_runner /actions-runner; sed -i s/336/300/ /actions-runner/bin/Runner.Listener
        sed -i 's/runner x64/old runner/' /actions-runner/run.sh; touch /tmp/job /tmp/done";
    let ran = Machine::with("").lives(&["a:gpu"], &format!("{story}; serve_downloads; boot"));
    ran.says("runner x64 in /actions-runner").never_says("old runner in");

    let machine = Machine::with("");
    machine.scene.world().downloads.clear();
    machine.lives(&["a:gpu"], &format!("{story}; boot")).says("may be too old").says("old runner in /actions-runner");
}

#[test]
#[ignore = "needs docker"]
fn any_other_failure_ends_it_too() {
    let machine = Machine::with("user: no-such-user,");
    machine.lives(&["a:gpu"], "image_has_runner /actions-runner; boot").says("ending the machine: its start-up failed");
}

#[test]
#[ignore = "needs docker"]
fn a_reboot_does_not_save_it() {
    let machine = Machine::with("");
    let story = "image_has_runner /actions-runner; boot; await 'runner x64'; kill -9 -1
        cat /etc/systemd/system/bench-action-deadline.timer
        run-parts /var/lib/cloud/scripts/per-boot >>/tmp/events";
    let ran = machine.lives(&["a:gpu"], story).says("ending the machine: it rebooted");
    let deadline = machine.scene.world().cloud.instances[0].tags["bench-action:deadline"].clone();
    ran.says(&format!("OnCalendar={}", deadline.replace('T', " ").replace('Z', " UTC")));
}
