//! Where release 0.1 kept the dmidecode shim: in the configuration folder, which Nomad's package gives to the `nomad` user.

use std::path::{Path, PathBuf};

pub(crate) struct OldShim {
    /// The folder of its script.
    pub bin: PathBuf,
    /// An operator who put that folder into a PATH of their own keeps it until they name the new one.
    pub is_pinned: bool,
}

impl OldShim {
    /// `is_on_own_path` tells whether a PATH that the operator set lists a folder.
    pub(crate) fn find(config_dir: &Path, new_bin: &Path, is_on_own_path: impl Fn(&Path) -> bool) -> Self {
        let bin = config_dir.join("truehz-bin");
        Self { is_pinned: is_on_own_path(&bin) && !is_on_own_path(new_bin), bin }
    }
}
