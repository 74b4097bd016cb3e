//! What kind of machine this is, and which accelerators it has.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::model::result::Machine;

pub fn describe() -> Machine {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()).with_memory(MemoryRefreshKind::nothing().with_ram()),
    )
    .ok();
    let cpus = system.as_ref().map_or(&[][..], System::cpus);
    let found = Accelerators::detect();
    Machine {
        cpu: cpus
            .first()
            .map(|cpu| cpu.brand().trim())
            .filter(|brand| !brand.is_empty())
            .unwrap_or(std::env::consts::ARCH)
            .to_owned(),
        cores: cpus.len(),
        memory: system.as_ref().map_or(0, System::total_memory),
        os: System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.to_owned()),
        arch: std::env::consts::ARCH.to_owned(),
        accelerators: found.kinds().flat_map(|kind| kind.devices.iter().map(|device| device.model.clone())).collect(),
        driver: found.kinds().find_map(|kind| kind.driver.clone()),
        nodes: None,
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Accelerators {
    pub nvidia: DeviceGroup,
    pub rocm: DeviceGroup,
    pub neuron: DeviceGroup,
    pub tpu: DeviceGroup,
}

/// The accelerators of one vendor.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct DeviceGroup {
    pub devices: Vec<Accelerator>,
    pub driver: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Accelerator {
    pub model: String,
    /// A GPU's UUID, or the name of its node in `/dev`. Empty if it is not known.
    pub id: String,
}

/// Google's PCI devices that are TPUs; its network cards and disks share the vendor.
const TPUS: [(&str, &str); 6] =
    [("0x0027", "v2/v3"), ("0x005e", "v4"), ("0x0062", "v5p"), ("0x0063", "v5e"), ("0x006f", "v6e"), ("0x0076", "7x")];

impl Accelerators {
    pub fn detect() -> Self {
        let listed =
            Command::new("nvidia-smi").args(["--query-gpu=name,uuid,driver_version", "--format=csv,noheader"]).output();
        let listed = listed
            .ok()
            .filter(|output| output.status.success())
            .map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
        Self::detect_below(Path::new("/"), listed.as_deref())
    }

    /// Reads `/proc` and `/sys`, which unlike `/dev` show the host's devices even inside the container action.
    pub fn detect_below(root: &Path, nvidia_smi: Option<&str>) -> Self {
        let version = |module: &str| read(&root.join("sys/module").join(module).join("version"));
        let kind = |devices: Vec<_>, module: &str| DeviceGroup {
            driver: version(module).filter(|_| !devices.is_empty()),
            devices,
        };
        Self {
            nvidia: nvidia_smi
                .map(listed_gpus)
                .filter(|kind| !kind.devices.is_empty())
                .unwrap_or_else(|| kind(nvidia_gpus(root), "nvidia")),
            rocm: kind(amd_gpus(root), "amdgpu"),
            neuron: kind(neuron_devices(root), "neuron"),
            tpu: DeviceGroup { devices: tpus(root), driver: None },
        }
    }

    fn kinds(&self) -> impl Iterator<Item = &DeviceGroup> {
        [&self.nvidia, &self.rocm, &self.neuron, &self.tpu].into_iter()
    }
}

fn read(path: &Path) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Returns the value on the line that starts with `key`.
fn field(text: &str, key: &str) -> Option<String> {
    text.lines().find_map(|line| line.strip_prefix(key)).map(|value| value.trim().to_owned())
}

fn listed_gpus(csv: &str) -> DeviceGroup {
    let mut kind = DeviceGroup::default();
    for line in csv.lines() {
        if let [driver, id, model] = line.trim().rsplitn(3, ", ").collect::<Vec<_>>()[..] {
            kind.devices.push(Accelerator { model: model.to_owned(), id: id.to_owned() });
            kind.driver = Some(driver.to_owned());
        }
    }
    kind
}

/// Until the driver has started a GPU, it may give `Unknown` for the model and question marks for the UUID.
fn nvidia_gpus(root: &Path) -> Vec<Accelerator> {
    let describe = |gpu: &PathBuf| {
        let facts = read(&gpu.join("information"))?;
        if field(&facts, "GPU Excluded:").is_some_and(|answer| answer == "Yes") {
            return None;
        }
        let product = read(&root.join("sys/bus/pci/devices").join(gpu.file_name()?).join("device"));
        let by_product = product.map_or_else(|| "NVIDIA GPU".to_owned(), |id| format!("NVIDIA GPU {id}"));
        Some(Accelerator {
            model: field(&facts, "Model:").filter(|model| model != "Unknown").unwrap_or(by_product),
            id: field(&facts, "GPU UUID:").filter(|id| !id.contains('?')).unwrap_or_default(),
        })
    };
    entries(&root.join("proc/driver/nvidia/gpus")).iter().filter_map(describe).collect()
}

fn amd_gpus(root: &Path) -> Vec<Accelerator> {
    // Its processors are nodes too. A GPU has a target such as 90402, which is gfx942.
    let describe = |node: &PathBuf| {
        let facts = read(&node.join("properties"))?;
        let target: u32 = field(&facts, "gfx_target_version ")?.parse().ok().filter(|target| *target > 0)?;
        let id = format!("renderD{}", field(&facts, "drm_render_minor ")?);
        let product = read(&root.join("sys/class/drm").join(&id).join("device/product_name"));
        Some(Accelerator {
            model: product
                .unwrap_or_else(|| format!("AMD gfx{}{:x}{:x}", target / 10_000, target / 100 % 100, target % 100)),
            id,
        })
    };
    let nodes = entries(&root.join("sys/class/kfd/kfd/topology/nodes"));
    let named: Vec<_> = nodes.iter().filter_map(describe).collect();
    // A container is refused the properties of a GPU that it was not given, but still sees its card.
    let card = |card: &PathBuf| {
        let id = card.file_name()?.to_str().filter(|name| name.starts_with("renderD"))?.to_owned();
        read(&card.join("device/vendor")).filter(|vendor| vendor == "0x1002")?;
        Some(Accelerator { model: read(&card.join("device/product_name")).unwrap_or_else(|| "AMD GPU".to_owned()), id })
    };
    if named.is_empty() && !nodes.is_empty() {
        entries(&root.join("sys/class/drm")).iter().filter_map(card).collect()
    } else {
        named
    }
}

fn neuron_devices(root: &Path) -> Vec<Accelerator> {
    let describe = |device: &PathBuf| {
        let name = read(&device.join("info/architecture/device_name")).unwrap_or_else(|| "Neuron".to_owned());
        Some(Accelerator { model: format!("AWS {name}"), id: device.file_name()?.to_str()?.to_owned() })
    };
    entries(&root.join("sys/devices/virtual/neuron_device")).iter().filter_map(describe).collect()
}

fn tpus(root: &Path) -> Vec<Accelerator> {
    let describe = |device: &PathBuf| {
        read(&device.join("vendor")).filter(|vendor| vendor == "0x1ae0")?;
        let product = read(&device.join("device"))?;
        let (_, generation) = TPUS.iter().find(|(id, _)| *id == product)?;
        Some(Accelerator { model: format!("Google TPU {generation}"), id: device.file_name()?.to_str()?.to_owned() })
    };
    entries(&root.join("sys/bus/pci/devices")).iter().filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn models(files: &[(&str, &str)], nvidia_smi: Option<&str>) -> (Vec<String>, Option<String>) {
        let root = tempfile::tempdir().unwrap();
        files.iter().for_each(|(path, text)| crate::clients::files::write(&root.path().join(path), text).unwrap());
        let found = Accelerators::detect_below(root.path(), nvidia_smi);
        (
            found.kinds().flat_map(|kind| &kind.devices).map(|device| device.model.clone()).collect(),
            found.kinds().find_map(|kind| kind.driver.clone()),
        )
    }

    #[test]
    fn a_gpu_has_one_name_whether_or_not_its_tool_is_there() {
        let expected = (vec!["NVIDIA A10G".to_owned()], Some("550.90.07".to_owned()));
        assert_eq!(models(&[], Some("NVIDIA A10G, GPU-1f2e, 550.90.07\n")), expected);
        let files = [
            (
                "proc/driver/nvidia/gpus/0000:00:1e.0/information",
                "Model: \t\t NVIDIA A10G\nIRQ: 10\nGPU UUID: \t GPU-1f2e\n",
            ),
            ("sys/module/nvidia/version", "550.90.07\n"),
        ];
        assert_eq!(models(&files, None), expected);
    }

    #[test]
    fn a_gpu_that_the_driver_has_not_started_goes_by_its_pci_id_and_an_excluded_one_is_left_out() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("proc/driver/nvidia/gpus/0000:01:00.0/information", "Model: \t Unknown\nGPU UUID: \t GPU-????-??\n"),
            ("proc/driver/nvidia/gpus/0000:02:00.0/information", "Model: \t NVIDIA T4\nGPU Excluded: \t Yes\n"),
            ("sys/bus/pci/devices/0000:01:00.0/device", "0x2330\n"),
        ] {
            crate::clients::files::write(&root.path().join(path), text).unwrap();
        }
        let expected = Accelerator { model: "NVIDIA GPU 0x2330".to_owned(), id: String::new() };
        assert_eq!(Accelerators::detect_below(root.path(), None).nvidia.devices, [expected]);
    }

    #[test]
    fn processors_and_network_cards_are_not_accelerators() {
        let files = [
            ("sys/class/kfd/kfd/topology/nodes/0/properties", "gfx_target_version 0\ndrm_render_minor 0"),
            ("sys/class/kfd/kfd/topology/nodes/1/properties", "gfx_target_version 90010\ndrm_render_minor 128"),
            ("sys/devices/virtual/neuron_device/neuron0/info/architecture/device_name", "Inferentia2"),
            ("sys/bus/pci/devices/a/vendor", "0x1ae0"),
            ("sys/bus/pci/devices/a/device", "0x0042"),
            ("sys/bus/pci/devices/b/vendor", "0x1ae0"),
            ("sys/bus/pci/devices/b/device", "0x0063"),
        ];
        assert_eq!(models(&files, None).0, ["AMD gfx90a", "AWS Inferentia2", "Google TPU v5e"]);
    }
}
