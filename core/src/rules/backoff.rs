//! Waiting longer after each failure.

use std::time::Duration;

/// The pause after `failures` in a row: `first`, doubling up to `longest`, less up to a quarter so that those who
/// failed together do not try again in step.
pub fn back_off(first: Duration, longest: Duration, failures: u32) -> Duration {
    let full = first
        .saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)))
        .min(longest);
    full.mul_f64(1.0 - fastrand::f64() / 4.0)
        .max(first.min(longest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn back_off_grows_from_a_second_to_a_minute() {
        let after = |failures| back_off(Duration::from_secs(1), Duration::from_mins(1), failures);
        assert_eq!(after(1), Duration::from_secs(1));
        assert!((6..=8).contains(&after(4).as_secs()));
        assert!((45..=60).contains(&after(u32::MAX).as_secs()));
    }
}
