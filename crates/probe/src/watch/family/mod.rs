//! This process and its descendants, on Linux.

mod account;
mod read;

use account::{Account, Look};
use read::Reader;

use super::FamilyUsage;

pub(super) struct Family {
    reader: Reader,
    account: Account,
}

impl Family {
    /// `None` on a system that does not tell.
    pub(super) fn new() -> Option<Self> {
        let mut family = Self { reader: Reader::new(), account: Account::default() };
        family.look(0.0, false);
        Some(family)
    }

    fn read(&mut self, has_ended: bool) -> Look {
        let look = self.reader.look();
        if !has_ended && self.account.doubts(&look) { self.reader.look() } else { look }
    }

    /// What the family did in the `seconds` since the last look.
    pub(super) fn look(&mut self, seconds: f64, has_ended: bool) -> FamilyUsage {
        let look = self.read(has_ended);
        self.account.add(look, seconds, has_ended)
    }

    /// How many threads of the descendants are runnable now. `None` if there are no descendants.
    pub(super) fn runnable_descendants(&mut self) -> Option<usize> {
        let look = self.read(false);
        let runnable = self.account.runnable_beside(std::process::id().cast_signed(), &look);
        self.account.add(look, 0.0, false);
        runnable
    }

    /// Whether something could not be read, so that the times are too low.
    pub(super) fn has_failed(&self) -> bool {
        self.reader.has_failed
    }

    /// As of the last look.
    pub(super) fn descendants(&self) -> Vec<i32> {
        self.reader.descendants().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_is_of_the_family_and_the_parent_is_not() {
        let mut family = Family::new().unwrap();
        let mut child = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
        family.look(0.1, false);
        child.wait().unwrap();
        assert!(family.descendants().contains(&child.id().cast_signed()) && !family.has_failed());
        assert!(!family.descendants().contains(&std::os::unix::process::parent_id().cast_signed()));
    }
}
