//! The sheet: one agreed figure for each CPU of each kind of machine, on one basis.

mod agree;
#[cfg(feature = "cli")]
pub(crate) mod file;
mod standing;
#[cfg(feature = "cli")]
mod store;
#[cfg(feature = "cli")]
pub(crate) mod variables;

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use agree::{Change, Reading, agreed};
pub(crate) use standing::{Lookup, Standing, stand};
#[cfg(feature = "cli")]
pub(crate) use store::{Place, SheetError, Store};

use crate::model::units::Mhz;
use crate::rating::{ALL_CORES, Basis};

pub(crate) const FORMAT: u32 = 1;

/// MHz per CPU, by the label of each group of cores. A machine that is no hybrid has the one label `all`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Figures(pub BTreeMap<String, Mhz>);

impl Figures {
    pub(crate) fn for_all(mhz: Mhz) -> Self {
        Self([(ALL_CORES.into(), mhz)].into())
    }

    pub(crate) fn of(&self, label: &str) -> Option<Mhz> {
        self.0.get(label).or(self.0.get(ALL_CORES)).copied()
    }

    /// The one figure of a kind that is no hybrid.
    pub(crate) fn single(&self) -> Option<Mhz> {
        self.0.get(ALL_CORES).copied().filter(|_| self.0.len() == 1)
    }
}

/// `2400`, or `efficiency=3000, performance=4000`. Drop-ins store this.
impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.single() {
            Some(mhz) => mhz.fmt(f),
            None => {
                f.write_str(&self.0.iter().map(|(label, mhz)| format!("{label}={mhz}")).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// One kind. Only `mhz_per_cpu` is acted on: the rest tells people what it rests on, as means over the CPUs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Entry {
    pub name: Option<String>,
    pub mhz_per_cpu: Figures,
    pub clock_mhz: Option<Mhz>,
    pub work_mhz: Option<Mhz>,
    pub lowest_mhz: Option<Mhz>,
    pub highest_mhz: Option<Mhz>,
    pub readings: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Sheet {
    /// `None` while it is empty.
    pub basis: Option<Basis>,
    /// By the key of each kind.
    pub entries: BTreeMap<String, Entry>,
}
