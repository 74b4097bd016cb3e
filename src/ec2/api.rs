//! The calls to EC2 that we make, in one region.

use std::collections::BTreeMap;

use aws_config::{SdkConfig, retry::RetryConfig};
use aws_sdk_ec2::{
    Client,
    error::{ProvideErrorMetadata, SdkError},
    operation::run_instances::builders::RunInstancesFluentBuilder,
    types::{self, Filter, Image, InstanceLifecycleType, InstanceStateName, Tag},
};
use backon::Retryable;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;

use super::poll::PollInterval;
use crate::clients::aws::{self, Error};

pub type Result<T> = std::result::Result<T, Error>;

/// A client of EC2 in one region.
#[derive(Clone)]
pub struct RegionClient {
    pub name: String,
    config: SdkConfig,
    client: Client,
    poll: PollInterval,
}

#[derive(Debug, Clone, Default)]
pub struct Instance {
    pub id: String,
    pub state: InstanceState,
    /// Why it last changed state.
    pub reason: Option<String>,
    pub instance_type: String,
    pub is_spot: bool,
    pub started: Timestamp,
    pub tags: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum InstanceState {
    #[default]
    Pending,
    Running,
    Stopping,
    Stopped,
    /// Terminated, or on the way. It costs nothing more.
    Gone,
}

impl From<types::Instance> for Instance {
    fn from(instance: types::Instance) -> Self {
        let started = instance.launch_time.and_then(|time| Timestamp::from_second(time.secs()).ok());
        Self {
            id: instance.instance_id.unwrap_or_default(),
            state: match instance.state.and_then(|state| state.name) {
                Some(InstanceStateName::Running) => InstanceState::Running,
                Some(InstanceStateName::Stopping) => InstanceState::Stopping,
                Some(InstanceStateName::Stopped) => InstanceState::Stopped,
                Some(InstanceStateName::ShuttingDown | InstanceStateName::Terminated) => InstanceState::Gone,
                _ => InstanceState::Pending,
            },
            reason: instance.state_reason.and_then(|reason| reason.message).filter(|reason| !reason.is_empty()),
            instance_type: instance.instance_type.map(|name| name.as_str().to_owned()).unwrap_or_default(),
            is_spot: instance.instance_lifecycle == Some(InstanceLifecycleType::Spot),
            started: started.unwrap_or_else(Timestamp::now),
            tags: instance.tags.into_iter().flatten().filter_map(|tag| Some((tag.key?, tag.value?))).collect(),
        }
    }
}

impl Instance {
    pub fn is_up(&self) -> bool {
        matches!(self.state, InstanceState::Pending | InstanceState::Running)
    }

    /// Describes it like `i-0abc (g5.xlarge, 12 min)`.
    pub fn describe(&self) -> String {
        let minutes = (Timestamp::now().duration_since(self.started).as_secs_f64() / 60.0).ceil().max(1.0);
        format!("{} ({}, {minutes} min)", self.id, self.instance_type)
    }
}

pub fn tag(key: impl Into<String>, value: impl Into<String>) -> Tag {
    Tag::builder().key(key).value(value).build()
}

impl RegionClient {
    pub async fn connect(name: Option<&str>, poll: PollInterval) -> anyhow::Result<Self> {
        let config = aws::config(name).await?;
        // The SDK's retries would hide that a reply was lost, and would wait on a zone that has no capacity.
        let client = Client::new(&config.to_builder().retry_config(RetryConfig::disabled()).build());
        Ok(Self { name: config.region().map(ToString::to_string).unwrap_or_default(), config, client, poll })
    }

    /// Sends a request that does no harm when it is repeated.
    async fn send_with_retries<T, E, Sending>(&self, action: &'static str, send: impl Fn() -> Sending) -> Result<T>
    where
        Sending: Future<Output = std::result::Result<T, SdkError<E>>>,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let once = || async { send().await.map_err(|error| Error::new(action, error)) };
        // A machine that we know of can be "not found" for a while after its launch.
        once.retry(self.poll.backoff()).when(|error| error.is_transient() || error.code == NOT_FOUND).await
    }

    /// Lists the machines that fit every filter, recently terminated ones included. The newest may be missing.
    pub async fn instances(&self, filters: &[(&str, &str)]) -> Result<Vec<Instance>> {
        let filters = filters.iter().map(|(name, value)| Filter::builder().name(*name).values(*value).build());
        let request = self.client.describe_instances().set_filters(Some(filters.collect())).max_results(1000);
        let pages =
            self.send_with_retries("ec2:DescribeInstances", || request.clone().into_paginator().send().try_collect());
        let reservations = pages.await?.into_iter().flat_map(|page| page.reservations.unwrap_or_default());
        Ok(reservations.flat_map(|reservation| reservation.instances.unwrap_or_default()).map(Instance::from).collect())
    }

    pub async fn instance(&self, id: &str) -> Result<Option<Instance>> {
        Ok(self.instances(&[("instance-id", id)]).await?.into_iter().find(|instance| instance.id == id))
    }

    pub async fn image(&self, id: &str) -> Result<Option<Image>> {
        let reply =
            self.send_with_retries("ec2:DescribeImages", || self.client.describe_images().image_ids(id).send()).await?;
        Ok(reply.images.unwrap_or_default().pop())
    }

    pub async fn parameter(&self, name: &str) -> Result<String> {
        let reply = aws_sdk_ssm::Client::new(&self.config).get_parameter().name(name).send().await;
        let parameter = reply.map_err(|error| Error::new("ssm:GetParameter", error))?.parameter;
        Ok(parameter.and_then(|parameter| parameter.value).unwrap_or_default())
    }

    /// Returns a launch request to fill in. It is not retried here, since only its caller knows when that is safe.
    pub fn launch(&self) -> RunInstancesFluentBuilder {
        self.client.run_instances().min_count(1).max_count(1)
    }

    /// Terminates one machine. They are never batched, since one bad id fails a whole batch.
    pub async fn terminate(&self, id: &str) -> Result<()> {
        let send = || self.client.terminate_instances().instance_ids(id).send();
        self.send_with_retries("ec2:TerminateInstances", send).await.map(drop)
    }

    /// Starts a machine. It is not retried here: the caller must check the machine's state first.
    pub async fn start(&self, id: &str) -> Result<()> {
        let reply = self.client.start_instances().instance_ids(id).send().await;
        reply.map(drop).map_err(|error| Error::new("ec2:StartInstances", error))
    }

    /// Stops a machine. It is not retried here: the caller must check its leases first.
    pub async fn stop(&self, id: &str) -> Result<()> {
        let reply = self.client.stop_instances().instance_ids(id).send().await;
        reply.map(drop).map_err(|error| Error::new("ec2:StopInstances", error))
    }

    pub async fn set_tag(&self, id: &str, key: &str, value: &str) -> Result<()> {
        let send = || self.client.create_tags().resources(id).tags(tag(key, value)).send();
        self.send_with_retries("ec2:CreateTags", send).await.map(drop)
    }

    /// Removes a tag only if it still has this value.
    pub async fn remove_tag(&self, id: &str, key: &str, value: &str) -> Result<()> {
        let send = || self.client.delete_tags().resources(id).tags(tag(key, value)).send();
        self.send_with_retries("ec2:DeleteTags", send).await.map(drop)
    }

    /// Returns what the machine wrote to its serial console. Only Nitro machines give the latest.
    pub async fn console(&self, id: &str) -> Result<String> {
        let read = async |latest| {
            let reply = self.client.get_console_output().instance_id(id).latest(latest).send().await;
            let encoded = reply.map_err(|error| Error::new("ec2:GetConsoleOutput", error))?.output.unwrap_or_default();
            let bytes = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>());
            Ok(bytes.map_or(encoded, |bytes| String::from_utf8_lossy(&bytes).into_owned()))
        };
        match read(true).await {
            Ok(text) if !text.trim().is_empty() => Ok(text),
            _ => read(false).await,
        }
    }
}

const NOT_FOUND: &str = "InvalidInstanceID.NotFound";

/// Returns whether the error will clear once the network recovers or the machine has finished starting or stopping.
pub fn is_retryable(error: &Error) -> bool {
    error.is_transient() || error.code == "IncorrectInstanceState"
}
