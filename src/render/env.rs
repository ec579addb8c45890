//! The main figures as lines of `name=value`. No value needs quoting, in a shell, a CI job's output or a label.

use truehz_core::assessment::Assessment;
use truehz_core::rating::Confidence;
use truehz_core::rating::is_key;
use truehz_core::text::label;
use truehz_nomad::stored::record::Record;
use truehz_probe::units::Mhz;

/// A CPU total, and what it is for.
struct Figures<'a> {
    total: Option<Mhz>,
    per_cpu: Option<Mhz>,
    cpus: usize,
    kind: Option<&'a str>,
    confidence: Confidence,
    work: Option<Mhz>,
}

impl<'a> Figures<'a> {
    fn of(assessment: &'a Assessment) -> Self {
        Self {
            total: assessment.total_compute_mhz,
            per_cpu: assessment.mhz_per_cpu(),
            cpus: assessment.cpus.len(),
            kind: assessment.machine.kind.as_deref(),
            confidence: assessment.confidence,
            work: assessment.totals.work_mhz,
        }
    }

    /// An unknown value has no line.
    fn lines(&self) -> String {
        let whole = |mhz: Option<Mhz>| mhz.map(|mhz| mhz.to_string());
        let values = [
            ("total_mhz", whole(self.total)),
            ("mhz_per_cpu", whole(self.per_cpu)),
            ("cpus", Some(self.cpus.to_string())),
            // A saved report can hold any text here.
            ("kind", self.kind.filter(|kind| is_key(kind)).map(str::to_owned)),
            ("confidence", Some(label(&self.confidence))),
            ("work_mhz", whole(self.work)),
        ];
        values.into_iter().filter_map(|(name, value)| Some(format!("truehz_{name}={}\n", value?))).collect()
    }
}

pub fn render(assessment: &Assessment) -> String {
    Figures::of(assessment).lines()
}

/// For `apply`, whose stored total may be from an earlier reading than this run's.
pub(crate) fn render_stored(assessment: &Assessment, record: &Record) -> String {
    let run = Figures::of(assessment);
    let stored = Figures {
        total: Some(record.stored.total),
        per_cpu: record.stored.per_cpu,
        cpus: record.cpu_count().unwrap_or(run.cpus),
        confidence: record.stored.confidence,
        ..run
    };
    stored.lines()
}
