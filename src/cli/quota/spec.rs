//! `truehz quota spec`.

use clap::{ArgGroup, Args, ValueEnum, value_parser};
use truehz_nomad::quota::sizing::{Budget, LimitRequest, Unit};
use truehz_nomad::quota::{Limit, Spec};
use truehz_nomad::scheduler::DeviceLabel;

use crate::cli::cluster::Cluster;
use crate::cli::options::SettingsArgs;
use crate::cli::output::{Destination, tell};
use crate::cli::{Outcome, Settings, values};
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
    settings: SettingsArgs,
    #[command(flatten)]
    cluster: Cluster,
}

fn quota_name(text: &str) -> Result<String, &'static str> {
    let is_valid =
        (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    is_valid.then(|| text.to_owned()).ok_or("give 1 to 128 letters, digits and hyphens")
}

fn gpu_model(text: &str) -> Result<DeviceLabel, String> {
    let label = if text.contains("/gpu/") { text.to_owned() } else { format!("nvidia/gpu/{text}") };
    label.parse::<DeviceLabel>().map_err(|error| error.to_string())
}

impl Arguments {
    fn request(&self) -> LimitRequest {
        let cores = self.gpu_cores.map(|total| Budget { unit: Unit::CudaCores, total, each: self.cores_per_gpu });
        let memory = self.gpu_memory.map(|total| Budget { unit: Unit::Mib, total, each: self.memory_per_gpu });
        LimitRequest {
            cpu: self.cpu,
            memory: self.memory,
            devices: self.device.clone(),
            share: self.share,
            model: self.gpu_model.clone(),
            budgets: cores.into_iter().chain(memory).collect(),
        }
    }
}

fn explain_zeros(limit: &Limit) {
    for (flag, amount) in [("--cpu", limit.cpu), ("--memory", limit.memory)] {
        if amount == Some(0) {
            tell(&format!("{flag} 0 means unlimited to Nomad. To forbid it, give -1"));
        }
    }
    for (label, _) in limit.devices.iter().filter(|(_, count)| *count == 0) {
        tell(&format!("a count of 0 forbids {label}. For no limit, take its block out"));
    }
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    let limit = arguments.request().limit(&arguments.cluster.settings(settings))?;
    explain_zeros(&limit);
    let spec = Spec { name: arguments.name.clone(), description: arguments.description.clone(), limits: vec![limit] };
    arguments.destination.deliver(&match arguments.format {
        Format::Hcl => spec.to_hcl(),
        Format::Json => render::json(&spec.to_json()),
    })
}
