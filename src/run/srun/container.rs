//! The ways into a container on a cluster: Pyxis and Apptainer.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::{
    Allocation,
    cleanup::{Cleanup, Nodes},
};
use crate::{
    clients::git::checkout,
    config::{
        container::{Container, Mount},
        slurm::Runtime,
    },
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
    _cleanup: Option<Cleanup>,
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
            Some(Runtime::Pyxis) => Ok(Self::pyxis(allocation, &container.image, &mounts, folders)),
            None if has_pyxis() => Ok(Self::pyxis(allocation, &container.image, &mounts, folders)),
            _ => Self::apptainer(&container.image, &mounts, folders),
        }
    }

    fn pyxis(allocation: &Allocation, image: &str, mounts: &str, folders: &Folders) -> Self {
        let image = file_of(image, folders).map_or_else(|| enroot_name(image), |file| file.display().to_string());
        let name = format!("bench-{}", text::short_hash(folders.scratch.as_os_str().as_encoded_bytes(), 12));
        // Pyxis keeps these variables from Enroot. It removes a container itself only where a site sets
        // `container_scope=job`, and the name then has the job's id in it.
        let removal = format!(
            "unset ENROOT_{{LIBRARY,SYSCONF,RUNTIME,CACHE,DATA,TEMP}}_PATH\n\
             enroot remove --force pyxis_{name} 2>/dev/null\n\
             left=$(enroot list) && ! grep -qx pyxis_{name} <<<\"$left\""
        );
        let what = format!("Enroot's container pyxis_{name}");
        let flags = [
            format!("--container-image={image}"),
            // A container with a name outlasts its step, with what `setup` wrote to it.
            format!("--container-name={name}"),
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
            _cleanup: Some(Cleanup::new(what, &removal, Nodes::All, &allocation.settings)),
        }
    }

    fn apptainer(image: &str, mounts: &str, folders: &Folders) -> Result<Self> {
        let (program, prefix) = [("apptainer", "APPTAINERENV_"), ("singularity", "SINGULARITYENV_")]
            .into_iter()
            .find_map(|(name, prefix)| Some((quote(&which::which(name).ok()?.to_string_lossy()), prefix)))
            .context("a `container` on Slurm needs Pyxis or Apptainer, and the node has neither; install one, or put it on the PATH")?;
        let local = file_of(image, folders);
        let file = quote(&local.clone().unwrap_or_else(|| folders.scratch.join("image.sif")).to_string_lossy());
        let source = pinned_with('@', image);
        let source = if image.contains("://") { source } else { format!("docker://{source}") };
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
            _cleanup: None,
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
        Ok((source_of(mount, folders)?, Path::new(&mount.target), if mount.read_only { ":ro" } else { "" }))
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

/// Returns where the node has what the container sees at `path`.
pub fn node_path(container: &Container, folders: &Folders, path: &Path) -> Result<PathBuf> {
    let holders = container.mounts.iter().filter_map(|mount| Some((mount, path.strip_prefix(&mount.target).ok()?)));
    match holders.max_by_key(|(mount, _)| mount.target.len()) {
        Some((mount, rest)) => Ok(source_of(mount, folders)?.join(rest)),
        None => Ok(path.to_owned()),
    }
}

fn source_of(mount: &Mount, folders: &Folders) -> Result<PathBuf> {
    if mount.source.starts_with('/') { Ok((&mount.source).into()) } else { folders.mount_source(&mount.source) }
}

/// Returns the image's file or folder, if it is not in a registry.
fn file_of(image: &str, folders: &Folders) -> Option<PathBuf> {
    let is_path = image.starts_with(['/', '.']) || [".sif", ".sqsh"].iter().any(|suffix| image.ends_with(suffix));
    (is_path && !image.contains("://")).then(|| folders.root.join(image))
}

/// Joins an image's digest, if it has one, to its name with `separator`. The tag goes, as neither runtime takes both.
fn pinned_with(separator: char, image: &str) -> String {
    let Some((name, digest)) = image.rsplit_once("@sha256:") else { return image.to_owned() };
    let name = name.rsplit_once(':').filter(|(_, tag)| !tag.contains(['/', '#'])).map_or(name, |(name, _)| name);
    format!("{name}{separator}sha256:{digest}")
}

/// Spells an image as every release of Enroot takes it: with `#` after the registry, and a digest in the tag's place.
fn enroot_name(image: &str) -> String {
    let image = &pinned_with(':', image);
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
            ("debian@sha256:0a", "debian:sha256:0a"),
            ("localhost:5000/tool@sha256:0a", "localhost:5000#tool:sha256:0a"),
            ("me@localhost:5000#tool@sha256:0a", "me@localhost:5000#tool:sha256:0a"),
            ("nvcr.io/nvidia/pytorch:24.09@sha256:0a", "nvcr.io#nvidia/pytorch:sha256:0a"),
        ] {
            assert_eq!(enroot_name(image), name);
        }
    }
}
