//! A long run, interval by interval.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_probe::cpuset::CpuId;
use truehz_probe::measurement::{History, Run};
use truehz_probe::stats;
use truehz_probe::units::{Mhz, Share, tidy};

use crate::series::{Row, Series};

/// Each list has one entry for each interval; null where nothing was seen. All but `cpus` are means over the CPUs.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    pub interval_seconds: f64,
    pub mean_mhz: Vec<Option<Mhz>>,
    /// In reference MHz, while the CPUs ran.
    #[serde(default)]
    pub work_mhz: Vec<Option<Mhz>>,
    /// The part of the interval in which they ran the load, and the part that the hypervisor took.
    #[serde(default)]
    pub cpu_time_share: Vec<Option<Share>>,
    #[serde(default)]
    pub steal_share: Vec<Option<Share>>,
    pub cpus: Vec<CpuTimeline>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CpuTimeline {
    pub id: CpuId,
    pub mhz: Vec<Option<Mhz>>,
}

/// The mean, to 0.1 MHz.
pub fn mean(clocks: impl Iterator<Item = Mhz>) -> Option<Mhz> {
    Mhz::new(stats::mean(clocks.map(Mhz::get))?)?.rounded_to(0.1)
}

fn at<T: Copy>(series: &[Option<T>], index: usize) -> Option<T> {
    series.get(index).copied().flatten()
}

/// A CPU that missed an interval keeps its last value, or the mean of a hybrid would jump.
fn mean_over_cpus(all: &[&[Option<Mhz>]], intervals: usize) -> Vec<Option<Mhz>> {
    let mut latest: Vec<Option<Mhz>> = all.iter().map(|series| series.iter().find_map(|mhz| *mhz)).collect();
    let mut means = Vec::new();
    for index in 0..intervals {
        for (latest, series) in latest.iter_mut().zip(all) {
            *latest = at(series, index).or(*latest);
        }
        let is_seen = all.iter().any(|series| at(series, index).is_some());
        means.push(if is_seen { mean(latest.iter().flatten().copied()) } else { None });
    }
    means
}

/// How many intervals to show. The run can end early in its last one or two, before a clock is known there.
fn whole_intervals(run: &Run) -> usize {
    let all = run.histories.first().map_or(0, |history| history.clocks.len());
    let is_whole = |index: &usize| run.histories.iter().all(|history| at(&history.clocks, *index).is_some());
    (all.saturating_sub(3)..all).rfind(is_whole).map_or(all, |last| last + 1)
}

impl Timeline {
    /// A row for each interval, from its start.
    pub fn series(&self) -> Series {
        let mut names = vec!["mean_mhz".to_owned()];
        names.extend(self.cpus.iter().map(|cpu| format!("cpu{}_mhz", cpu.id)));
        names.extend(["work_mhz", "cpu_time_share", "steal_share"].map(String::from));
        let row = |index: usize| {
            let clock = |clocks: &[Option<Mhz>]| Some(at(clocks, index)?.rounded_to(0.1)?.get());
            let share = |shares: &[Option<Share>]| at(shares, index).map(Share::get);
            let mut values = vec![clock(&self.mean_mhz)];
            values.extend(self.cpus.iter().map(|cpu| clock(&cpu.mhz)));
            values.extend([clock(&self.work_mhz), share(&self.cpu_time_share), share(&self.steal_share)]);
            Row { seconds: tidy(index as f64 * self.interval_seconds), cpu: None, values }
        };
        Series { names, rows: (0..self.mean_mhz.len()).map(row).collect(), began: None }
    }

    pub(super) fn of(run: &Run) -> Self {
        let intervals = whole_intervals(run);
        let clocks: Vec<&[Option<Mhz>]> = run.histories.iter().map(|history| &history.clocks[..]).collect();
        let work: Vec<&[Option<Mhz>]> = run.histories.iter().map(|history| &history.work[..]).collect();
        let share = |series: fn(&History) -> &[Option<Share>], index| {
            Share::mean(run.histories.iter().filter_map(|history| at(series(history), index)))
        };
        let steal = |index| match (share(|history| &history.hidden_steal, index), at(&run.steal, index)) {
            (Some(hidden), Some(counted)) => Some(hidden.get().max(counted.get()).into()),
            (hidden, counted) => hidden.or(counted),
        };
        let cpus = run.measurement.cpus.iter().zip(&run.histories);
        Self {
            interval_seconds: run.interval.as_secs_f64(),
            mean_mhz: mean_over_cpus(&clocks, intervals),
            work_mhz: mean_over_cpus(&work, intervals),
            cpu_time_share: (0..intervals).map(|index| share(|history| &history.delivered, index)).collect(),
            steal_share: (0..intervals).map(steal).collect(),
            cpus: cpus
                .map(|(cpu, history)| CpuTimeline { id: cpu.id, mhz: history.clocks[..intervals].to_vec() })
                .collect(),
        }
    }
}
