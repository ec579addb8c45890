//! A sheet in a file. Writers take turns under a lock, and replace the whole file at once.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use crate::rating::Basis;
use crate::sheet::{Sheet, SheetError, Store};
use crate::stored::sheet::{SIZE_LIMIT, too_large};
use crate::sys::lock::Lock;
use crate::sys::{atomic, files};
use crate::text;

const LOCK_WAIT: Duration = Duration::from_secs(10);

pub struct SheetFile(pub PathBuf);

impl fmt::Display for SheetFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

impl SheetFile {
    fn failed_to(&self, action: &str, error: &io::Error) -> SheetError {
        SheetError::Store(format!("cannot {action} the sheet {self}: {}", files::cause(error)))
    }

    fn bytes(&self, may_be_new: bool) -> Result<Vec<u8>, SheetError> {
        files::read_named(&self.0, SIZE_LIMIT).or_else(|error| match error.kind() {
            io::ErrorKind::NotFound if may_be_new => Ok(Vec::new()),
            io::ErrorKind::FileTooLarge => Err(SheetError::in_content(self, too_large())),
            _ => Err(self.failed_to("read", &error)),
        })
    }

    /// The file that is really written, after any links. Anything but a regular file cannot be replaced safely.
    fn target(&self) -> Result<PathBuf, SheetError> {
        if self.0 == Path::new("-") || self.0.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(SheetError::Store(format!("cannot write the sheet {self}: it must be a regular file")));
        }
        atomic::link_target(&self.0).map_err(|error| self.failed_to("write", &error))
    }

    fn save(&self, target: &Path, content: &str) -> Result<(), SheetError> {
        atomic::replace_shared(target, content.as_bytes()).map_err(|error| match error.kind() {
            io::ErrorKind::ResourceBusy | io::ErrorKind::CrossesDevices => SheetError::Store(format!(
                "the sheet {self} is a mount point, so it can be neither locked nor replaced safely. Mount its folder \
                 instead"
            )),
            _ => self.failed_to("write", &error),
        })
    }
}

impl Store for SheetFile {
    fn read(&self, _: Option<&[String]>, may_be_new: bool) -> Result<Sheet, SheetError> {
        Sheet::parse(&text::decode(&self.bytes(may_be_new)?)).map_err(|error| SheetError::in_content(self, error))
    }

    fn update(
        &self,
        basis: Basis,
        kinds: &[&[String]],
        change: &mut dyn FnMut(&[String], &mut Sheet),
    ) -> Result<(), SheetError> {
        let in_content = |error: anyhow::Error| SheetError::in_content(self, error);
        let target = self.target()?;
        let _lock = Lock::beside(&target, LOCK_WAIT).map_err(|error| self.failed_to("lock", &error))?;
        let bytes = self.bytes(true)?;
        let (source, _, has_unreadable_bytes) = encoding_rs::UTF_8.decode(&bytes);
        let old = Sheet::parse(&source).map_err(in_content)?;
        old.check_basis(basis).map_err(|error| in_content(error.into()))?;
        let mut new = old.clone();
        for keys in kinds {
            change(keys, &mut new);
        }
        if new == old {
            return Ok(());
        }
        if has_unreadable_bytes {
            return Err(SheetError::in_content(
                self,
                anyhow::anyhow!("it has bytes that are not UTF-8, which a rewrite would damage. Save it as UTF-8"),
            ));
        }
        self.save(&target, &Sheet { basis: Some(basis), ..new }.written_over(&source).map_err(in_content)?)
    }

    fn check_writable(&self) -> Result<(), SheetError> {
        atomic::check_room_beside(&self.target()?).map_err(|error| self.failed_to("write", &error))
    }
}
