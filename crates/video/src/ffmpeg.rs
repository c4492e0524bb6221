//! The system's ffmpeg, as a child process.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use crate::error::Error;

/// `path` as an argument that ffmpeg can take for neither an option nor a protocol.
pub(crate) fn file_argument(path: &Path) -> OsString {
    let mut argument = OsString::from("file:");
    argument.push(path);
    argument
}

/// One line of ffmpeg's log, such as `[h264 @ 0x55] [error] no frame!`.
pub(crate) struct LogLine<'a> {
    /// What speaks, such as `h264`. It is empty for ffmpeg itself.
    pub(crate) speaker: &'a str,
    pub(crate) is_error: bool,
    pub(crate) message: &'a str,
}

impl<'a> LogLine<'a> {
    /// `None` for the rest of a message that spans lines.
    pub(crate) fn parse(mut line: &'a str) -> Option<Self> {
        let mut speaker = "";
        loop {
            let (tag, rest) = line.strip_prefix('[')?.split_once("] ")?;
            let Some((name, _address)) = tag.split_once(" @ ") else {
                let is_error = matches!(tag, "error" | "fatal" | "panic");
                return Some(Self { speaker, is_error, message: rest.trim() });
            };
            speaker = name;
            line = rest;
        }
    }
}

/// A running ffmpeg, which is ended when dropped.
#[derive(Debug)]
pub(crate) struct Ffmpeg {
    child: Child,
    /// Reads the log, and gives its first error.
    log: Option<JoinHandle<Option<String>>>,
}

impl Ffmpeg {
    /// The command to add arguments to, and then to [`start`](Self::start).
    pub(crate) fn command() -> Command {
        let mut command = Command::new("ffmpeg");
        command.args(["-nostdin", "-hide_banner", "-nostats", "-loglevel", "repeat+level+info"]);
        command.env("AV_LOG_FORCE_NOCOLOR", "1");
        command
    }

    /// Whether the `list` of this ffmpeg's parts, such as `-encoders`, has one called `name`.
    pub(crate) fn has(list: &str, name: &str) -> Result<bool, Error> {
        let listed = Self::command().arg(list).output().map_err(cannot_start)?;
        Ok(String::from_utf8_lossy(&listed.stdout).contains(&format!(" {name} ")))
    }

    /// Starts `command`, and passes each line of its log to `on_log`, on another thread.
    pub(crate) fn start(
        mut command: Command,
        mut on_log: impl FnMut(&LogLine) + Send + 'static,
    ) -> Result<(Self, ChildStdin, ChildStdout), Error> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(target_os = "linux")]
        end_with_parent_thread(&mut command);
        let (started, child) = mpsc::channel();
        // The log's thread is the parent, since it is the one that lives as long as ffmpeg must.
        let follow_log = move || {
            let mut child = command.spawn();
            let log = child.as_mut().ok().and_then(|child| child.stderr.take());
            started.send(child).ok()?;
            let mut first_error = None;
            for line in BufReader::new(log?).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                let Some(line) = LogLine::parse(&line) else { continue };
                on_log(&line);
                if line.is_error {
                    first_error.get_or_insert_with(|| line.message.to_owned());
                }
            }
            first_error
        };
        let log = thread::Builder::new().spawn(follow_log).map_err(cannot_start)?;
        let mut child = child.recv().expect("the thread always answers").map_err(cannot_start)?;
        let stdin = child.stdin.take().expect("it is piped");
        let stdout = child.stdout.take().expect("it is piped");
        Ok((Self { child, log: Some(log) }, stdin, stdout))
    }

    /// Waits for the end. If that is a failure, it gives ffmpeg's reason.
    pub(crate) fn finish(mut self) -> Result<(), String> {
        let status = self.child.wait().map_err(|error| error.to_string())?;
        match self.log.take().and_then(|log| log.join().ok()).flatten() {
            _ if status.success() => Ok(()),
            Some(error) => Err(format!("ffmpeg says: {error}")),
            None => Err(format!("ffmpeg ended with {status}")),
        }
    }
}

impl Drop for Ffmpeg {
    fn drop(&mut self) {
        // Both fail harmlessly if it has already ended.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn cannot_start(cause: io::Error) -> Error {
    if cause.kind() == io::ErrorKind::NotFound {
        Error::NotInstalled
    } else {
        Error::Start { cause }
    }
}

/// Has Linux kill the child when the thread that spawns it ends, even by `kill -9`.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "the standard library has no safe call for this")]
fn end_with_parent_thread(command: &mut Command) {
    use std::os::unix::process::CommandExt;
    // SAFETY: between fork and exec, the closure makes one system call, which takes no pointers.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            Ok(())
        });
    }
}
