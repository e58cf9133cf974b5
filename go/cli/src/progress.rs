//! A progress bar, for a build that a person is waiting for.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// A command that ends sooner than this prints nothing, as under `go`.
const PATIENCE: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(100);

/// Does `work`, and on a terminal shows meanwhile how far `done` has come towards `total`, if one is known.
pub fn during<T>(
    since: Instant,
    label: &str,
    total: Option<usize>,
    done: impl Fn() -> usize + Send,
    work: impl FnOnce() -> T,
) -> T {
    if !crate::report::is_interactive() {
        return work();
    }
    let (finished, wait) = channel::<()>();
    let show = move || {
        let template = if total.is_some() {
            "{msg} [{bar:30}] {pos}/{len} packages"
        } else {
            "{msg}: {human_pos} functions"
        };
        let style =
            ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ");
        let mut bar = None;
        while wait.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
            if since.elapsed() >= PATIENCE {
                let new = || {
                    ProgressBar::new(total.unwrap_or(0) as u64)
                        .with_style(style.clone())
                        .with_message(label.to_owned())
                };
                bar.get_or_insert_with(new).set_position(done() as u64);
            }
        }
        bar.iter().for_each(ProgressBar::finish_and_clear);
    };
    std::thread::scope(|scope| {
        scope.spawn(show);
        let _finished = finished;
        work()
    })
}
