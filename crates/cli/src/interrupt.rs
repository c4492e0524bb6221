//! What Ctrl-C and its like do.

use std::ffi::c_int;
use std::{io, mem, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// The signals that ask a program to stop, less those that its parent has it ignore, as `nohup`
/// does.
pub(crate) fn stop_signals() -> impl Iterator<Item = c_int> {
    [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal))
}

/// Makes those signals remove half-written files before they end the process.
pub(crate) fn discard_drafts_on_signal() -> io::Result<()> {
    let mut signals = Signals::new(stop_signals())?;
    thread::Builder::new().name("signals".into()).spawn(move || {
        if let Some(signal) = signals.forever().next() {
            gridsight::files::discard_drafts_then(|| drop(emulate_default_handler(signal)));
        }
    })?;
    Ok(())
}

#[allow(unsafe_code, reason = "no safe call tells what a signal is set to do")]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
