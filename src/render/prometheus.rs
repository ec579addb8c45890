//! Gauges for node_exporter's textfile collector: base units, and no timestamps. An unknown value has no sample.

use std::collections::BTreeSet;
use std::time::SystemTime;

use strum::VariantArray;
use truehz_core::assessment::CpuRow;
use truehz_core::causes::Cause;
use truehz_core::text::{label, printable};
use truehz_core::warning::{Code, Severity, Warning};
use truehz_nomad::Report;
use truehz_probe::units::Mhz;

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub(super) struct Metrics {
    text: String,
    /// Added to every series from now on, where another command writes the same ones.
    pub shared_labels: Labels,
}

impl Metrics {
    pub(super) fn gauge(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, Option<f64>)>) {
        let line = |(mut labels, value): (Labels, Option<f64>)| {
            labels.extend(self.shared_labels.clone());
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
            self.text += &format!("# HELP truehz_{name} {help}\n# TYPE truehz_{name} gauge\n{lines}");
        }
    }

    pub(super) fn single(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.gauge(name, help, [(Vec::new(), value)]);
    }

    pub(super) fn timestamp(&mut self, name: &str, now: SystemTime) {
        let seconds = now.duration_since(SystemTime::UNIX_EPOCH).ok().map(|since| since.as_secs() as f64);
        self.single(name, "When this was written.", seconds);
    }

    pub(super) fn of_run(&mut self, report: Option<&Report>, applied: Option<Mhz>) {
        self.single(
            "applied_compute_hertz",
            "The CPU total in Nomad's drop-in, unless it is known not to be in force.",
            applied.map(Mhz::hz),
        );
        if let Some(report) = report {
            of_report(self, report);
        }
    }

    /// With `lists_all`, the codes that were not given are there too, as 0.
    pub(super) fn warnings(&mut self, warnings: &[Warning], lists_all: bool) {
        let is_given = |code: Code| warnings.iter().any(|warning| warning.code == code);
        let needs_action =
            |code: Code| warnings.iter().any(|warning| warning.code == code && warning.severity == Severity::Warning);
        let sample =
            |code: Code, value: bool| (vec![("code", label(&code))], (value || lists_all).then_some(flag(value)));
        self.gauge(
            "warning",
            "1 for each warning or note given.",
            Code::VARIANTS.iter().map(|&code| sample(code, is_given(code))),
        );
        self.gauge(
            "action_needed",
            "1 for each warning that is more than a note.",
            Code::VARIANTS.iter().map(|&code| sample(code, needs_action(code))),
        );
    }

    pub(super) fn finish(self) -> String {
        self.text
    }
}

pub(super) fn flag(is_so: bool) -> f64 {
    u8::from(is_so).into()
}

pub fn render(report: &Report) -> String {
    let assessment = &report.assessment;
    let mut metrics = Metrics::default();
    of_report(&mut metrics, report);
    metrics.warnings(&assessment.warnings, false);
    metrics.finish()
}

fn of_report(metrics: &mut Metrics, report: &Report) {
    let assessment = &report.assessment;

    let about = vec![
        ("basis", label(&assessment.basis)),
        ("model", assessment.groups.first().map(|kind| kind.name.clone()).unwrap_or_default()),
        ("kind", assessment.machine.kind.clone().unwrap_or_default()),
        ("hypervisor", assessment.machine.hypervisor.clone().unwrap_or_default()),
    ];
    metrics.gauge("info", "What was rated, and on which basis.", [(about, Some(1.0))]);
    metrics.single("compute_hertz", "The CPU total of this run.", assessment.total_compute_mhz.map(Mhz::hz));
    metrics.single("confident", "1 if the confidence is high, else 0.", Some(flag(assessment.is_confident())));
    let totals = [
        ("measured", assessment.totals.measured_mhz),
        ("nominal", assessment.totals.nominal_mhz),
        ("delivered", assessment.totals.delivered_mhz),
        ("work", assessment.totals.work_mhz),
    ];
    metrics.gauge(
        "basis_compute_hertz",
        "The total on each basis.",
        totals.map(|(basis, mhz)| (vec![("basis", basis.into())], mhz.map(Mhz::hz))),
    );
    metrics.single(
        "nomad_detected_hertz",
        "What Nomad would detect by itself.",
        report.nomad.detected_mhz.map(|mhz| mhz as f64 * 1e6),
    );

    metrics.single(
        "sheet_deviation_ratio",
        "This machine's reading above or below its entry in the sheet.",
        assessment.sheet.as_ref().and_then(|sheet| sheet.deviation),
    );

    let mut per_cpu = |name, help, value: fn(&CpuRow) -> Option<f64>| {
        metrics.gauge(name, help, assessment.cpus.iter().map(|cpu| (vec![("cpu", cpu.id.to_string())], value(cpu))));
    };
    per_cpu("cpu_rated_hertz", "Each CPU's rating.", |cpu| cpu.rated_mhz.map(Mhz::hz));
    per_cpu("cpu_measured_hertz", "Each CPU's sustained clock.", |cpu| cpu.measured_mhz.map(Mhz::hz));
    per_cpu("cpu_work_hertz", "What each CPU got done, in reference hertz.", |cpu| cpu.work_mhz.map(Mhz::hz));
    per_cpu("cpu_delivered_ratio", "The part of the time that the probe ran.", |cpu| Some(cpu.delivered_share?.get()));
    per_cpu("cpu_steal_ratio", "The part of the time that the hypervisor took.", |cpu| Some(cpu.steal_share?.get()));

    let confirmed: BTreeSet<Cause> =
        assessment.limits.iter().filter(|limit| limit.is_confirmed).map(|limit| limit.cause).collect();
    metrics.gauge(
        "limit",
        "1 for each cause that is confirmed to hold CPUs down.",
        confirmed.iter().map(|cause| (vec![("cause", label(cause))], Some(1.0))),
    );

    let claims = assessment.claims.iter().map(|claim| {
        (
            vec![
                ("source", claim.source.to_string()),
                ("kind", claim.kind.to_string()),
                ("verdict", label(&claim.verdict)),
            ],
            claim.mhz.map(Mhz::hz),
        )
    });
    metrics.gauge("claim_hertz", "What each source claims for each group of cores.", claims);
}
