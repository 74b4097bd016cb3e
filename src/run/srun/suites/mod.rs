//! The suites: each fills in a benchmark's `run`, `results` and `env` for a cluster's shape. No I/O.

mod shape;

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context, syntax::SyntaxConfig};

pub use self::shape::Shape;
use crate::{
    config::{
        benchmark::Benchmark,
        container::{Container, Mount},
        suite::{Launcher, Name, Storage, Suite},
        values::{EnvName, Text},
    },
    formats::Reading,
    model::shorthand::{List, Short},
    run::executor::quote,
};

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!($name, ".sh.jinja")))),*] };
}

const TEMPLATES: [(&str, &str); 7] = templates!["mpi", "hpl", "osu", "ior", "nccl", "speedtest", "network"];

/// Makes `benchmark` an ordinary one, if it has a suite.
pub fn expand(mut benchmark: Benchmark, shape: &Shape) -> Result<Benchmark> {
    let definition = &mut benchmark.definition;
    let Some(Short(suite)) = &definition.suite else { return Ok(benchmark) };
    let (run, results) = (script(suite, shape, definition.container.is_some())?, readings(suite)?);
    for (name, value) in variables(suite, shape) {
        let name = EnvName::try_from(name.to_owned()).map_err(|mistake| anyhow!(mistake))?;
        definition.env.entry(name).or_insert(Text(value));
    }
    if let Some(Short(container)) = &mut definition.container {
        mount_storage(suite, container);
    }
    for case in &mut benchmark.cases {
        (case.run, case.results) = (Text(run.clone()), results.clone());
    }
    Ok(benchmark)
}

fn variables(suite: &Suite, shape: &Shape) -> Vec<(&'static str, String)> {
    let network: &[_] = match (suite.name.uses_mpi(), suite.uses_ucx()) {
        (false, _) => &[],
        (true, true) => &[("OMPI_MCA_pml", "ucx"), ("OMPI_MCA_btl", "^vader,openib,tcp")],
        (true, false) => &[("OMPI_MCA_pml", "ob1"), ("OMPI_MCA_btl", "vader,self,tcp"), ("NCCL_IB_DISABLE", "1")],
    };
    let mut variables: Vec<_> = network.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
    variables.extend(suite.ucx_transport.as_ref().map(|transport| ("UCX_TLS", transport.to_string())));
    variables.extend(suite.trace.then(|| ("NCCL_DEBUG", "TRACE".to_owned())));
    if suite.name == Name::Hpl {
        // Without GPUs there is a task for each core, and a threaded BLAS in each would fight the others.
        let threads = shape.cpus_per_task.filter(|_| shape.gpus_per_node > 0).unwrap_or(1);
        variables.push(("OMP_NUM_THREADS", threads.to_string()));
    }
    variables
}

/// Returns the folders that IOR writes to.
pub fn storage(suite: &Suite) -> Vec<Storage> {
    if suite.storage.is_empty() {
        return vec![Storage { path: Text(".".to_owned()), local: false }];
    }
    suite.storage.iter().map(|storage| storage.0.clone()).collect()
}

/// Mounts the storage under test. Otherwise a folder that the image has too, such as `/tmp`, would be measured in place of the node's.
fn mount_storage(suite: &Suite, container: &mut Container) {
    for path in suite.storage.iter().map(|storage| &*storage.path).filter(|path| path.starts_with('/')) {
        if !container.mounts.iter().any(|mount| Path::new(path).starts_with(&mount.target)) {
            container.mounts.0.push(Mount { source: path.to_owned(), target: path.to_owned(), read_only: false });
        }
    }
}

fn readings(suite: &Suite) -> Result<List<Short<Reading>>> {
    let format = if suite.name == Name::Network { "iperf3" } else { suite.name.as_str() };
    let reading = Reading::named(format).map_err(|mistake| anyhow!(mistake))?;
    if suite.name != Name::Ior {
        return Ok(List(vec![Short(reading)]));
    }
    let of_folder = |(index, storage): (usize, &Storage)| {
        let prefix = (!suite.storage.is_empty()).then(|| format!("{}/", storage.path.trim_matches('/')));
        Short(Reading { file: Some(format!("$BENCH_OUTPUT/ior-{index}.csv")), prefix, ..reading.clone() })
    };
    Ok(List(storage(suite).iter().enumerate().map(of_folder).collect()))
}

fn script(suite: &Suite, shape: &Shape, has_container: bool) -> Result<String> {
    let devices = suite.ucx_devices();
    ensure!(
        devices.is_empty() || devices.len() >= shape.nodes as usize,
        "`ucx-affinity` names devices for {} of the {} nodes; give one item for each",
        devices.len(),
        shape.nodes
    );
    let launcher = match suite.launcher.or(suite.needs_srun(has_container).then_some(Launcher::Srun)) {
        Some(Launcher::Srun) => "srun",
        Some(Launcher::Mpirun) => "mpirun",
        None => "either",
    };
    // Every text is quoted here, so that no template can forget to.
    let words = |words: &[&str]| words.iter().map(|word| format!(" {}", quote(word))).collect::<String>();
    let values = context! {
        launcher,
        nodes => shape.nodes,
        tasks => shape.tasks(),
        tasks_per_node => shape.tasks_per_node,
        gpus => shape.gpus_per_node,
        program => suite.program.as_deref().map(quote),
        arguments => words(&suite.arguments.iter().map(|word| &**word).collect::<Vec<_>>()),
        mpi => suite.mpi.as_ref().map(|mpi| quote(&mpi.0)),
        devices => words(&devices),
        own => own_values(suite, shape)?,
    };
    Ok(environment()?.get_template(suite.name.as_str())?.render(values)?)
}

/// Returns what only this suite's template needs.
fn own_values(suite: &Suite, shape: &Shape) -> Result<Value> {
    Ok(match suite.name {
        Name::Hpl => {
            let block = suite.block_size.map_or(512, u32::from);
            let size = shape.problem_size(suite.memory.map_or(0.25, |share| share.0), block);
            ensure!(size > 0, "not one block of {block} fits that memory; raise `memory`, or lower `block-size`");
            let (rows, columns) = shape.grid();
            context! { size, block, rows, columns }
        }
        Name::Ior => {
            let transfer = suite.transfer_size.map_or(2 << 20, |size| size.0);
            let block =
                suite.size.map_or(10 << 30, |size| size.0) / u64::from(shape.tasks_per_node) / transfer * transfer;
            ensure!(block > 0, "`size` is less than one transfer for each task; raise it, or lower `transfer-size`");
            let folder = |storage: &Storage| context! { path => quote(&storage.path), local => storage.local };
            let storage: Value = storage(suite).iter().map(folder).collect();
            context! { transfer, block, storage, iterations => suite.iterations.map_or(5, u32::from) }
        }
        Name::Nccl => context! { largest => suite.size.map_or(1 << 30, |size| size.0) },
        Name::Network => context! {
            seconds => suite.duration.map_or(10, |duration| duration.0.as_secs().max(1)),
            port => suite.port.map(u16::from),
        },
        Name::Osu | Name::Speedtest => context! {},
    })
}

fn environment() -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    TEMPLATES.into_iter().try_for_each(|(name, source)| environment.add_template(name, source))?;
    Ok(environment)
}
