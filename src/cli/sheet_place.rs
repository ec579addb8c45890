//! A sheet as the command line names it: a file, or `nomad:PATH`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use truehz_core::input::SheetFile;
use truehz_core::sheet::Store;
use truehz_core::sys::atomic;
use truehz_nomad::api;
use truehz_nomad::api::Connection;
use truehz_nomad::variables::{SheetPath, Variables};

#[derive(Clone, Debug)]
pub(super) enum SheetPlace {
    File(PathBuf),
    Nomad(SheetPath),
}

impl SheetPlace {
    pub(super) fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    pub(super) fn open_on(&self, nomad: Connection) -> Box<dyn Store> {
        match self {
            Self::File(path) => Box::new(SheetFile(path.clone())),
            Self::Nomad(path) => Box::new(Variables::new(path.clone(), nomad)),
        }
    }

    /// For a person, who can wait.
    pub(super) fn open(&self, nomad: api::Settings) -> Box<dyn Store> {
        self.open_on(Connection::new(nomad, None))
    }
}

/// One file is one place, however its path is spelled.
impl PartialEq for SheetPlace {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(own), Self::File(other)) => atomic::real_path(own) == atomic::real_path(other),
            (Self::Nomad(own), Self::Nomad(other)) => own == other,
            _ => false,
        }
    }
}

impl FromStr for SheetPlace {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        text.strip_prefix("nomad:").map_or(Ok(Self::File(text.into())), |path| path.parse().map(Self::Nomad))
    }
}

impl fmt::Display for SheetPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Nomad(path) => path.fmt(f),
        }
    }
}
