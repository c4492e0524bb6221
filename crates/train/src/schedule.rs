//! How far a run has come, and what follows from that.

use std::f64::consts::PI;

use gridsight_loader::Augmentation;

use crate::Schedule;

/// The limits of a run. It ends at whichever it reaches first.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Budget {
    pub(crate) batches: Option<usize>,
    pub(crate) seconds: Option<f64>,
}

impl Budget {
    /// The share done after `batches` and `seconds`, with `reserve` seconds kept for the ending.
    pub(crate) fn done(self, batches: usize, seconds: f64, reserve: f64) -> f64 {
        let by_count = self.batches.map_or(0.0, |limit| batches as f64 / limit as f64);
        // However slow the ending, half of the time is for training.
        let by_time =
            self.seconds.map_or(0.0, |limit| seconds / (limit - reserve).max(limit / 2.0));
        by_count.max(by_time).min(1.0)
    }
}

impl Schedule {
    /// The learning rate once the share `done` has passed, as a share of the highest.
    pub(crate) fn rate_share(&self, done: f64) -> f64 {
        if done < self.warmup {
            return done / self.warmup;
        }
        let fallen = (done - self.warmup) / (1.0 - self.warmup).max(f64::EPSILON);
        self.final_rate + (1.0 - self.final_rate) * (1.0 + (PI * fallen).cos()) / 2.0
    }

    /// The share of itself that the average keeps after `updates`. Its memory grows with the run,
    /// so one setting suits a minute and a week.
    pub(crate) fn average_decay(&self, updates: usize) -> f64 {
        1.0 - 1.0 / (1.0 + self.average * updates as f64)
    }

    /// What becomes of `full` at this point of the run. Epochs count from 0.
    pub(crate) fn augmentation(&self, full: Augmentation, epoch: usize, done: f64) -> Augmentation {
        if epoch >= self.quiet_epochs && done < 1.0 - self.quiet_ending {
            Augmentation { flip_vertical: full.flip_vertical.max(self.upside_down), ..full }
        } else {
            Augmentation { mosaic: 0.0, ..full }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Recipe;

    #[test]
    fn the_rate_climbs_then_falls_along_a_cosine() {
        let schedule = Schedule { warmup: 0.2, final_rate: 0.1, ..Recipe::default().schedule };
        for (done, share) in [(0.0, 0.0), (0.1, 0.5), (0.2, 1.0), (0.6, 0.55), (1.0, 0.1)] {
            assert!((schedule.rate_share(done) - share).abs() < 1e-12, "{done}");
        }
    }

    #[test]
    fn only_the_middle_of_a_run_has_mosaics_and_pictures_upside_down() {
        let Recipe { schedule, augmentation, .. } = Recipe::default();
        for (epoch, done, chance) in [(24, 0.3, 0.0), (25, 0.3, 0.5), (80, 0.8, 0.0)] {
            let now = schedule.augmentation(augmentation, epoch, done);
            assert_eq!([now.mosaic, now.flip_vertical], [chance; 2], "epoch {epoch}");
        }
        let always = Augmentation { flip_vertical: 0.2, ..augmentation };
        assert_eq!(schedule.augmentation(always, 0, 0.0).flip_vertical, 0.2);
    }

    #[test]
    fn the_nearer_limit_counts_and_the_ending_has_its_time() {
        let budget = Budget { batches: Some(100), seconds: Some(60.0) };
        assert_eq!(budget.done(50, 5.0, 10.0), 0.5);
        assert_eq!(budget.done(10, 25.0, 10.0), 0.5);
        assert_eq!(budget.done(10, 15.0, 500.0), 0.5);
        assert_eq!(budget.done(10, 99.0, 10.0), 1.0);
    }
}
