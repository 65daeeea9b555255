//! When a check runs again. One that has failed must then pass twice in a row, so luck alone is unlikely to pass it.

use super::check::{CheckFailure, Stage};

/// The runs of one check so far.
pub struct Runs {
    retries_left: u32,
    /// The first failure, and whether the latest run has passed.
    failure: Option<CheckFailure>,
    has_just_passed: bool,
}

impl Runs {
    pub fn new(retries: u32) -> Self {
        Self { retries_left: retries, failure: None, has_just_passed: false }
    }

    /// Takes in how a run has ended, and says whether another is due. If none is, this run's result stands.
    pub fn needs_another(&mut self, failure: Option<&CheckFailure>) -> bool {
        let had_passed = std::mem::replace(&mut self.has_just_passed, failure.is_none());
        let Some(failure) = failure else { return self.failure.is_some() && !had_passed };
        let may_be_chance = matches!(failure.stage, Stage::SetUp | Stage::Check) && !failure.has_timed_out;
        if !may_be_chance || self.retries_left == 0 {
            return false;
        }
        self.retries_left -= 1;
        self.failure.get_or_insert_with(|| failure.clone());
        true
    }

    /// The first failure, if the check has passed all the same.
    pub fn flake(self) -> Option<CheckFailure> {
        self.failure.filter(|_| self.has_just_passed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays runs that pass (`+`), fail (`-`) or time out (`t`). Gives those that took place, and whether they were a flake.
    fn play(retries: u32, script: &str) -> (&str, bool) {
        let mut runs = Runs::new(retries);
        let last = script.bytes().position(|run| {
            let failure = CheckFailure { has_timed_out: run == b't', ..CheckFailure::default() };
            !runs.needs_another((run != b'+').then_some(&failure))
        });
        (&script[..=last.unwrap()], runs.flake().is_some())
    }

    #[test]
    fn a_failure_is_excused_only_by_two_passes_in_a_row() {
        assert_eq!(play(1, "+++"), ("+", false));
        assert_eq!(play(1, "-+++"), ("-++", true));
        assert_eq!(play(1, "--++"), ("--", false));
        assert_eq!(play(1, "-+-++"), ("-+-", false));
        assert_eq!(play(2, "-+-+++"), ("-+-++", true));
        assert_eq!(play(0, "-++"), ("-", false));
        assert_eq!(play(3, "t++"), ("t", false));
    }
}
