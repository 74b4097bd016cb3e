//! The ways into a container on a cluster: Pyxis and Apptainer.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::Allocation;
use crate::{
    clients::git::checkout,
    config::{container::Container, slurm::Runtime},
    model::text,
    run::{
        environment::Variables,
        executor::{Folders, quote},
        machine::Accelerators,
    },
};

/// Pieces of shell that lead into one container.
pub struct ContainerLauncher {
    /// A script that gets the image, so that no measurement has to.
    pub fetch: String,
    /// What precedes a command that runs once, on this node.
    pub once: String,
    /// What stands between `srun`'s flags and its tasks' command.
    pub for_srun: String,
    /// What Apptainer wants before a variable's name. Pyxis wants a list of the names.
    variable_prefix: Option<&'static str>,
}

/// Returns a warning if `container` has keys that only Docker has a use for.
pub fn ignored_keys_warning(container: &Container) -> Option<String> {
    let keys = [
        ("caches", !container.caches.is_empty()),
        ("user", container.user.is_some()),
        ("network", container.network.as_ref().is_some_and(|network| network != "host")),
        ("privileged", container.privileged),
        ("ulimits", !container.ulimits.is_empty()),
        ("capabilities", !container.capabilities.is_empty()),
    ];
    let given: Vec<_> = keys.into_iter().filter(|(_, is_given)| *is_given).map(|(key, _)| key).collect();
    (!given.is_empty()).then(|| format!("on Slurm, the container goes without its {}", text::quoted_list(given)))
}

impl ContainerLauncher {
    pub fn new(allocation: &Allocation, container: &Container, folders: &Folders) -> Result<Self> {
        let mounts = mounts(allocation, container, folders)?;
        let has_pyxis = || {
            let help = Command::new("srun").arg("--help").output();
            help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--container-image"))
        };
        match allocation.settings.runtime {
            Some(Runtime::Pyxis) => Ok(Self::pyxis(&container.image, &mounts, folders)),
            None if has_pyxis() => Ok(Self::pyxis(&container.image, &mounts, folders)),
            _ => Self::apptainer(&container.image, &mounts, folders),
        }
    }

    fn pyxis(image: &str, mounts: &str, folders: &Folders) -> Self {
        let image = file_of(image, folders).map_or_else(|| enroot_name(image), |file| file.display().to_string());
        let flags = [
            format!("--container-image={image}"),
            // A container with a name lasts as long as the job, with what `setup` wrote to it.
            format!("--container-name=bench-{}", text::short_hash(folders.scratch.as_os_str().as_encoded_bytes(), 12)),
            "--container-writable".to_owned(),
            format!("--container-mounts={mounts}"),
            format!("--container-workdir={}", folders.workdir.display()),
        ];
        let step = r#""$BENCH_SRUN" --overlap --mpi=none --ntasks-per-node=1"#;
        Self {
            fetch: format!(r#"{step} --ntasks="$SLURM_JOB_NUM_NODES" true"#),
            once: format!(
                r#"{step} --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" --cpus-per-task="$SLURM_CPUS_ON_NODE""#
            ),
            for_srun: format!(r#"{} --container-env="$BENCH_VARIABLES""#, flags.map(|flag| quote(&flag)).join(" ")),
            variable_prefix: None,
        }
    }

    fn apptainer(image: &str, mounts: &str, folders: &Folders) -> Result<Self> {
        let (program, prefix) = [("apptainer", "APPTAINERENV_"), ("singularity", "SINGULARITYENV_")]
            .into_iter()
            .find_map(|(name, prefix)| Some((quote(&which::which(name).ok()?.to_string_lossy()), prefix)))
            .context("a `container` on Slurm needs Pyxis or Apptainer, and the node has neither; install one, or put it on the PATH")?;
        let local = file_of(image, folders);
        let file = quote(&local.clone().unwrap_or_else(|| folders.scratch.join("image.sif")).to_string_lossy());
        let source = if image.contains("://") { image.to_owned() } else { format!("docker://{image}") };
        let pull = if local.is_some() { String::new() } else { format!("{program} pull {file} {}\n", quote(&source)) };
        let found = Accelerators::detect();
        let gpus = [(found.nvidia, " --nv"), (found.rocm, " --rocm")].into_iter();
        let gpus: String = gpus.filter(|(kind, _)| !kind.devices.is_empty()).map(|(_, flag)| flag).collect();
        // Without `--no-eval`, it would run what stands in `$(…)` in a variable's value.
        let enter = format!(
            "{program} exec --no-eval{gpus} --bind {} --pwd {} {file}",
            quote(mounts),
            quote(&folders.workdir.to_string_lossy())
        );
        Ok(Self {
            fetch: format!("{pull}{enter} sh -c true"),
            once: enter.clone(),
            for_srun: enter,
            variable_prefix: Some(prefix),
        })
    }

    /// Returns the further variables that carry `variables` into the container, over the image's own.
    pub fn passing(&self, variables: &Variables) -> Variables {
        match self.variable_prefix {
            Some(prefix) => variables.iter().map(|(name, value)| (format!("{prefix}{name}"), value.clone())).collect(),
            None => {
                let names: Vec<_> = variables.iter().map(|(name, _)| name.as_str()).collect();
                vec![("BENCH_VARIABLES".to_owned(), names.join(","))]
            }
        }
    }
}

/// Returns `SOURCE:TARGET,…`, as both runtimes take it. Our own folders keep their paths.
fn mounts(allocation: &Allocation, container: &Container, folders: &Folders) -> Result<String> {
    let (job, program) = (&allocation.folder, std::env::current_exe()?);
    let outside = [&folders.root, &program].into_iter().filter(|path| !path.starts_with(job));
    let own = [job].into_iter().chain(outside).map(|path| (path.clone(), path.as_path(), ""));
    let for_git = checkout::outside_folders(&folders.root);
    let own = own.chain(for_git.iter().map(|folder| (folder.clone(), folder.as_path(), ":ro")));
    let asked = container.mounts.iter().map(|mount| {
        let source =
            if mount.source.starts_with('/') { (&mount.source).into() } else { folders.mount_source(&mount.source)? };
        Ok((source, Path::new(&mount.target), if mount.read_only { ":ro" } else { "" }))
    });
    let asked = asked.collect::<Result<Vec<_>>>()?;
    let spell = |(source, target, mode): (PathBuf, &Path, &str)| {
        let (source, target) = (source.display().to_string(), target.display().to_string());
        ensure!(
            !source.contains([',', ':']) && !target.contains([',', ':']),
            "{source} cannot be mounted, as a path has `,` or `:` in it; rename it"
        );
        Ok(format!("{source}:{target}{mode}"))
    };
    Ok(own.chain(asked).map(spell).collect::<Result<Vec<_>>>()?.join(","))
}

/// Returns the image's file or folder, if it is not in a registry.
fn file_of(image: &str, folders: &Folders) -> Option<PathBuf> {
    let is_path = image.starts_with(['/', '.']) || [".sif", ".sqsh"].iter().any(|suffix| image.ends_with(suffix));
    (is_path && !image.contains("://")).then(|| folders.root.join(image))
}

/// Spells an image as Enroot does, with `#` between the registry and the rest.
fn enroot_name(image: &str) -> String {
    match image.split_once('/') {
        Some((registry, rest)) if !image.contains('#') && !image.contains("://") => match registry {
            "docker.io" => rest.to_owned(),
            _ if registry.contains(['.', ':']) || registry == "localhost" => format!("{registry}#{rest}"),
            _ => image.to_owned(),
        },
        _ => image.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_named_as_enroot_names_it() {
        for (image, name) in [
            ("nvcr.io/nvidia/hpc-benchmarks:24.09", "nvcr.io#nvidia/hpc-benchmarks:24.09"),
            ("nvcr.io#nvidia/pytorch", "nvcr.io#nvidia/pytorch"),
            ("localhost:5000/tool", "localhost:5000#tool"),
            ("docker.io/library/debian:12", "library/debian:12"),
            ("vllm/vllm-openai:v0.11.0", "vllm/vllm-openai:v0.11.0"),
        ] {
            assert_eq!(enroot_name(image), name);
        }
    }
}
