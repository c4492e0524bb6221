//! Round tick values for a chart's axis.

/// A range of values with labelled ticks.
pub(crate) struct Axis {
    low: f64,
    high: f64,
    step: f64,
}

impl Axis {
    /// From 0 to 1.
    pub(crate) const UNIT: Self = Self { low: 0.0, high: 1.0, step: 0.2 };

    /// From 0 to a round number that covers every finite value, with ticks at least `finest` apart.
    pub(crate) fn covering(values: impl Iterator<Item = f64>, finest: f64) -> Self {
        let finite = values.filter(|value| value.is_finite());
        let (low, high) = finite.fold((0.0, 0.0), |(low, high), v| (v.min(low), v.max(high)));
        let span = if high > low { high - low } else { 1.0 };
        let decade = 10_f64.powf((span / 5.0).log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * decade);
        let step = steps.find(|step| span / step <= 6.0).unwrap_or(10.0 * decade).max(finest);
        let high = (high / step).ceil().max(1.0) * step;
        Self { low: (low / step).floor() * step, high, step }
    }

    /// How far along `value` lies, from 0 to 1.
    pub(crate) fn fraction(&self, value: f64) -> f64 {
        ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// Each tick's fraction and label.
    pub(crate) fn ticks(&self) -> Vec<(f64, String)> {
        let count = ((self.high - self.low) / self.step).round().min(10.0) as usize;
        let values = (0..=count).map(|index| self.low + index as f64 * self.step);
        values.map(|value| (self.fraction(value), self.label(value))).collect()
    }

    fn label(&self, value: f64) -> String {
        match self.step {
            _ if value == 0.0 => "0".into(),
            step if !(9e-5..1e8).contains(&step) => format!("{value:.1e}"),
            1e6.. => format!("{:.0}M", value / 1e6),
            1e3.. => format!("{:.0}k", value / 1e3),
            step => format!("{value:.*}", (-step.log10() - 1e-9).ceil().max(0.0) as usize),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64], finest: f64) -> String {
        let ticks = Axis::covering(values.iter().copied(), finest).ticks();
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_cover_the_values() {
        assert_eq!(labels(&[3.0, 47.0], 0.0), "0 10 20 30 40 50");
        assert_eq!(labels(&[0.0019], 0.0), "0 0.0005 0.0010 0.0015 0.0020");
        assert_eq!(labels(&[70_000.0], 1.0), "0 20k 40k 60k 80k");
        assert_eq!(labels(&[2.0], 1.0), "0 1 2");
    }

    #[test]
    fn an_axis_with_nothing_finite_still_has_a_length() {
        assert_eq!(labels(&[f64::NAN, f64::INFINITY], 1.0), "0 1");
    }
}
