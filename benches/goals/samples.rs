use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Timings, in milliseconds.
#[derive(Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn add(&mut self, time: Duration) {
        self.0.push(time.as_secs_f64() * 1000.0);
    }

    /// Times each command `runs` times. They take turns, so that a slow spell of the machine falls on all of them.
    pub fn in_turns<const N: usize>(runs: usize, mut commands: [Command; N]) -> [Self; N] {
        let mut samples = [(); N].map(|()| Self::default());
        for _ in 0..runs {
            for (command, samples) in commands.iter_mut().zip(&mut samples) {
                samples.time(command);
            }
        }
        samples
    }

    /// Runs the command, which must succeed, and adds how long it took.
    fn time(&mut self, command: &mut Command) {
        let started = Instant::now();
        assert!(
            command.stdout(Stdio::null()).status().unwrap().success(),
            "{command:?}"
        );
        self.add(started.elapsed());
    }

    pub fn percentile(&self, rank: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() * rank).div_ceil(100) - 1]
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }
}

impl std::fmt::Display for Samples {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "p50 {:.2} ms, p99 {:.2} ms, n = {}",
            self.median(),
            self.percentile(99),
            self.0.len()
        )
    }
}
