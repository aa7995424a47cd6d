//! When the live card is due: whenever the posted message is out of date.

use std::time::Duration;

use crate::model::{Capabilities, Delivery, Kind, NotifyPolicy, State, Task, Timestamp, Track};

/// Progress that comes faster than this is coalesced.
const MIN_EDIT_INTERVAL: Duration = Duration::from_secs(3);

/// A quiet task's elapsed time is refreshed this often at first, and more rarely as it grows.
const MIN_TICK: Duration = Duration::from_secs(30);

pub(crate) fn is_live(task: &Task) -> bool {
    task.status.is_active() && task.notify_policy == NotifyPolicy::StateChanges && !task.imported
}

/// Makes the card due, since its task has changed. Says whether that changed the card.
pub(crate) fn outdate(card: &mut Delivery, task: &Task, now: Timestamp) -> bool {
    let soonest = if task.status.is_active() {
        card.updated_at + MIN_EDIT_INTERVAL
    } else {
        now
    };
    let was_on = std::mem::replace(&mut card.track, track_of(card.message_id.is_some(), task));
    match card.state {
        State::Sending => (card.outdated, card.track) = (true, was_on),
        State::Pending if card.failing_since.is_some() || card.due(now) <= soonest => {
            return card.track != was_on;
        }
        State::Pending | State::Sent => card.enter(State::Pending, Some(soonest)),
        _ => return false,
    }
    true
}

fn track_of(is_posted: bool, task: &Task) -> Track {
    match (is_posted, task.status.is_active()) {
        (false, _) => Track::FirstCards,
        (true, true) => Track::Edits,
        (true, false) => Track::LastEdits,
    }
}

/// After a card was posted or edited: when it is due again, if ever.
pub(crate) fn schedule_next(card: &mut Delivery, task: &Task, now: Timestamp) {
    let delay = match (std::mem::take(&mut card.outdated), is_live(task)) {
        (true, true) => MIN_EDIT_INTERVAL,
        (true, false) => Duration::ZERO,
        (false, true) => MIN_TICK.max(task.elapsed(now) / 10),
        (false, false) => return card.enter(State::Sent, None),
    };
    card.track = track_of(true, task);
    card.enter(State::Pending, Some(now + delay));
}

/// Whether a card or a warning has nothing true left to say. A posted card is closed when its task ends, whatever the
/// policy has become.
pub(crate) fn is_overtaken(notice: &Delivery, task: &Task, can: &Capabilities) -> bool {
    match notice.kind {
        Kind::Card => {
            !can.edits || !is_live(task) && (notice.message_id.is_none() || task.status.is_active())
        }
        Kind::Stall => !task.status.is_active(),
        _ => false,
    }
}
