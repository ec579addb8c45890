//! Replaces `family` on a system that is not Linux, where nothing is known of a command's threads.

use super::FamilyUsage;

pub(super) struct Family;

impl Family {
    pub(super) fn new() -> Option<Self> {
        None
    }

    pub(super) fn look(&mut self, _seconds: f64, _has_ended: bool) -> FamilyUsage {
        FamilyUsage::default()
    }

    pub(super) fn runnable_descendants(&mut self) -> Option<usize> {
        None
    }

    pub(super) fn has_failed(&self) -> bool {
        false
    }

    pub(super) fn descendants(&self) -> Vec<i32> {
        Vec::new()
    }
}
