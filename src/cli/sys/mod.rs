//! What only the command needs from the operating system.

#[cfg_attr(any(target_os = "linux", target_os = "macos"), path = "child_unix.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "child_other.rs")]
pub(super) mod child;
#[cfg_attr(any(target_os = "linux", target_os = "macos"), path = "keys_unix.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "keys_other.rs")]
pub(super) mod keys;
#[cfg_attr(not(windows), path = "owner_unix.rs")]
#[cfg_attr(windows, path = "owner_windows.rs")]
pub(super) mod owner;
#[cfg_attr(any(target_os = "linux", target_os = "macos"), path = "rivals_unix.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "rivals_other.rs")]
pub(super) mod rivals;
