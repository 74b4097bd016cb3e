//! Launching one machine: at most once, in the first place that has room.

use anyhow::{Context, Result, anyhow, ensure};
use aws_sdk_ec2::{
    operation::run_instances::builders::RunInstancesFluentBuilder as Request,
    types::{
        BlockDeviceMapping, EbsBlockDevice, HttpTokensState, IamInstanceProfileSpecification, Image,
        InstanceMarketOptionsRequest, InstanceMetadataOptionsRequest, InstanceNetworkInterfaceSpecification,
        MarketType, ResourceType, ShutdownBehavior, SpotInstanceType, SpotMarketOptions, TagSpecification,
    },
};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    api::{self, Instance, InstanceState, RegionClient},
    poll::PollInterval,
    tags,
};
use crate::{
    clients::{
        aws::{self, ErrorKind},
        console,
    },
    config::ec2::{Ami, Ec2, InstanceType},
    model::{
        error::{OrServiceError, service_error},
        text,
    },
};

/// An account that has never used the spot market may not be allowed to begin.
const NO_SPOT_ROLE: &str = "AuthFailure.ServiceLinkedRoleCreationNotPermitted";

/// All that launching one machine needs.
pub struct Launch<'a> {
    pub region: &'a RegionClient,
    pub settings: &'a Ec2,
    pub types: &'a [InstanceType],
    pub image: &'a Image,
    pub runner: &'a str,
    /// How many machines this runner has had before, so that a new one is not taken for a repeat.
    pub generation: usize,
    pub tags: Vec<(String, String)>,
    pub user_data: String,
    pub poll: PollInterval,
}

/// One market, instance type and subnet to try.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Placement<'a> {
    spot: bool,
    instance_type: &'a str,
    subnet: Option<&'a str>,
}

/// Why a place gave no machine.
enum LaunchError {
    Refused(aws::Error),
    /// A request may have taken effect, so no other place may be tried.
    Indeterminate(aws::Error),
}

pub async fn find_image(region: &RegionClient, ami: &Ami) -> Result<Image> {
    let id = match ami.parameter() {
        Some(name) => {
            region.parameter(name).await.with_context(|| format!("cannot read `{name}`")).or_service_error()?
        }
        None => ami.to_string(),
    };
    ensure!(id.starts_with("ami-"), "the parameter `{}` does not hold an image's id", &**ami);
    let image = region.image(id.trim()).await.or_service_error()?;
    let image =
        image.with_context(|| format!("{} has no image {id}; an id is good for one region only", region.name))?;
    // It would not run our script, and so could not end itself.
    let is_windows = image.platform().is_some_and(|platform| platform.as_str().eq_ignore_ascii_case("windows"));
    ensure!(!is_windows, "{id} is a Windows image; use Linux with cloud-init");
    Ok(image)
}

pub fn market(spot: bool) -> &'static str {
    if spot { "spot" } else { "on-demand" }
}

impl Launch<'_> {
    pub async fn run(&self) -> Result<Instance> {
        let mut refusals: Vec<(Placement, aws::Error)> = Vec::new();
        for placement in self.placements() {
            if refusals.iter().any(|(tried, error)| placement.would_fail_like(*tried, error)) {
                continue;
            }
            match self.launch_in(placement).await {
                Ok(instance) => return Ok(Instance { is_spot: placement.spot, ..instance }),
                Err(LaunchError::Refused(error))
                    if matches!(error.kind, ErrorKind::Capacity | ErrorKind::Quota) || error.code == NO_SPOT_ROLE =>
                {
                    console::info(format!("No {placement}: {error}"));
                    refusals.push((placement, error));
                }
                Err(LaunchError::Refused(error)) => {
                    return Err(service_error(error).context(format!("cannot launch {placement}")));
                }
                Err(LaunchError::Indeterminate(error)) => {
                    let doubt = format!("cannot tell whether {placement} was launched, so no other was tried");
                    return Err(service_error(error).context(doubt));
                }
            }
        }
        Err(service_error(anyhow!(summary(&refusals))))
    }

    fn placements(&self) -> Vec<Placement<'_>> {
        let mut subnets: Vec<_> = self.settings.subnets.iter().map(|subnet| Some(&**subnet)).collect();
        subnets.extend(subnets.is_empty().then_some(None));
        let mut placements = Vec::new();
        for spot in [true, false].into_iter().filter(|spot| self.settings.spot || !spot) {
            for instance_type in self.types {
                placements.extend(subnets.iter().map(|&subnet| Placement { spot, instance_type, subnet }));
            }
        }
        placements
    }

    /// Launches in one placement. A client token holds within one zone only, so a request in doubt is repeated there or
    /// nowhere.
    async fn launch_in(&self, placement: Placement<'_>) -> Result<Instance, LaunchError> {
        let request = self.request(placement);
        let (mut backoff, mut in_doubt) = (self.poll.backoff(), false);
        loop {
            let error = match request.clone().send().await {
                Ok(reply) => match reply.instances.unwrap_or_default().pop() {
                    Some(instance) => return Ok(instance.into()),
                    None => aws::Error::empty_reply("ec2:RunInstances"),
                },
                Err(error) => aws::Error::new("ec2:RunInstances", error),
            };
            in_doubt |= error.kind == ErrorKind::Indeterminate || error.code == "IdempotentParameterMismatch";
            if in_doubt && let Some(instance) = self.find_launched().await {
                return Ok(instance);
            }
            match backoff.next().filter(|_| error.is_transient()) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => {
                    return Err(if in_doubt { LaunchError::Indeterminate(error) } else { LaunchError::Refused(error) });
                }
            }
        }
    }

    /// Finds the machine that a request with no reply launched, if EC2 lists it.
    async fn find_launched(&self) -> Option<Instance> {
        self.poll.pause().await;
        let found = self.region.instances(&[(&format!("tag:{}", tags::RUNNER), self.runner)]).await;
        let is_this_launch =
            |instance: &Instance| self.tags.iter().all(|(key, value)| instance.tags.get(key) == Some(value));
        found.ok()?.into_iter().find(|instance| instance.state != InstanceState::Gone && is_this_launch(instance))
    }

    fn request(&self, placement: Placement<'_>) -> Request {
        let settings = self.settings;
        // Two hops, so that a benchmark in a container can use the instance profile.
        let metadata = InstanceMetadataOptionsRequest::builder()
            .http_tokens(HttpTokensState::Required)
            .http_put_response_hop_limit(2);
        let profile = settings.instance_profile.as_deref().map(|profile| {
            let specification = IamInstanceProfileSpecification::builder();
            if profile.starts_with("arn:") { specification.arn(profile) } else { specification.name(profile) }.build()
        });
        let spot = InstanceMarketOptionsRequest::builder()
            .market_type(MarketType::Spot)
            .spot_options(SpotMarketOptions::builder().spot_instance_type(SpotInstanceType::OneTime).build());
        let tags = [ResourceType::Instance, ResourceType::Volume].map(|resource| {
            let tags = self.tags.iter().map(|(key, value)| api::tag(key, value)).collect();
            TagSpecification::builder().resource_type(resource).set_tags(Some(tags)).build()
        });
        let request = (self.region.launch())
            .client_token(text::sha256(format!("{} {} {placement}", self.runner, self.generation)))
            .set_image_id(self.image.image_id.clone())
            .instance_type(placement.instance_type.into())
            .instance_initiated_shutdown_behavior(ShutdownBehavior::Terminate)
            .set_tag_specifications(Some(tags.into()))
            .user_data(BASE64_STANDARD.encode(&self.user_data))
            .metadata_options(metadata.build())
            .set_block_device_mappings(unless_empty(self.volumes()))
            .set_iam_instance_profile(profile)
            .set_instance_market_options(placement.spot.then(|| spot.build()));
        let subnet = placement.subnet.map(str::to_owned);
        let groups = unless_empty(settings.security_groups.iter().map(|group| group.to_string()).collect());
        let Some(public) = settings.public_ip else {
            return request.set_subnet_id(subnet).set_security_group_ids(groups);
        };
        let interface = InstanceNetworkInterfaceSpecification::builder().device_index(0).delete_on_termination(true);
        request.network_interfaces(
            interface.associate_public_ip_address(public).set_subnet_id(subnet).set_groups(groups).build(),
        )
    }

    /// Maps the image's volumes so that they are deleted with the machine. Some images keep their volumes after
    /// termination, which would be billed for ever.
    fn volumes(&self) -> Vec<BlockDeviceMapping> {
        let gibibytes = self.settings.disk.map(|size| i32::try_from(size.0.div_ceil(1 << 30)).unwrap_or(i32::MAX));
        let volume = |mapping: &BlockDeviceMapping| {
            let own_size = mapping.ebs()?.volume_size;
            let size = gibibytes.filter(|_| mapping.device_name == self.image.root_device_name).or(own_size);
            let ebs = EbsBlockDevice::builder().delete_on_termination(true).set_volume_size(size);
            Some(BlockDeviceMapping::builder().set_device_name(mapping.device_name.clone()).ebs(ebs.build()).build())
        };
        self.image.block_device_mappings().iter().filter_map(volume).collect()
    }
}

fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}

impl Placement<'_> {
    /// Returns whether the `error` that `tried` got would refuse this placement too. A quota is the region's, so
    /// another subnet cannot help.
    fn would_fail_like(self, tried: Placement<'_>, error: &aws::Error) -> bool {
        let is_over_quota = error.kind == ErrorKind::Quota && self.instance_type == tried.instance_type;
        self.spot == tried.spot && (is_over_quota || error.code == NO_SPOT_ROLE)
    }
}

impl std::fmt::Display for Placement<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", market(self.spot), self.instance_type)?;
        self.subnet.map_or(Ok(()), |subnet| write!(out, " in {subnet}"))
    }
}

fn summary(refusals: &[(Placement, aws::Error)]) -> String {
    let sentences = [
        (ErrorKind::Capacity, "EC2 has no capacity for", "add `types` or `subnets`, or try later"),
        (ErrorKind::Quota, "the account's quota does not allow", "ask for more in Service Quotas"),
    ]
    .map(|(kind, cause, help)| {
        let refused = refusals.iter().filter(|(_, error)| error.kind == kind);
        let mut what: Vec<_> = refused
            .map(|(placement, error)| format!("{} ({})", Placement { subnet: None, ..*placement }, error.code))
            .collect();
        what.dedup();
        (!what.is_empty()).then(|| format!("{cause} {}: {help}", what.join(", ")))
    });
    sentences.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
