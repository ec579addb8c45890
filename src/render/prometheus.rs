//! Gauges for node_exporter's textfile collector: base units, and no timestamps. An unknown value has no sample.

use std::collections::BTreeSet;

use crate::model::text::{label, printable};
use crate::model::units::Mhz;
use crate::rating::Confidence;
use crate::report::{CpuRow, Report};

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
struct Metrics(String);

impl Metrics {
    fn gauge(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, Option<f64>)>) {
        let line = |(labels, value): (Labels, Option<f64>)| {
            let pair = |(key, value): &(&str, String)| {
                format!("{key}=\"{}\"", printable(value).replace('\\', "\\\\").replace('"', "\\\""))
            };
            let labels = if labels.is_empty() {
                String::new()
            } else {
                format!("{{{}}}", labels.iter().map(pair).collect::<Vec<_>>().join(","))
            };
            Some(format!("truehz_{name}{labels} {}\n", value?))
        };
        let lines: String = samples.into_iter().filter_map(line).collect();
        if !lines.is_empty() {
            self.0 += &format!("# HELP truehz_{name} {help}\n# TYPE truehz_{name} gauge\n{lines}");
        }
    }

    fn single(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.gauge(name, help, [(Vec::new(), value)]);
    }
}

/// `in_force` is the drop-in's figure, which `apply` may hold apart from this run's.
pub(crate) fn render(report: &Report, in_force: Option<Mhz>) -> String {
    let mut metrics = Metrics::default();
    let hertz = |mhz: Option<Mhz>| mhz.map(Mhz::hz);
    let about = vec![
        ("basis", label(&report.basis)),
        ("model", report.kinds.first().map(|kind| kind.name.clone()).unwrap_or_default()),
        ("hypervisor", report.machine.hypervisor.clone().unwrap_or_default()),
    ];
    metrics.gauge("info", "What was rated, and on which basis.", [(about, Some(1.0))]);
    metrics.single("compute_hertz", "The compute figure of this run.", hertz(report.total_compute_mhz));
    metrics.single("applied_compute_hertz", "The compute figure in Nomad's drop-in.", hertz(in_force));
    metrics.single(
        "confident",
        "1 if the confidence is high, else 0.",
        Some(u8::from(report.confidence == Confidence::High).into()),
    );
    let totals = [
        ("measured", report.totals.measured_mhz),
        ("nominal", report.totals.nominal_mhz),
        ("delivered", report.totals.delivered_mhz),
    ];
    metrics.gauge(
        "basis_compute_hertz",
        "The total on each basis.",
        totals.map(|(basis, mhz)| (vec![("basis", basis.into())], hertz(mhz))),
    );
    metrics.single(
        "nomad_detected_hertz",
        "What Nomad would detect by itself.",
        report.nomad.detected_mhz.map(|mhz| mhz as f64 * 1e6),
    );

    let mut per_cpu = |name, help, value: fn(&CpuRow) -> Option<f64>| {
        metrics.gauge(name, help, report.cpus.iter().map(|cpu| (vec![("cpu", cpu.id.to_string())], value(cpu))));
    };
    per_cpu("cpu_rated_hertz", "Each CPU's rating.", |cpu| cpu.rated_mhz.map(Mhz::hz));
    per_cpu("cpu_measured_hertz", "Each CPU's sustained clock.", |cpu| cpu.measured_mhz.map(Mhz::hz));
    per_cpu("cpu_delivered_ratio", "The part of the time that the probe ran.", |cpu| Some(cpu.delivered_share?.get()));
    per_cpu("cpu_steal_ratio", "The part of the time that the hypervisor took.", |cpu| Some(cpu.steal_share?.get()));

    let claims = report.claims.iter().map(|claim| {
        (
            vec![
                ("source", claim.source.to_string()),
                ("kind", claim.kind.to_string()),
                ("verdict", label(&claim.verdict)),
            ],
            hertz(claim.mhz),
        )
    });
    metrics.gauge("claim_hertz", "What each source claims for each kind of core.", claims);
    let codes: BTreeSet<String> = report.warnings.iter().map(|warning| label(&warning.code)).collect();
    metrics.gauge(
        "warning",
        "1 for each warning given.",
        codes.into_iter().map(|code| (vec![("code", code)], Some(1.0))),
    );
    metrics.0
}
