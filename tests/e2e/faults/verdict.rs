//! Judges a run by what the platforms saw, and never by what the ledger says of itself.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use taskbell_loopback::{CallKind, Fault, Seen};

use super::storm::{Storm, label};

const NONCE_WINDOW: Duration = Duration::from_mins(2);
/// A request can reach its server just after its sender was killed.
const IN_TRANSIT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct Verdict {
    pub acknowledged: usize,
    pub processes_killed: usize,
    pub faults: BTreeMap<String, usize>,
    pub messages: usize,
    pub repeats: usize,
    pub lost: usize,
    pub misrouted: usize,
    pub unmarked_repeats: usize,
    /// With neither a dropped reply nor a kill since the copy before.
    pub unexplained_repeats: usize,
    pub repeats_within_a_nonce_window: usize,
}

impl Verdict {
    pub fn is_clean(&self) -> bool {
        let Self {
            lost,
            misrouted,
            unmarked_repeats,
            unexplained_repeats,
            repeats_within_a_nonce_window,
            ..
        } = self;
        lost + misrouted + unmarked_repeats + unexplained_repeats + repeats_within_a_nonce_window
            == 0
    }
}

/// The numbers of the results that `text` names.
fn results_in(text: &str) -> impl Iterator<Item = usize> {
    text.split("result")
        .filter_map(|rest| rest.get(..5)?.parse().ok())
}

impl Storm {
    pub fn verdict(&self) -> Verdict {
        let kills = self.kills.lock().unwrap();
        let acknowledged = self.acknowledged.load(Ordering::SeqCst);
        let mut verdict = Verdict {
            acknowledged,
            processes_killed: kills.len(),
            ..Verdict::default()
        };
        let mut copies: HashMap<usize, Vec<Seen>> = HashMap::new();
        let mut dropped_replies: Vec<(Instant, String)> = Vec::new();
        for server in &self.servers {
            verdict.messages += server.message_count();
            for seen in server.all_messages() {
                results_in(&seen.text)
                    .for_each(|number| copies.entry(number).or_default().push(seen.clone()));
            }
            for call in server
                .calls()
                .into_iter()
                .filter(|call| call.kind == CallKind::Send)
            {
                let Some(fault) = call.fault else { continue };
                *verdict.faults.entry(format!("{fault:?}")).or_default() += 1;
                if matches!(fault, Fault::DropReply) {
                    dropped_replies.push((call.at, call.body.to_string()));
                }
            }
        }
        for (number, address) in self.addresses.iter().enumerate() {
            let is_in_place = |seen: &Seen| seen.chat == address.chat && seen.bot == address.bot;
            let (placed, strayed): (Vec<_>, Vec<_>) = copies
                .remove(&number)
                .into_iter()
                .flatten()
                .partition(is_in_place);
            verdict.lost += usize::from(placed.is_empty());
            verdict.misrouted += strayed.len();
            for [earlier, repeat] in placed.array_windows() {
                let between = earlier.at - IN_TRANSIT..repeat.at;
                let was_uncertain = kills
                    .iter()
                    .any(|kill| kill.start < between.end && between.start <= kill.end)
                    || dropped_replies
                        .iter()
                        .any(|(at, body)| between.contains(at) && body.contains(&label(number)));
                let has_nonces = self.servers[address.server].platform().drops_repeats();
                verdict.repeats += 1;
                verdict.unmarked_repeats += usize::from(!repeat.text.contains("may be a repeat"));
                verdict.unexplained_repeats += usize::from(!was_uncertain);
                verdict.repeats_within_a_nonce_window +=
                    usize::from(has_nonces && repeat.at - earlier.at < NONCE_WINDOW);
            }
        }
        verdict
    }
}
