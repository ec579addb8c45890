//! The core's advice in words, with the command's flags.

use truehz_core::advice::{Advice, Problem};
use truehz_core::warning::Warning;

pub(crate) fn in_words(advice: &Advice) -> String {
    let words = match advice {
        Advice::GiveTotal => "Give --mhz-per-cpu or --total-mhz",
        Advice::RateByHand => "For a total that you choose, set --mhz-per-cpu",
        Advice::RateByHandAndReport => "Set --mhz-per-cpu, and report it with `truehz capture`",
        Advice::RateByClaim => "With --basis nominal the total does not move",
        Advice::RateByBaseline => "For steady load on credits, set --total-mhz to its baseline share",
        Advice::SubtractSteal => "--basis delivered lowers the CPU total by that much",
        Advice::MeasureLonger => "Give a longer --duration",
        Advice::MeasurePastDroop => "Give `truehz apply` the same --load, and a --duration of three times that",
        Advice::CountAllCpus => "--cpus all counts every CPU of the cpuset",
        Advice::CountOnly(cpus) => return format!("--cpus {cpus} leaves them out"),
        Advice::Expect => "Give --expect",
        Advice::Strict => "With --strict that is a failure",
        Advice::Force => "Give --force if you mean that",
        Advice::UseBasis(basis) => return format!("Give --basis {basis}"),
        Advice::AddEntry => "Add one with `truehz sheet build` or `truehz apply --publish`",
        Advice::CorrectEntry => "If the entry is wrong, correct it with `truehz sheet set`",
        Advice::RebuildEntry => {
            "If others of its kind say the same, rebuild the entry with `truehz sheet build --force`"
        }
        Advice::ReturnToEntry => "`truehz apply --force` puts it back now",
        Advice::LetGoOfEntry => "If the entry was removed on purpose, run `truehz apply --force` once",
        Advice::SaveSummary => "Save one with `truehz watch --format json --output FILE`",
        Advice::NameGpuLibrary => "If it is installed elsewhere, give --nvml-library",
        Advice::WaitLongerForGpu => "If it is only slow, raise --gpu-timeout",
    };
    words.into()
}

/// The cause, then the remedy.
pub(crate) fn explain(Problem { cause, advice }: &Problem) -> String {
    advice.as_ref().map_or(cause.clone(), |advice| format!("{cause}. {}", in_words(advice)))
}

/// Ends each message with its advice. Call it before a report is shown in any format.
pub(crate) fn spell_out<'a>(warnings: impl IntoIterator<Item = &'a mut Warning>) {
    for warning in warnings {
        if let Some(advice) = warning.advice.take() {
            warning.message += &format!(" {}.", in_words(&advice));
        }
    }
}

/// The same for a command's own warnings, and those of the report within its result.
pub(crate) fn spell_out_with(warnings: &mut [Warning], report: Option<&mut truehz_nomad::Report>) {
    spell_out(warnings.iter_mut().chain(report.into_iter().flat_map(|report| &mut report.assessment.warnings)));
}
