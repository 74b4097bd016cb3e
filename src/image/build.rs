//! Builds the image through the engine.

use std::{collections::HashMap, path::Path, time::Duration};

use anyhow::{Context as _, Error, Result, anyhow};
use bollard::{auth::DockerCredentials, errors::Error as EngineError, query_parameters::BuildImageOptions};
use futures_util::TryStreamExt;
use indexmap::IndexSet;

use super::{RunTag, context::BuildContext, log::Log, stage::ImageFailure};
use crate::{
    clients::{
        console,
        docker::{Engine, engine_error, login},
    },
    config::image::TemplateValues,
    model::error::{OrServiceError, service_error},
};

/// The engine answers only when it has the whole context, so we allow the six hours of a GitHub-hosted job.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(6 * 3600);

/// What the engine says of syntax that only BuildKit knows.
const NEEDS_BUILDKIT: [&str; 4] = ["buildkit", "unknown flag", "unknown instruction", "failed to parse platform"];

pub struct Build<'a> {
    pub run_tag: &'a RunTag<'a>,
    pub values: &'a TemplateValues,
    /// For the project's own registry.
    pub login: Option<&'a DockerCredentials>,
}

impl Build<'_> {
    /// Gives the image the run's tag on the engine, and returns its id.
    pub async fn run(
        &self,
        engine: &Engine,
        context: BuildContext,
        log: &Path,
    ) -> Result<Result<String, ImageFailure>> {
        let settings = self.run_tag.settings;
        let arguments = settings.build_args.iter().map(|(name, value)| Ok((name.clone(), value.render(self.values)?)));
        let arguments: HashMap<_, _> = arguments.collect::<Result<_, String>>().map_err(Error::msg)?;
        let logins = self.logins(&context.dockerfile, &arguments);
        let options = BuildImageOptions {
            dockerfile: context.dockerfile_name.clone(),
            t: Some(self.run_tag.tagged()),
            buildargs: Some(arguments),
            target: settings.target.clone().unwrap_or_default(),
            networkmode: settings.build_network.clone(),
            pull: settings.pull.then(|| "1".to_owned()),
            nocache: settings.no_cache,
            forcerm: true,
            ..BuildImageOptions::default()
        };

        console::info(format!("Building {}", self.run_tag.tagged()));
        let mut log = Log::create(log)?;
        let (archive, packing) = context.stream();
        let api = engine.api_for_logins().with_timeout(UPLOAD_TIMEOUT);
        let steps = api.build_image(options, Some(logins), Some(bollard::body_try_stream(archive)));
        let built = steps.try_fold(None, |id, step| {
            log.push(step.stream.unwrap_or_default().as_bytes());
            std::future::ready(Ok(step.aux.and_then(|image| image.id).or(id)))
        });
        let built = built.await;
        let log_tail = Some(log.finish());
        packing.await??;
        match built {
            Ok(id) => id.context("the engine ended the build without an image").or_service_error().map(Ok),
            Err(EngineError::DockerStreamError { error }) => {
                Ok(Err(ImageFailure { problem: format!("the build failed: {}", explained(&error)), log_tail }))
            }
            Err(EngineError::DockerResponseServerError { status_code: 400, message }) => {
                Err(anyhow!("the engine refuses the build: {}", explained(&message)))
            }
            Err(error) => Err(service_error(engine_error(error).context("cannot build the image"))),
        }
    }

    /// Returns a login for each registry that a base image may come from. The engine sends each to its own registry
    /// only.
    fn logins(&self, dockerfile: &str, arguments: &HashMap<String, String>) -> HashMap<String, DockerCredentials> {
        let stored =
            hosts_in(dockerfile, arguments).into_iter().filter_map(|host| login::stored_for(&format!("{host}/")));
        stored.chain(self.login.cloned()).filter_map(|login| Some((login.serveraddress.clone()?, login))).collect()
    }
}

/// Returns Docker Hub, and whatever looks like a host where a Dockerfile or its arguments can name an image.
fn hosts_in<'a>(dockerfile: &'a str, arguments: &'a HashMap<String, String>) -> IndexSet<&'a str> {
    let may_name_an_image = |line: &&str| {
        let instruction = line.split_whitespace().next().unwrap_or_default().to_uppercase();
        instruction == "FROM" || instruction == "ARG" || line.contains("--from=")
    };
    let texts = dockerfile.lines().filter(may_name_an_image).chain(arguments.values().map(String::as_str));
    let words = texts.flat_map(|text| text.split([' ', '\t', '=', '"', '\'', '}'])).flat_map(|word| word.split(":-"));
    let hosts = words.filter_map(|word| word.split('/').next()).filter(|host| {
        *host == "localhost"
            || host.contains(['.', ':']) && host.starts_with(|first: char| first.is_ascii_alphanumeric())
    });
    ["docker.io"].into_iter().chain(hosts).collect()
}

fn explained(message: &str) -> String {
    let lower = message.to_lowercase();
    match NEEDS_BUILDKIT.iter().any(|words| lower.contains(words)) {
        true => format!(
            "{}; if the Dockerfile needs BuildKit, run `docker build` in an earlier step and pass `--image`",
            message.trim()
        ),
        false => message.trim().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_images_registry_is_found_behind_an_argument() {
        let dockerfile = "ARG AT=a.test\nfrom ${BASE:-b.test:5000/x}\nCOPY --from=c.test/y /a ./b\nRUN get d.test/z";
        let arguments = HashMap::from([("BASE".to_owned(), "e.test/x:1".to_owned())]);
        let hosts = Vec::from_iter(hosts_in(dockerfile, &arguments));
        assert_eq!(hosts, ["docker.io", "a.test", "b.test:5000", "c.test", "e.test"]);
    }
}
