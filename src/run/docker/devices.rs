//! Hands accelerators to a container, or says that the machine lacks them.

use std::{os::unix::fs::MetadataExt, path::Path};

use anyhow::{Result, bail, ensure};
use bollard::models::{DeviceMapping, DeviceRequest, HostConfig};

use crate::{
    clients::docker,
    config::container::{Device, Gpus},
    model::text,
    run::machine::{Accelerators, DeviceGroup},
};

/// Checks that this machine has `devices`, and adds them to `host`.
pub fn attach(host: &mut HostConfig, devices: &[Device]) -> Result<()> {
    if devices.is_empty() {
        return Ok(());
    }
    // The container action sees neither the host's /dev nor its /etc, so there the engine is the judge.
    if !docker::in_action_container() {
        devices.iter().try_for_each(check_named)?;
    }
    let found = Accelerators::detect();
    devices.iter().try_for_each(|device| attach_one(host, device, &found))
}

fn check_named(device: &Device) -> Result<()> {
    match device {
        Device::Path(path) => ensure!(
            Path::new(path).exists(),
            "this machine has no device {path}; check the path, and that its driver is loaded"
        ),
        Device::Cdi(name) => {
            let kind = name.split('=').next().unwrap_or(name);
            let specs = ["/etc/cdi", "/var/run/cdi"].into_iter().flat_map(std::fs::read_dir).flatten().flatten();
            let is_known =
                specs.filter_map(|spec| std::fs::read_to_string(spec.path()).ok()).any(|spec| spec.contains(kind));
            ensure!(
                is_known,
                "no CDI specification in /etc/cdi or /var/run/cdi describes `{kind}`; generate one with its vendor's tool"
            );
        }
        _ => {}
    }
    Ok(())
}

fn attach_one(host: &mut HostConfig, device: &Device, found: &Accelerators) -> Result<()> {
    let need = |kind: &DeviceGroup, what: &str| {
        ensure!(
            !kind.devices.is_empty(),
            "`devices` asks for {what}, and this machine has none; check the runner's labels, and that the driver is loaded"
        );
        Ok(())
    };
    match device {
        Device::Auto => {
            let kinds = [
                (&found.nvidia, Device::Nvidia(Gpus::All)),
                (&found.rocm, Device::Rocm),
                (&found.neuron, Device::Neuron),
                (&found.tpu, Device::Tpu),
            ];
            kinds
                .iter()
                .filter(|(kind, _)| !kind.devices.is_empty())
                .try_for_each(|(_, device)| attach_one(host, device, found))?;
        }
        Device::Nvidia(gpus) => {
            need(&found.nvidia, "an NVIDIA GPU")?;
            host.device_requests.get_or_insert_default().push(nvidia_request(gpus, &found.nvidia)?);
        }
        Device::Rocm => {
            need(&found.rocm, "an AMD GPU for ROCm")?;
            ["/dev/kfd", "/dev/dri"].into_iter().for_each(|path| map(host, path));
            host.security_opt.get_or_insert_default().push("seccomp=unconfined".to_owned());
            // A user other than root needs the host's render group, whose number differs between machines.
            host.group_add
                .get_or_insert_default()
                .extend(std::fs::metadata("/dev/kfd").map(|node| node.gid().to_string()));
        }
        Device::Neuron => {
            need(&found.neuron, "a Neuron device")?;
            found.neuron.devices.iter().for_each(|device| map(host, &format!("/dev/{}", device.id)));
        }
        Device::Tpu => {
            need(&found.tpu, "a TPU")?;
            host.privileged = Some(true);
            host.network_mode.get_or_insert_with(|| "host".to_owned());
        }
        Device::Cdi(name) => {
            let request = DeviceRequest {
                driver: Some("cdi".to_owned()),
                device_ids: Some(vec![name.clone()]),
                ..DeviceRequest::default()
            };
            host.device_requests.get_or_insert_default().push(request);
        }
        Device::Path(path) => map(host, path),
    }
    Ok(())
}

fn nvidia_request(gpus: &Gpus, found: &DeviceGroup) -> Result<DeviceRequest> {
    let present = found.devices.len();
    let exists = |id: &String| {
        id.parse().map_or_else(
            |_| {
                id.starts_with("MIG-")
                    || id.contains(':')
                    || found.devices.iter().any(|gpu| gpu.id.is_empty() || gpu.id == *id)
            },
            |index: usize| index < present,
        )
    };
    let request = DeviceRequest { capabilities: Some(vec![vec!["gpu".to_owned()]]), ..DeviceRequest::default() };
    Ok(match gpus {
        Gpus::All => DeviceRequest { count: Some(-1), ..request },
        Gpus::Count(count) if usize::from(*count) > present => {
            bail!("`devices` asks for {count} NVIDIA GPUs, and this machine has {present}")
        }
        Gpus::Count(count) => DeviceRequest { count: Some((*count).into()), ..request },
        Gpus::Ids(ids) if let Some(id) = ids.iter().find(|id| !exists(id)) => {
            bail!(
                "`devices` asks for the NVIDIA GPU `{id}`, and this machine has {}, numbered from 0",
                text::count(present, "GPU")
            )
        }
        Gpus::Ids(ids) => DeviceRequest { device_ids: Some(ids.clone()), ..request },
    })
}

fn map(host: &mut HostConfig, path: &str) {
    let mapping = DeviceMapping {
        path_on_host: Some(path.to_owned()),
        path_in_container: Some(path.to_owned()),
        cgroup_permissions: Some("rwm".to_owned()),
    };
    host.devices.get_or_insert_default().push(mapping);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::machine::Accelerator;
    use serde_json::{Value, json};

    fn kind(ids: &[&str]) -> DeviceGroup {
        DeviceGroup {
            devices: ids.iter().map(|id| Accelerator { id: id.to_string(), ..Accelerator::default() }).collect(),
            driver: None,
        }
    }

    fn attached(device: &str, found: &Accelerators) -> Result<Value> {
        let mut host = HostConfig::default();
        attach_one(&mut host, &Device::try_from(device.to_owned()).unwrap(), found)?;
        Ok(json!(host))
    }

    #[test]
    fn gpus_are_asked_for_by_count_or_by_id_and_never_both() {
        let found = Accelerators { nvidia: kind(&["GPU-a", "GPU-b"]), ..Accelerators::default() };
        for (device, key, value) in [
            ("auto", "Count", json!(-1)),
            ("nvidia:2", "Count", json!(2)),
            ("nvidia:device=1,GPU-a", "DeviceIDs", json!(["1", "GPU-a"])),
        ] {
            assert_eq!(
                attached(device, &found).unwrap(),
                json!({"DeviceRequests": [{key: value, "Capabilities": [["gpu"]]}]})
            );
        }
        for device in ["nvidia:3", "nvidia:device=2", "nvidia:GPU-c", "rocm", "neuron", "tpu"] {
            assert!(attached(device, &found).unwrap_err().to_string().contains("this machine has"), "{device}");
        }
    }

    #[test]
    fn other_accelerators_get_what_their_vendors_ask_for() {
        let found = Accelerators {
            rocm: kind(&["renderD128"]),
            neuron: kind(&["neuron0", "neuron1"]),
            tpu: kind(&["a"]),
            ..Accelerators::default()
        };
        let paths = |device| {
            attached(device, &found).unwrap()["Devices"]
                .as_array()
                .unwrap()
                .iter()
                .map(|node| node["PathOnHost"].clone())
                .collect::<Value>()
        };
        assert_eq!(paths("rocm"), json!(["/dev/kfd", "/dev/dri"]));
        assert_eq!(paths("neuron"), json!(["/dev/neuron0", "/dev/neuron1"]));
        assert_eq!(attached("tpu", &found).unwrap(), json!({"Privileged": true, "NetworkMode": "host"}));
        assert_eq!(attached("auto", &Accelerators::default()).unwrap(), json!({}));
    }
}
