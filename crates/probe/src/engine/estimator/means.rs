//! The mean over time. Each window weighs the same however many of its slices counted, since fewer do when the host is
//! busy, which is also when its clock is low.

/// The most windows that are kept of the warm-up: 10 s of them.
const MOST_EARLY: usize = 1024;

#[derive(Clone, Copy, Default)]
pub(super) struct RunningMean {
    sum: f64,
    count: f64,
}

impl RunningMean {
    pub(super) fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1.0;
    }

    pub(super) fn get(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

/// Two rates for one stretch of time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rates {
    /// Of every slice that was not held up. It has the clock's brief dips, and what a sibling thread takes.
    pub all: f64,
    /// Of the samples whose slices agreed. It has neither.
    pub agreed: f64,
}

pub(super) struct Means {
    /// The windows up to the end of the warm-up. Only then is it known which of them were a ramp.
    early: Vec<Rates>,
    later: MeanRates,
}

impl Means {
    pub(super) fn new() -> Self {
        Self { early: Vec::with_capacity(MOST_EARLY), later: MeanRates::default() }
    }

    pub(super) fn note(&mut self, window: Rates, is_warm: bool) {
        if is_warm {
            self.later.add(window);
            return;
        }
        if self.early.len() == MOST_EARLY {
            self.early.drain(..MOST_EARLY / 2);
        }
        self.early.push(window);
    }

    /// From the first window that reached `floor`.
    pub(super) fn from(&self, floor: f64) -> Option<Rates> {
        let mut mean = self.later;
        for window in self.early.iter().skip_while(|window| window.agreed < floor) {
            mean.add(*window);
        }
        mean.get()
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct MeanRates {
    all: RunningMean,
    agreed: RunningMean,
}

impl MeanRates {
    pub(super) fn add(&mut self, window: Rates) {
        self.all.add(window.all);
        self.agreed.add(window.agreed);
    }

    pub(super) fn get(self) -> Option<Rates> {
        Some(Rates { all: self.all.get()?, agreed: self.agreed.get()? })
    }
}
