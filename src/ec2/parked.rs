//! Leases on a parked machine, which is started and stopped but never terminated.
//!
//! Tags have no compare-and-set and their reads lag, so three rules keep this safe:
//!
//! - A lease is written before the machine is started.
//! - A run that leaves marks its lease as released. The tag goes only once the machine is seen to stop
//!   or a newer lease of the repository is there, so a machine that is up always has a tag for `sweep`.
//! - A stop follows at once on a look that found no live lease, and a newcomer outwaits such a stop.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;

use super::{
    Fleet,
    api::{self, Instance, InstanceState, RegionClient},
    tags::{Lease, RELEASED},
};
use crate::{
    clients::console,
    config::ec2::Parked,
    model::{
        error::{OrServiceError, service_error},
        result::Workflow,
    },
};

/// A machine cannot be stopped until it has finished starting. Our choice: five minutes at the default interval.
const MAX_STOP_ATTEMPTS: u32 = 60;

pub async fn find(region: &RegionClient, name: &Parked) -> Result<Instance> {
    let filter = if name.is_id() { "instance-id" } else { "tag:Name" };
    let mut found = region.instances(&[(filter, name)]).await.or_service_error()?;
    found.retain(|instance| instance.state != InstanceState::Gone);
    if let [first, second, ..] = &found[..] {
        bail!("both {} and {} are named `{}`; give `instance` an id", first.id, second.id, &**name);
    }
    found.pop().with_context(|| format!("{} has no machine `{}`; check `instance` and `region`", region.name, &**name))
}

impl Fleet {
    /// Claims the machine for `needed`, counted from the end of the leases that it must queue behind.
    pub(super) async fn lease(
        &self,
        region: &RegionClient,
        instance: &Instance,
        workflow: Workflow,
        needed: Duration,
    ) -> Result<()> {
        if self.tagger.launched(instance).is_some() {
            bail!("{} was launched for one job; remove its `bench-action:` tags before parking it", instance.id);
        }
        let (key, now) = (self.tagger.lease_key(workflow), Timestamp::now());
        let mut others = self.tagger.leases(instance);
        others.retain(|lease| lease.key != key);
        let free = others.iter().filter_map(|lease| lease.until).fold(now, Timestamp::max);
        region.set_tag(&instance.id, &key, &format!("{:.0}", free.saturating_add(needed)?)).await.or_service_error()?;
        others.retain(|lease| !lease.is_live(now));
        self.remove_leases(region, instance, &others).await;
        Ok(())
    }

    /// Extends our lease if the machine is shared: a run that came while it was starting may get its job in before
    /// ours.
    pub(super) async fn extend_lease(
        &self,
        region: &RegionClient,
        instance: &Instance,
        workflow: Workflow,
        needed: Duration,
    ) {
        let is_shared = holder_among(&self.tagger.leases(instance), &[self.tagger.lease_key(workflow)]).is_some();
        if is_shared && let Err(error) = self.lease(region, instance, workflow, needed).await {
            console::warning(format!("cannot extend the lease on {}: {error:#}", instance.id));
        }
    }

    /// Lists the parked machines on which this repository has a lease, live or not.
    pub(super) async fn leased(&self, region: &RegionClient) -> Result<Vec<Instance>> {
        let found =
            region.instances(&[("tag-key", &format!("{}*", self.tagger.lease_prefix()))]).await.or_service_error();
        let mut found = found.with_context(|| format!("cannot list the machines in {}", region.name))?;
        let is_ours = |instance: &Instance| self.tagger.leases(instance).iter().any(|lease| lease.holder.is_some());
        found.retain(|instance| instance.state != InstanceState::Gone && is_ours(instance));
        Ok(found)
    }

    /// Gives up these leases, and stops the machine unless another is live.
    pub(super) async fn release(&self, region: &RegionClient, instance: &Instance, keys: &[String]) -> Result<()> {
        let id = &instance.id;
        let mut marked = Ok(());
        for key in keys.iter().filter(|key| instance.tags.get(*key).is_none_or(|value| value != RELEASED)) {
            marked = marked.and(region.set_tag(id, key, RELEASED).await);
        }
        let (mut has_waited, mut has_asked, mut last_error) = (false, false, "it is still running".to_owned());
        for _ in 0..MAX_STOP_ATTEMPTS {
            let instance =
                region.instance(id).await.or_service_error()?.filter(|instance| instance.state != InstanceState::Gone);
            let Some(instance) = instance else { return Ok(()) };
            let leases = self.tagger.leases(&instance);
            match holder_among(&leases, keys) {
                Some(holder) if has_waited => {
                    console::info(format!("Left {id} running for {holder}"));
                    return marked.or_service_error();
                }
                // Two runs that leave together may each still see the other's lease.
                Some(_) => has_waited = true,
                None if has_asked && !instance.is_up() => {
                    // Our own marks may not show yet.
                    let as_marked = |lease: Lease| match keys.contains(&lease.key) && marked.is_ok() {
                        true => Lease { value: RELEASED.into(), ..lease },
                        false => lease,
                    };
                    self.remove_leases(region, &instance, &leases.into_iter().map(as_marked).collect::<Vec<_>>()).await;
                    return Ok(());
                }
                // Even if it looks stopped, and again if it comes up: a start may have been on its way.
                None => match region.stop(id).await {
                    Ok(()) => {
                        if instance.is_up() {
                            console::info(format!("Stopped {}", instance.describe()));
                        }
                        has_asked = true;
                    }
                    Err(error) if api::is_retryable(&error) => last_error = error.to_string(),
                    Err(error) => return Err(service_error(error).context(format!("cannot stop {id}"))),
                },
            }
            self.poll.pause().await;
        }
        Err(service_error(anyhow!("cannot stop {id}: {last_error}")))
    }

    /// Returns the keys of the leases whose runs ended without releasing them.
    pub(super) async fn abandoned(&self, instance: &Instance, except_run: u64) -> Vec<String> {
        let mut keys = Vec::new();
        for lease in self.tagger.leases(instance).into_iter().filter(|lease| lease.is_live(Timestamp::now())) {
            let Some(holder) = lease.holder.filter(|holder| holder.run != except_run) else { continue };
            if self.registry.is_over(holder).await.unwrap_or(false) {
                keys.push(lease.key);
            }
        }
        keys
    }

    /// Removes the tags of these leases. A tag that stays is harmless, and the next run or sweep removes it.
    async fn remove_leases(&self, region: &RegionClient, instance: &Instance, leases: &[Lease]) {
        for lease in leases.iter().filter(|lease| lease.holder.is_some()) {
            if let Err(error) = region.remove_tag(&instance.id, &lease.key, &lease.value).await {
                console::warning(format!("cannot remove an old lease from {}: {error}", instance.id));
            }
        }
    }
}

/// Returns who still needs the machine once `released` are gone.
pub fn holder_among(leases: &[Lease], released: &[String]) -> Option<String> {
    let lease = leases.iter().find(|lease| lease.is_live(Timestamp::now()) && !released.contains(&lease.key))?;
    let who = lease.holder.map_or("another repository".to_owned(), |holder| format!("run {}", holder.run));
    Some(format!("{who}, whose lease lasts until {}", lease.value))
}
