//! Whether the default settings file may be trusted. Any user can create folders and files in `%ProgramData%`, the
//! start-up task reads the file as SYSTEM, and a setting can name a library to load.

#![allow(unsafe_code)]

use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{GetNamedSecurityInfoW, SE_FILE_OBJECT};
use windows_sys::Win32::Security::{
    IsWellKnownSid, OWNER_SECURITY_INFORMATION, WinBuiltinAdministratorsSid, WinLocalSystemSid,
};

fn is_owned_by_administrators(path: &Path) -> io::Result<bool> {
    let name: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let mut owner = null_mut();
    let mut descriptor = null_mut();
    // SAFETY: the name ends in a NUL. The call sets the two pointers, of which `owner` points into `descriptor`.
    let status = unsafe {
        let what = OWNER_SECURITY_INFORMATION;
        GetNamedSecurityInfoW(
            name.as_ptr(),
            SE_FILE_OBJECT,
            what,
            &raw mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &raw mut descriptor,
        )
    };
    if status != 0 {
        return Err(io::Error::from_raw_os_error(status.cast_signed()));
    }
    // SAFETY: `owner` is valid until `descriptor` is freed, which happens once, after its last use.
    unsafe {
        let is_trusted = !owner.is_null()
            && [WinBuiltinAdministratorsSid, WinLocalSystemSid]
                .into_iter()
                .any(|kind| IsWellKnownSid(owner, kind) != 0);
        LocalFree(descriptor);
        Ok(is_trusted)
    }
}

/// Fails unless the Administrators group or SYSTEM owns both the file and its folder. A link is refused, since its target
/// would be judged in its place.
pub(crate) fn check_trusted(file: &Path) -> io::Result<()> {
    for path in file.ancestors().take(2) {
        if path.symlink_metadata()?.is_symlink() || !is_owned_by_administrators(path)? {
            let shown = path.display();
            let message = format!(
                "{shown} is a link, or administrators do not own it. Check what it holds, and then run: takeown /a /f \
                 {shown}"
            );
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
    }
    Ok(())
}
