//! On Windows no key is read, and Ctrl-C ends the live view.

pub(crate) struct Keys;

impl Keys {
    pub(crate) fn listen() -> Self {
        Self
    }

    pub(crate) fn has_typed(&mut self, _: u8) -> bool {
        false
    }
}
