//! `truehz quota spec`.

use clap::{ArgGroup, Args, ValueEnum, value_parser};

use crate::cli::cluster::Cluster;
use crate::cli::output::{Destination, tell};
use crate::cli::{Outcome, Stop, values};
use crate::fleet::{self, Node};
use crate::quota::{self, Budget, DeviceLabel, Limit, Spec};
use crate::render;

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Hcl,
    /// For `nomad quota apply -json`
    Json,
}

#[derive(Args)]
#[group(skip)]
#[command(group(ArgGroup::new("any_limit").required(true).multiple(true).args(["cpu", "memory", "device", "share", "gpu_cores", "gpu_memory"])))]
#[command(group(ArgGroup::new("budget").multiple(true).args(["gpu_cores", "gpu_memory"]).requires("gpu_model")))]
pub(in crate::cli) struct Arguments {
    /// The quota's name: letters, digits and hyphens
    #[arg(value_parser = quota_name)]
    name: String,
    /// What the quota is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The limit on CPU. 0 is unlimited, and -1 forbids
    #[arg(long, value_name = "MHZ", allow_negative_numbers = true, value_parser = value_parser!(i64).range(-1..))]
    cpu: Option<i64>,
    /// The limit on memory. 0 is unlimited, and -1 forbids
    #[arg(long, value_name = "MB", allow_negative_numbers = true, value_parser = value_parser!(i64).range(-1..))]
    memory: Option<i64>,
    /// The limit on a device, such as 'nvidia/gpu/Tesla T4=2'. 0 forbids it. May be repeated
    #[arg(long, value_name = "DEVICE=COUNT", value_parser = values::device_count)]
    device: Vec<(DeviceLabel, u64)>,
    /// This part of the fleet's CPU, memory and GPUs, for each limit not given
    #[arg(long, value_name = "PERCENT", value_parser = values::percent)]
    share: Option<f64>,
    /// The model that --gpu-cores and --gpu-memory are spent on, such as 'Tesla T4'
    #[arg(long, value_name = "MODEL", requires = "budget", value_parser = gpu_model)]
    gpu_model: Option<DeviceLabel>,
    /// A budget of CUDA cores, turned into a count of that model
    #[arg(long, value_name = "CORES")]
    gpu_cores: Option<u64>,
    /// A budget of GPU memory, turned into a count of that model
    #[arg(long, value_name = "MIB")]
    gpu_memory: Option<u64>,
    /// The CUDA cores of one such GPU [default: from the nodes' meta]
    #[arg(long, value_name = "CORES", requires = "gpu_cores", value_parser = value_parser!(u64).range(1..))]
    cores_per_gpu: Option<u64>,
    /// The memory of one such GPU [default: from the nodes]
    #[arg(long, value_name = "MIB", requires = "gpu_memory", value_parser = value_parser!(u64).range(1..))]
    memory_per_gpu: Option<u64>,
    /// How to write it
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    cluster: Cluster,
}

fn quota_name(text: &str) -> Result<String, &'static str> {
    let is_valid =
        (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    is_valid.then(|| text.to_owned()).ok_or("give 1 to 128 letters, digits and hyphens")
}

fn gpu_model(text: &str) -> Result<DeviceLabel, String> {
    if text.contains("/gpu/") { text.parse() } else { format!("nvidia/gpu/{text}").parse() }
}

impl Arguments {
    fn budgets(&self) -> [Option<Budget>; 2] {
        [(self.gpu_cores, self.cores_per_gpu), (self.gpu_memory, self.memory_per_gpu)]
            .map(|(total, each)| Some(Budget { total: total?, each }))
    }

    /// The nodes and their region. Nomad is asked only if some number has to come from it.
    fn fleet(&self) -> Result<(Vec<Node>, Option<String>), Stop> {
        if self.share.is_none() && self.budgets().iter().flatten().all(|budget| budget.each.is_some()) {
            return Ok((Vec::new(), self.cluster.region()));
        }
        let client = self.cluster.client()?;
        let (with_gpus, others): (Vec<Node>, Vec<Node>) =
            fleet::list(&client)?.into_iter().partition(|node| !node.gpus.is_empty());
        let with_gpus = if self.gpu_cores.is_some() { fleet::detail(&client, with_gpus) } else { with_gpus };
        // With one region there is no doubt which these nodes are in.
        let only_region =
            || client.get::<Vec<String>>("/v1/regions", &[]).ok().filter(|regions| regions.len() == 1)?.pop();
        Ok(([with_gpus, others].concat(), self.cluster.region().or_else(only_region)))
    }

    fn limit(&self) -> Result<Limit, Stop> {
        let (nodes, region) = self.fleet()?;
        let mut devices = self.device.clone();
        if let Some(model) = &self.gpu_model {
            let [cores, memory] = self.budgets();
            devices.push((model.clone(), quota::devices_for(model, cores.as_ref(), memory.as_ref(), &nodes)?));
        }
        if let Some((_, (label, _))) = devices
            .iter()
            .enumerate()
            .find(|(index, (label, _))| devices[..*index].iter().any(|(earlier, _)| earlier == label))
        {
            return Err(Stop::Usage(format!("{label} is given two limits")));
        }

        let shared = self.share.map(|share| quota::share_of(&nodes, share)).unwrap_or_default();
        let amount = |given: Option<i64>, shared: Option<i64>, flag: &str| match given.or(shared) {
            Some(0) if given.is_none() => Err(format!(
                "that share of the open nodes comes to 0, which Nomad would read as unlimited. Give a larger share, or {flag}"
            )),
            Some(0) => {
                tell(&format!("{flag} 0 means unlimited to Nomad. To forbid it, give -1"));
                Ok(Some(0))
            }
            amount => Ok(amount),
        };
        let (cpu, memory) = (amount(self.cpu, shared.cpu, "--cpu")?, amount(self.memory, shared.memory, "--memory")?);
        let unlisted: Vec<_> = shared
            .devices
            .into_iter()
            .filter(|(label, _)| !devices.iter().any(|(given, _)| given.overlaps(label)))
            .collect();
        devices.extend(unlisted);
        for (label, _) in devices.iter().filter(|(_, count)| *count == 0) {
            tell(&format!("a count of 0 forbids {label}. For no limit, take its block out"));
        }
        Ok(Limit { region: region.unwrap_or_else(|| "global".into()), cpu, memory, devices, ..Limit::default() })
    }
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    let spec = Spec {
        name: arguments.name.clone(),
        description: arguments.description.clone(),
        limits: vec![arguments.limit()?],
    };
    arguments.destination.deliver(&match arguments.format {
        Format::Hcl => spec.to_hcl(),
        Format::Json => render::json(&spec.to_json()),
    })
}
