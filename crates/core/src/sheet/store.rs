//! Where a sheet is kept.

use std::fmt::Display;

use super::Sheet;
use crate::advice::Problem;
use crate::rating::Basis;

/// A place that holds a sheet. It is displayed as the user names it.
pub trait Store: Display {
    /// Reads the sheet: at least the entries under `keys`, or with `None` all of them. With `may_be_new`, a sheet that
    /// does not exist yet is an empty one.
    fn read(&self, keys: Option<&[String]>, may_be_new: bool) -> Result<Sheet, SheetError>;

    /// Changes entries without losing another writer's change. `kinds` has the keys of each kind, and `change` may alter
    /// only the entry under the first of them. It is called for each kind, and again if another writer came first.
    fn update(
        &self,
        basis: Basis,
        kinds: &[&[String]],
        change: &mut dyn FnMut(&[String], &mut Sheet),
    ) -> Result<(), SheetError>;

    /// Fails if `update` would not be allowed. It changes nothing.
    fn check_writable(&self) -> Result<(), SheetError>;

    /// The part of the store that the sheet's name is valid in, if the store has such parts.
    fn namespace(&self) -> Option<&str> {
        None
    }
}

impl dyn Store + '_ {
    /// Finds what would stop a write before any work is done. Returns the basis to write on: the one asked for, which
    /// must be the sheet's own if it has one.
    pub fn prepare_to_write(&self, asked: Option<Basis>) -> Result<Basis, SheetError> {
        self.check_writable()?;
        let sheet = self.read(None, true)?;
        let basis = asked.or(sheet.basis).unwrap_or_default();
        sheet.check_basis(basis).map_err(|error| SheetError::in_content(self, error))?;
        Ok(basis)
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum SheetError {
    /// The store could not be read or written. The message says why, and what to do.
    #[error("{0}")]
    Store(String),
    /// The answer to a write was lost, so it may or may not have been stored.
    #[error("{0}")]
    Unanswered(String),
    /// The sheet itself is wrong, so trying again will not help.
    #[error("{0}")]
    Content(Problem),
}

impl SheetError {
    pub fn in_content(store: &dyn Store, cause: impl Into<anyhow::Error>) -> Self {
        Self::Content(Problem::of(&cause.into().context(format!("cannot use {store} as a sheet"))))
    }
}
