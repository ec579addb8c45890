//! Whether the default settings file may be trusted, on systems where only root can create it.

pub(crate) fn check_trusted(_: &std::path::Path) -> std::io::Result<()> {
    Ok(())
}
