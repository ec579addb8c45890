//! A stub that replaces `nvml` in a build without the `gpu` feature.

use std::ffi::OsStr;

use super::answer::Answer;

pub fn ask(_: Option<&OsStr>, mut tell: impl FnMut(Answer)) {
    tell(Answer::Failed("this truehz was built without the gpu feature".into()));
}
