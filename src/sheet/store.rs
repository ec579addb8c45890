//! Where a sheet is kept, and how several writers take turns.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use super::file::{self, FormatError};
use super::variables::{self, Variables};
use super::{Change, Entry, Reading, Sheet};
use crate::model::text;
use crate::nomad::api::{ApiError, Client, Settings};
use crate::rating::Basis;
use crate::sys::atomic;
use crate::sys::files;
use crate::sys::lock::Lock;

const LOCK_WAIT: Duration = Duration::from_secs(10);
/// Each lost race means that another writer got through, so more than a few means that something is wrong.
const RACES: usize = 8;
/// A Variable's path has at most 128 characters, and a kind up to 67.
const LONGEST_PATH: usize = 60;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    File(PathBuf),
    Nomad(String),
}

#[derive(Debug, thiserror::Error)]
#[error(
    "after nomad: comes a path of up to {LONGEST_PATH} letters, digits, hyphens and slashes, outside nomad/, such as nomad:truehz/sheet"
)]
pub(crate) struct BadPath;

impl FromStr for Place {
    type Err = BadPath;

    fn from_str(text: &str) -> Result<Self, BadPath> {
        let Some(path) = text.strip_prefix("nomad:") else { return Ok(Self::File(text.into())) };
        let path = path.trim_matches('/');
        let is_valid = (1..=LONGEST_PATH).contains(&path.len())
            && path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_~/".contains(&byte))
            && path.split('/').next() != Some("nomad")
            && !path.contains("//");
        if is_valid { Ok(Self::Nomad(path.into())) } else { Err(BadPath) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Nomad(path) => write!(f, "nomad:{path}"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum SheetError {
    #[error("cannot {action} the sheet {}: {}", .path.display(), files::cause(.error))]
    Io { action: &'static str, path: PathBuf, error: io::Error },
    #[error("{0}")]
    Api(#[from] ApiError),
    #[error("cannot use {place} as a sheet: {error}")]
    Format {
        place: String,
        #[source]
        error: FormatError,
    },
    #[error("{0} kept changing while it was being written. Try again")]
    Contended(String),
}

impl SheetError {
    /// Whether the sheet itself is wrong, which no later try will mend.
    pub(crate) fn is_bad_content(&self) -> bool {
        match self {
            Self::Format { .. } => true,
            Self::Io { error, .. } => error.kind() == io::ErrorKind::FileTooLarge,
            _ => false,
        }
    }
}

enum Keeper {
    File(PathBuf),
    Nomad(Variables),
}

pub(crate) struct Store {
    keeper: Keeper,
    pub place: Place,
}

fn failed_to(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> SheetError {
    let path = path.to_owned();
    move |error| SheetError::Io { action, path, error }
}

fn text_of(path: &Path) -> Result<String, SheetError> {
    let bytes = files::read_named(path, file::SIZE_LIMIT).map_err(failed_to("read", path))?;
    Ok(text::decode(&bytes).into_owned())
}

fn text_or_nothing(path: &Path) -> Result<String, SheetError> {
    match text_of(path) {
        Err(SheetError::Io { error, .. }) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        found => found,
    }
}

impl Store {
    /// With `patience`, all that is asked of Nomad from now on ends within that time.
    pub(crate) fn open(place: &Place, nomad: &Settings, patience: Option<Duration>) -> Result<Self, SheetError> {
        let keeper = match place {
            Place::File(path) => Keeper::File(path.clone()),
            Place::Nomad(path) => {
                let client = Client::new(nomad)?;
                let client = patience.map_or(client.clone(), |time| client.within(time));
                Keeper::Nomad(Variables { client, namespace: nomad.own_namespace().into(), path: path.clone() })
            }
        };
        Ok(Self { keeper, place: place.clone() })
    }

    /// For an error in the whole file, or in one kind's Variable.
    fn bad(&self, kind: Option<&str>) -> impl FnOnce(FormatError) -> SheetError + use<> {
        let place = match (&self.place, kind) {
            (Place::Nomad(_), Some(kind)) => format!("{}/{kind}", self.place),
            _ => self.place.to_string(),
        };
        move |error| SheetError::Format { place, error }
    }

    /// One kind's part of the sheet, and the index at which it was read.
    fn variable(&self, variables: &Variables, kind: &str) -> Result<(Sheet, u64), SheetError> {
        let Some(variable) = variables.get(kind)? else { return Ok((Sheet::default(), 0)) };
        Ok((variable.sheet(kind).map_err(self.bad(Some(kind)))?, variable.modify_index))
    }

    /// With `may_be_new`, a file that is not there is an empty sheet.
    pub(crate) fn load(&self, may_be_new: bool) -> Result<Sheet, SheetError> {
        let variables = match &self.keeper {
            Keeper::File(path) => {
                let source = if may_be_new { text_or_nothing(path) } else { text_of(path) };
                return Sheet::parse(&source?).map_err(self.bad(None));
            }
            Keeper::Nomad(variables) => variables,
        };
        let mut whole = Sheet::default();
        for kind in variables.kinds()? {
            let (part, _) = self.variable(variables, &kind)?;
            if let Some(basis) = whole.basis {
                part.check_basis(basis).map_err(self.bad(Some(&kind)))?;
            }
            whole.basis = whole.basis.or(part.basis);
            whole.entries.extend(part.entries);
        }
        Ok(whole)
    }

    /// The one asked for, which must be the sheet's own if it has one.
    pub(crate) fn basis_to_write(&self, asked: Option<Basis>) -> Result<Basis, SheetError> {
        let sheet = self.load(true)?;
        let basis = asked.or(sheet.basis).unwrap_or_default();
        sheet.check_basis(basis).map_err(self.bad(None))?;
        Ok(basis)
    }

    /// In Nomad this needs only the right to read.
    pub(crate) fn entry(&self, kind: &str, basis: Basis, may_be_new: bool) -> Result<Option<Entry>, SheetError> {
        let mut sheet = match &self.keeper {
            Keeper::File(_) => self.load(may_be_new)?,
            Keeper::Nomad(variables) => self.variable(variables, kind)?.0,
        };
        sheet.check_basis(basis).map_err(self.bad(Some(kind)))?;
        Ok(sheet.entries.remove(kind))
    }

    fn change_file(&self, path: &Path, basis: Basis, change: &mut dyn FnMut(&mut Sheet)) -> Result<(), SheetError> {
        let real = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let _lock = Lock::beside(&real, LOCK_WAIT).map_err(failed_to("lock", path))?;
        let source = text_or_nothing(path)?;
        let old = Sheet::parse(&source).map_err(self.bad(None))?;
        old.check_basis(basis).map_err(self.bad(None))?;
        let mut new = Sheet { basis: Some(basis), ..old.clone() };
        change(&mut new);
        if new.entries == old.entries {
            return Ok(());
        }
        let written = new.written_over(&source).map_err(self.bad(None))?;
        if written.len() as u64 > file::SIZE_LIMIT {
            return Err(failed_to("write", path)(files::too_large(file::SIZE_LIMIT)));
        }
        atomic::write_named(path, written.as_bytes()).map_err(failed_to("write", path))
    }

    fn change_variable(
        &self,
        variables: &Variables,
        kind: &str,
        basis: Basis,
        change: &mut dyn FnMut(&mut Sheet),
    ) -> Result<(), SheetError> {
        for _ in 0..RACES {
            let (old, index) = self.variable(variables, kind)?;
            old.check_basis(basis).map_err(self.bad(Some(kind)))?;
            let mut new = Sheet { basis: Some(basis), ..old.clone() };
            change(&mut new);
            if new.entries == old.entries {
                return Ok(());
            }
            if variables.put(kind, &variables::items_of(&new, kind).map_err(self.bad(Some(kind)))?, index)? {
                return Ok(());
            }
        }
        Err(SheetError::Contended(self.place.to_string()))
    }

    /// Adds a kind unless someone else was first. Returns the entry that stands.
    pub(crate) fn publish(&self, basis: Basis, reading: &Reading) -> Result<Entry, SheetError> {
        let mut standing = Entry::of(&[reading], 0.0);
        let own = standing.clone();
        let change = &mut |sheet: &mut Sheet| {
            standing = sheet.entries.entry(reading.kind.clone()).or_insert(own.clone()).clone()
        };
        match &self.keeper {
            Keeper::File(path) => self.change_file(path, basis, change)?,
            Keeper::Nomad(variables) => self.change_variable(variables, &reading.kind, basis, change)?,
        }
        Ok(standing)
    }

    /// Makes or updates the sheet, and tells what became of each kind.
    pub(crate) fn absorb(
        &self,
        basis: Basis,
        readings: &[Reading],
        tolerance: f64,
    ) -> Result<BTreeMap<String, Change>, SheetError> {
        let mut changes = BTreeMap::new();
        match &self.keeper {
            Keeper::File(path) => {
                self.change_file(path, basis, &mut |sheet| changes = sheet.absorb(readings, tolerance))?
            }
            Keeper::Nomad(variables) => {
                for kind in readings.iter().map(|reading| &reading.kind).collect::<BTreeSet<_>>() {
                    let own: Vec<Reading> = readings.iter().filter(|reading| reading.kind == *kind).cloned().collect();
                    self.change_variable(variables, kind, basis, &mut |sheet| {
                        changes.extend(sheet.absorb(&own, tolerance))
                    })?;
                }
            }
        }
        Ok(changes)
    }
}
