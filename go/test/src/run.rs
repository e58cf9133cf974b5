//! Runs a test executable under a deadline, and words its result.

use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use crate::duration::format_duration;

/// How a test executable ended.
#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Exited(ExitStatus),
    /// It outlived its own timeout, and was stopped after this long.
    Killed(Duration),
    /// It exited, but for this long something that it started kept its output open.
    OutputLeftOpen(Duration),
}

/// A finished run.
pub struct Run {
    /// Standard output and standard error, as they came.
    pub output: Vec<u8>,
    pub ending: Ending,
    pub elapsed: Duration,
}

enum Message {
    Output(Vec<u8>),
    Exit(io::Result<ExitStatus>),
}

/// Starts a program that was just written. A child that another thread is starting may briefly share
/// the descriptor that wrote it, and until then the file cannot be run.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    for _ in 0..1000 {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                std::thread::sleep(Duration::from_millis(1))
            }
            result => return result,
        }
    }
    command.spawn()
}

impl Run {
    /// Runs `command`, showing `observe` the output as it comes. The test enforces `timeout` itself; this
    /// steps in a minute or a tenth later, first with the signal that makes Go print its goroutines.
    pub fn of(
        mut command: Command,
        timeout: Option<Duration>,
        mut observe: impl FnMut(&[u8]),
    ) -> io::Result<Self> {
        let (mut reader, writer) = io::pipe()?;
        let start = Instant::now();
        let mut child = spawn(command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer))?;
        drop(command);
        let process = child.id() as libc::pid_t;
        let (sender, receiver) = sync_channel(16);
        let exit_sender = sender.clone();
        std::thread::spawn(move || exit_sender.send(Message::Exit(child.wait())).ok());
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while reader
                .read(&mut buffer)
                .is_ok_and(|len| len > 0 && sender.send(Message::Output(buffer[..len].into())).is_ok())
            {
            }
        });

        let grace = timeout.map(|timeout| (timeout / 10).max(Duration::from_secs(5)));
        let limit = timeout.zip(grace).map(|(timeout, grace)| timeout + grace.max(Duration::from_secs(60)));
        let mut deadline = limit.and_then(|limit| start.checked_add(limit));
        let (mut output, mut status, mut ending) = (Vec::new(), None, None);
        loop {
            match receiver.recv_timeout(
                deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now())),
            ) {
                Ok(Message::Output(bytes)) => {
                    observe(&bytes);
                    output.extend(bytes);
                    continue;
                }
                Ok(Message::Exit(result)) => status = Some(result?),
                Err(RecvTimeoutError::Timeout) if status.is_none() => {
                    // SAFETY: `kill` takes no pointers. The child has not been reported as reaped.
                    unsafe {
                        libc::kill(process, if ending.is_none() { libc::SIGQUIT } else { libc::SIGKILL })
                    };
                    ending = limit.map(Ending::Killed);
                }
                Err(RecvTimeoutError::Timeout) => {
                    ending = ending.or(grace
                        .filter(|_| status.is_some_and(|status| status.success()))
                        .map(Ending::OutputLeftOpen));
                    break;
                }
                Err(RecvTimeoutError::Disconnected) => break,
            }
            deadline = grace.map(|grace| Instant::now() + grace);
        }
        let ending =
            ending.or(status.map(Ending::Exited)).ok_or_else(|| io::Error::other("the process was lost"))?;
        Ok(Self { output, ending, elapsed: start.elapsed() })
    }

    /// Whether the tests passed.
    pub fn passed(&self) -> bool {
        matches!(self.ending, Ending::Exited(status) if status.success())
    }

    /// What `go test` prints after the output. `time` is the duration or `(cached)`.
    pub fn conclusion(&self, package: &str, time: &str, style: Reporting) -> String {
        let seen = if style.is_direct { &[][..] } else { &self.output };
        let line_end = if seen.last().is_some_and(|&last| last != b'\n') { "\n" } else { "" };
        let explanation = match self.ending {
            Ending::Exited(status) if status.success() => {
                let line_end = if style.shows_passes { line_end } else { "" };
                return format!("{line_end}ok  \t{package}\t{time}{}\n", remarks(seen));
            }
            Ending::Exited(status) if status.code().is_some() && !seen.is_empty() => line_end.into(),
            Ending::Exited(status) => describe_exit(status) + "\n",
            Ending::Killed(limit) => {
                format!("{line_end}*** Test killed with quit: ran too long ({}).\n", format_duration(limit))
            }
            Ending::OutputLeftOpen(delay) => format!(
                "*** Test I/O incomplete {} after exiting.\nexec: WaitDelay expired before I/O complete\n",
                format_duration(delay)
            ),
        };
        format!("{explanation}{}FAIL\t{package}\t{time}\n", if style.is_framed { "\x16" } else { "" })
    }
}

/// How the output of tests is shown.
#[derive(Clone, Copy)]
pub struct Reporting {
    /// Also when they pass.
    pub shows_passes: bool,
    /// With the markers of `-json`.
    pub is_framed: bool,
    /// `go` would let it through without looking at it.
    pub is_direct: bool,
}

/// What the `ok` line repeats from the output.
fn remarks(output: &[u8]) -> String {
    let output = String::from_utf8_lossy(output);
    let coverage = output.lines().find_map(|line| line.strip_prefix("coverage: "));
    let note = output.lines().find_map(|line| match line.strip_prefix("testing: warning: ")? {
        "no tests to run" => Some(" [no tests to run]"),
        "no fuzz tests to fuzz" => Some(" [no fuzz tests to fuzz]"),
        _ => None,
    });
    coverage.map(|coverage| format!("\tcoverage: {coverage}")).unwrap_or_default() + note.unwrap_or_default()
}

/// How a program ended, in the words of Go's `os.ProcessState`.
pub fn describe_exit(status: ExitStatus) -> String {
    const SIGNALS: [&str; 15] = [
        "hangup",
        "interrupt",
        "quit",
        "illegal instruction",
        "trace/breakpoint trap",
        "aborted",
        "bus error",
        "floating point exception",
        "killed",
        "user defined signal 1",
        "segmentation fault",
        "user defined signal 2",
        "broken pipe",
        "alarm clock",
        "terminated",
    ];
    let Some(signal) = status.signal() else {
        return format!("exit status {}", status.code().unwrap_or_default());
    };
    let name = SIGNALS.get(signal as usize - 1).map_or(format!("signal {signal}"), |&name| name.into());
    format!("signal: {name}{}", if status.core_dumped() { " (core dumped)" } else { "" })
}
