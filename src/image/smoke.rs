//! Runs one smoke test, in a container of its own.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result};
use bollard::models::{ContainerCreateBody, HostConfig, Mount, MountType};

use super::{log::Log, stage::ImageFailure};
use crate::{
    clients::{actions, console, docker::Engine},
    config::image::SmokeTest,
    model::duration::HumanDuration,
    report::escape,
    run::docker::devices,
};

/// Our choice, for a test that sets no `timeout`.
const DEFAULT_TIMEOUT: HumanDuration = HumanDuration::minutes(10);
const REPOSITORY: &str = "/bench/repository";

/// Takes the script, the word that it starts with, and the folders in which to look for that word.
///
/// A test starts in the image's own working directory, where no file of the checkout can stand in for one that the
/// image lacks. Only a program such as `./smoke.sh` that is not there is run from the checkout.
const LAUNCHER: &str = r#"script=$1 program=$2
shift 2
for folder; do [ -e "$program" ] || [ ! -e "$folder/$program" ] || cd "$folder"; done
if command -v bash >/dev/null; then exec bash -e -o pipefail -c "$script"; fi
if (set -o pipefail) 2>/dev/null; then exec sh -e -o pipefail -c "$script"; fi
exec sh -e -c "$script""#;

/// What all the tests of one image share.
pub struct SmokeTester<'a> {
    pub engine: &'a Engine,
    pub image: &'a str,
    pub labels: &'a HashMap<String, String>,
    pub root: &'a Path,
    /// The build context, below `root`.
    pub context: &'a str,
}

impl SmokeTester<'_> {
    /// Runs `test` in a container called `container`, which is gone afterwards.
    pub async fn run(&self, test: &SmokeTest, container: &str, log: &Path) -> Result<Option<ImageFailure>> {
        let name = escape::line(test.name.as_deref().unwrap_or(test.run.trim().lines().next().unwrap_or_default()), 80);
        console::info(format!("Smoke test: {name}"));
        let body = self.container(test);
        let mut log = Log::create(log)?;
        let limit = test.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let started = async { self.engine.start(container, body?).await }.await;
        let how = match started {
            Err(error) => Ok(Some(format!("could not start: {error:#}"))),
            Ok(()) => {
                match tokio::time::timeout(limit.0, self.engine.follow(container, |_, bytes| log.push(bytes))).await {
                    Ok(ended) => ended.map(|code| (code != 0).then(|| format!("exited with {code}"))),
                    Err(_) => Ok(Some(format!("did not end in {limit}; fix it, or raise its `timeout`"))),
                }
            }
        };
        self.engine.remove(container).await?;
        let log_tail = Some(log.finish());
        Ok(how?.map(|how| ImageFailure { problem: format!("the smoke test `{name}` {how}"), log_tail }))
    }

    fn container(&self, test: &SmokeTest) -> Result<ContainerCreateBody> {
        let mut env = vec![format!("BENCH_REPOSITORY={REPOSITORY}")];
        env.extend(test.env.iter().map(|(name, value)| format!("{name}={value}")));
        for name in &test.secrets {
            let value =
                actions::variable(name).with_context(|| format!("its secret {name} is not set in this step"))?;
            env.push(format!("{name}={value}"));
        }
        let checkout = Mount {
            typ: Some(MountType::BIND),
            source: Some(self.engine.host_path(self.root)?.to_string_lossy().into_owned()),
            target: Some(REPOSITORY.to_owned()),
            read_only: Some(true),
            ..Mount::default()
        };
        let mut host = HostConfig {
            mounts: Some(vec![checkout]),
            network_mode: test.network.clone(),
            shm_size: test.shm.map(|size| size.0 as i64),
            privileged: Some(test.privileged),
            ..HostConfig::default()
        };
        devices::attach(&mut host, &test.devices)?;

        // A word without a slash is looked up on the PATH, and `.` is always there.
        let program = test.run.split_whitespace().next().filter(|word| word.contains('/') && !word.starts_with('/'));
        let context = format!("{REPOSITORY}/{}", self.context);
        let command = ["sh", "-c", LAUNCHER, "sh", &test.run, program.unwrap_or("."), REPOSITORY, &context];
        Ok(ContainerCreateBody {
            image: Some(self.image.to_owned()),
            entrypoint: Some(command.map(str::to_owned).to_vec()),
            env: Some(env),
            labels: Some(self.labels.clone()),
            host_config: Some(host),
            ..ContainerCreateBody::default()
        })
    }
}
