//! Reads single keys from the terminal without waiting. Ctrl-C stays a signal.

use std::io::{self, Read};

use nix::sys::termios::{LocalFlags, SetArg, SpecialCharacterIndices, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};

/// Holds the terminal's earlier settings, and restores them when it is dropped.
pub(crate) struct Keys(Option<Termios>);

impl Keys {
    /// Hears nothing unless standard input is a terminal that has this process in its foreground.
    pub(crate) fn listen() -> Self {
        if tcgetpgrp(io::stdin()) != Ok(getpgrp()) {
            return Self(None);
        }
        let Ok(earlier) = tcgetattr(io::stdin()) else { return Self(None) };
        let mut settings = earlier.clone();
        settings.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO);
        settings.control_chars[SpecialCharacterIndices::VMIN as usize] = 0;
        settings.control_chars[SpecialCharacterIndices::VTIME as usize] = 0;
        Self(tcsetattr(io::stdin(), SetArg::TCSANOW, &settings).ok().map(|()| earlier))
    }

    pub(crate) fn has_typed(&mut self, key: u8) -> bool {
        // After Ctrl-Z the shell has put its own settings back, under which a read would wait for a whole line.
        if self.0.is_some() && tcgetattr(io::stdin()).is_ok_and(|now| now.local_flags.contains(LocalFlags::ICANON)) {
            self.0 = None;
            *self = Self::listen();
        }
        let mut typed = [0; 64];
        self.0.is_some() && io::stdin().read(&mut typed).is_ok_and(|count| typed[..count].contains(&key))
    }
}

impl Drop for Keys {
    fn drop(&mut self) {
        if let Some(earlier) = &self.0 {
            tcsetattr(io::stdin(), SetArg::TCSANOW, earlier).ok();
        }
    }
}
