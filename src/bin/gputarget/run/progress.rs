//! A line on the terminal that says how far a long simulation is.

use gputarget::{Device, running::Progress};
use std::{
    io::{self, IsTerminal, Write},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

/// A launch that is quicker than this shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(200);

pub fn showing<T>(device: &Device, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (working, done) = mpsc::channel::<()>();
    let show = move || {
        let mut width = 0;
        // The cursor goes back to the line's start, so whatever is printed next takes its place.
        let mut draw = |line: String| {
            if width + line.len() > 0 {
                let _ = io::stderr().write_all(format!("{line:width$}\r").as_bytes());
            }
            width = line.len();
        };
        while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            draw(device.progress().filter(|it| it.elapsed >= PATIENCE).map(line).unwrap_or_default());
        }
        draw(String::new());
    };
    thread::scope(|scope| {
        // The work matters more than the line.
        let _ = thread::Builder::new().spawn_scoped(scope, show);
        let _working = working;
        work()
    })
}

fn line(Progress { ended, workgroups, elapsed, .. }: Progress) -> String {
    format!("simulating: {ended} of {workgroups} workgroups in {} s", elapsed.as_secs())
}
