//! Everything that a run of `apply` will do, worked out before any of it is done. A pure function.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::sys::atomic::Access;

use super::dmidecode_shim::{Shim, ShimChange};
use super::folder::DropInFile;
use crate::decide::{Decision, Reason};
use crate::stored::drop_in;
use crate::stored::drop_in::Found;
use crate::stored::record::{Extras, Labels, Record};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Created,
    Replaced,
    /// The CPU total stayed, but GPU meta or the dmidecode shim changed.
    Updated,
    Removed,
    Unchanged,
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Write {
        path: PathBuf,
        content: Vec<u8>,
        access: Access,
    },
    /// With `tidies`, the file's folder goes too if that leaves it empty.
    Remove {
        path: PathBuf,
        tidies: bool,
    },
}

pub(super) struct Plan {
    /// What will be stored.
    pub drop_in: Option<Record>,
    pub reason: Reason,
    /// As far as Nomad is concerned. There may be steps even if it is `Unchanged`, and they can wait for its next start.
    pub action: Action,
    pub changes_unit: bool,
    pub steps: Vec<Step>,
}

impl Plan {
    /// For a run that was refused.
    pub(super) fn nothing(found: &Found, reason: Reason) -> Self {
        Self {
            drop_in: found.whole().cloned(),
            reason,
            action: Action::Unchanged,
            changes_unit: false,
            steps: Vec::new(),
        }
    }
}

/// Whether Nomad would schedule differently, or its meta would name other options.
fn moves_total(old: &Record, new: &Record, reason: Reason) -> bool {
    old.stored.total != new.stored.total
        || old.stored.policy != new.stored.policy
        || (new.extras.per_core && old.stored.per_cpu != new.stored.per_cpu)
        || reason == Reason::OtherHardware
}

fn action(found: &Found, wanted: Option<&Record>, reason: Reason, shim: &ShimChange) -> Action {
    match (found, wanted) {
        (Found::Absent, None) if !shim.takes_effect => Action::Unchanged,
        (_, None) => Action::Removed,
        (Found::Absent, Some(_)) => Action::Created,
        (Found::Damaged(_), Some(_)) => Action::Replaced,
        (Found::Whole(old), Some(new)) if moves_total(old, new, reason) => Action::Replaced,
        (Found::Whole(old), Some(new)) if old.extras != new.extras || shim.takes_effect => Action::Updated,
        (Found::Whole(_), Some(_)) => Action::Unchanged,
    }
}

/// Damage may be someone's edit, so it is kept under a name that Nomad does not load.
fn steps_for_copy(file: &DropInFile, reason: Reason) -> Option<Step> {
    let path = file.copy_path.clone();
    if matches!(file.found, Found::Damaged(_)) && !(reason == Reason::Removed && file.is_cut_short()) {
        return Some(Step::Write {
            path: file.place_for_copy(),
            content: file.content.clone(),
            access: Access::Private,
        });
    }
    (reason == Reason::Removed && file.has_worthless_copy).then_some(Step::Remove { path, tidies: false })
}

pub(super) fn plan(file: &DropInFile, decision: Decision, extras: Extras, labels: Labels, shim: &Shim) -> Plan {
    let reason = decision.reason;
    let drop_in = decision.stored.map(|stored| Record { stored, extras, labels });
    let shim = shim.change(drop_in.as_ref().is_some_and(|drop_in| drop_in.extras.per_core));
    let action = action(&file.found, drop_in.as_ref(), reason, &shim);

    // The shim answers only while the drop-in asks for it. So it comes first and goes last, and a run that is
    // killed between two steps leaves the old state or the new one.
    let mut steps: Vec<Step> = steps_for_copy(file, reason).into_iter().chain(shim.before).collect();
    let path = file.path.clone();
    match &drop_in {
        Some(new) if file.found.whole() == Some(new) => {}
        Some(new) => steps.push(Step::Write { path, content: drop_in::to_json(new).into(), access: Access::Readable }),
        None if file.found == Found::Absent => {}
        None => steps.push(Step::Remove { path, tidies: false }),
    }
    steps.extend(shim.after);
    Plan { drop_in, reason, action, changes_unit: shim.changes_unit, steps }
}
