//! Staying inside a platform's rate limits, with a leaky bucket for each chat and one for the account.

use crate::model::{Bucket, Capabilities, Pace, Target, Timestamp, Track};

/// When a message may pass `bucket`. A file leaves the last of a burst to the notices, and a card all of it.
pub(crate) fn opens_at(bucket: &Bucket, pace: Pace, track: Track) -> Timestamp {
    let burst = match track {
        Track::Notices => pace.burst.saturating_sub(1),
        Track::Files => pace.burst.saturating_sub(2),
        _ => 0,
    };
    (bucket.drained_at - pace.interval.saturating_mul(burst))
        .max(bucket.paused_until)
        .max(bucket.refused_until)
}

pub(crate) fn pass(bucket: &mut Bucket, pace: Pace, now: Timestamp) {
    bucket.drained_at = bucket.drained_at.max(now) + pace.interval;
}

pub(crate) fn of_chat(chat: &Target, can: &Capabilities) -> Pace {
    if chat.is_direct() {
        can.direct_pace
    } else {
        can.group_pace
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_one_by_one() {
        let (mut bucket, pace) = (Bucket::default(), Pace::new(3, Duration::from_secs(2)));
        let sent_at = [(); 5].map(|()| {
            let now = opens_at(&bucket, pace, Track::Notices);
            pass(&mut bucket, pace, now);
            now.as_millis()
        });
        assert_eq!(sent_at, [0, 0, 0, 2000, 4000]);
    }
}
