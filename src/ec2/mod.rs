//! EC2 machines as runners, with no standing service.
//!
//! All state is in the machines' tags and the runners' names, and each is written before or with
//! the thing that costs money. So whenever a command is killed, a later one can finish its work.

mod api;
mod launch;
mod parked;
mod poll;
mod registry;
mod start;
mod startup;
mod stop;
mod sweep;
mod tags;
mod watch;

use std::collections::BTreeSet;

use anyhow::Result;

use self::{api::RegionClient, poll::PollInterval, registry::RunnerRegistry, tags::Tagger};
pub use self::{start::RunnerDemand, stop::CleanupErrors};
use crate::{
    clients::github::{GitHub, runners::Scope},
    config::{
        aws,
        ec2::{Ec2, MachineSource},
    },
};

/// One repository's machines and runners.
pub struct Fleet {
    tagger: Tagger,
    registry: RunnerRegistry,
    poll: PollInterval,
}

/// The regions and scopes in which a project's machines and runners can be.
#[derive(Debug, Default)]
pub struct SearchScope {
    /// `None` is the environment's.
    regions: BTreeSet<Option<String>>,
    scopes: BTreeSet<Scope>,
}

impl SearchScope {
    pub fn of<'a>(settings: impl IntoIterator<Item = &'a Ec2>, more_regions: &[aws::Region]) -> Self {
        let mut all = Self::default();
        for ec2 in settings {
            all.regions.insert(ec2.region.as_deref().map(str::to_owned));
            all.scopes.extend(matches!(ec2.source, MachineSource::New(_)).then(|| registry::scope_of(ec2)));
        }
        if all.regions.is_empty() {
            all.scopes.insert(Scope::Repository);
            all.regions.extend(more_regions.is_empty().then_some(None));
        }
        all.regions.extend(more_regions.iter().map(|region| Some(region.to_string())));
        all
    }

    pub fn add_environments_region(&mut self) {
        self.regions.insert(None);
    }
}

impl Fleet {
    /// Creates the fleet of `repository`. Without `github`, machines can still be ended.
    pub fn new(repository: &str, github: Option<GitHub>) -> Result<Self> {
        let poll = PollInterval::from_env()?;
        Ok(Self { tagger: Tagger::new(repository), registry: RunnerRegistry::new(github, poll), poll })
    }

    /// Connects to each region once. One that cannot be used does not keep the others from being cleaned.
    async fn regions(&self, search_scope: &SearchScope, outcome: &mut CleanupErrors) -> Vec<RegionClient> {
        let mut regions: Vec<RegionClient> = Vec::new();
        for name in &search_scope.regions {
            let region = outcome.keep(RegionClient::connect(name.as_deref(), self.poll).await);
            regions.extend(region.filter(|region| regions.iter().all(|known| known.name != region.name)));
        }
        regions
    }
}
