//! Notices a flood of output, so that its reader can let some gather rather than wake for every line.

use std::time::{Duration, Instant};

/// How many reads in quick succession make a flood. A short reply is over before that, and is never delayed.
const READS: u32 = 16;

#[derive(Default)]
pub struct FloodDetector {
    pause: Duration,
    reads: u32,
    last_read: Option<Instant>,
}

impl FloodDetector {
    pub fn new(pause: Duration) -> Self {
        Self { pause, reads: 0, last_read: Some(Instant::now()) }
    }

    /// Counts a read made `now`. In a flood, returns how long a reader who has caught up should pause.
    pub fn after_read(&mut self, now: Instant) -> Option<Duration> {
        let is_quick = self.last_read.replace(now).is_some_and(|last| now - last < 4 * self.pause);
        self.reads = if is_quick { self.reads.saturating_add(1) } else { 0 };
        if self.reads > READS { Some(self.pause) } else { None }
    }

    /// Ends the flood. Call it when the agent is given input, since somebody may be waiting for the answer.
    pub fn end(&mut self) {
        self.reads = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unbroken_run_of_quick_reads_is_paused() {
        let pause = Duration::from_millis(1);
        let mut flood = FloodDetector::new(pause);
        let mut now = Instant::now();
        let mut pauses = |flood: &mut FloodDetector, reads, gap| {
            let mut read = || {
                now += gap;
                flood.after_read(now)
            };
            (0..reads).filter_map(|_| read()).count()
        };
        assert_eq!(pauses(&mut flood, 100, 4 * pause), 0);
        assert_eq!(pauses(&mut flood, READS + 5, pause), 5);
        flood.end();
        assert_eq!(pauses(&mut flood, READS, pause), 0);
    }
}
