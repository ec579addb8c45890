//! How jobs and quotas name devices.

use std::fmt;

/// A device name in Nomad's form: `type`, `vendor/type` or `vendor/type/model`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeviceLabel(String);

impl DeviceLabel {
    /// Vendor, type and model. A model may hold slashes.
    pub fn parts(&self) -> [Option<&str>; 3] {
        match self.0.splitn(3, '/').collect::<Vec<_>>()[..] {
            [vendor, kind, model] => [Some(vendor), Some(kind), Some(model)],
            [vendor, kind] => [Some(vendor), Some(kind), None],
            _ => [None, Some(&self.0), None],
        }
    }

    /// Whether one device could match both labels.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.parts()
            .into_iter()
            .zip(other.parts())
            .all(|(own, other)| own.zip(other).is_none_or(|(own, other)| own == other))
    }

    pub(crate) fn is_gpu(&self) -> bool {
        self.parts()[1] == Some("gpu")
    }

    /// Wraps a name without validating it, for names that came from Nomad.
    pub fn of(name: String) -> Self {
        Self(name)
    }
}

impl fmt::Display for DeviceLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
