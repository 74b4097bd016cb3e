//! EC2 machines as runners, with no standing service.
//!
//! All state is in the machines' tags and the runners' names, and each is written before or with
//! the thing that costs money. So whenever a command is killed, a later one can finish its work.

mod api;
mod launch;
mod marks;
mod pace;
mod parked;
mod registry;
mod start;
mod startup;
mod stop;
mod sweep;
mod watch;

use std::collections::BTreeSet;

use anyhow::Result;

use self::{api::Region, marks::Marks, pace::Pace, registry::Registry};
pub use self::{start::Wanted, stop::Outcome};
use crate::{
    clients::github::{GitHub, runners::Scope},
    config::{
        aws,
        ec2::{Ec2, Source},
    },
};

/// One repository's machines and runners.
pub struct Fleet {
    marks: Marks,
    registry: Registry,
    pace: Pace,
}

/// The regions and scopes in which a project's machines and runners can be.
#[derive(Debug, Default)]
pub struct Whereabouts {
    /// `None` is the environment's.
    regions: BTreeSet<Option<String>>,
    scopes: BTreeSet<Scope>,
}

impl Whereabouts {
    pub fn of<'a>(settings: impl IntoIterator<Item = &'a Ec2>, more_regions: &[aws::Region]) -> Self {
        let mut all = Self::default();
        for ec2 in settings {
            all.regions.insert(ec2.region.as_deref().map(str::to_owned));
            all.scopes.extend(matches!(ec2.source, Source::New(_)).then(|| registry::scope_of(ec2)));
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
        let pace = Pace::from_env()?;
        Ok(Self { marks: Marks::new(repository), registry: Registry::new(github, pace), pace })
    }

    /// Connects to each region once. One that cannot be used does not keep the others from being cleaned.
    async fn regions(&self, whereabouts: &Whereabouts, outcome: &mut Outcome) -> Vec<Region> {
        let mut regions: Vec<Region> = Vec::new();
        for name in &whereabouts.regions {
            let region = outcome.keep(Region::connect(name.as_deref(), self.pace).await);
            regions.extend(region.filter(|region| regions.iter().all(|known| known.name != region.name)));
        }
        regions
    }
}
