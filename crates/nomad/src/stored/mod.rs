//! What truehz keeps on a node or of a cluster, in every form that a release has written.

pub mod drop_in;
pub(crate) mod hardware;
pub mod meta;
pub(crate) mod old_shim;
pub mod policy;
pub mod record;
pub mod survey;
