//! A task in brief while it runs, with a bar for its progress.

use std::sync::LazyLock;
use std::time::Duration;

use regex_lite::Regex;

use super::phrases::{
    PROGRESS, brood, facts, headline, runtime, standing, time_left, title, tone, usual_time,
};
use super::{Style, id_in_button, to_look_into};
use crate::base::{Result, Timestamp};
use crate::db::Db;
use crate::message::{Block, Button, Message, Row, Tone};
use crate::task::{self, Status, Task};
use crate::{phrase, text};

pub(super) const TITLE: usize = 300;
/// A wider tree is only counted.
const MAX_STEPS: u32 = 10;
const STEP: usize = 80;

/// The live card, with a row for each task that this one has started for the same readers.
pub(crate) fn card_in_context(db: &Db<'_>, task: &Task, style: &Style) -> Result<Message> {
    let is_small = task.children.is_some_and(|it| it.total <= MAX_STEPS.into());
    let Some(counts) = brood(task).filter(|_| is_small && style.is_detailed()) else {
        return Ok(card(task, style));
    };
    let (mut steps, _) = task::sql::children(db, &task.task_id)?;
    steps.retain(|it| {
        it.conversation == task.conversation && it.requester_user_id == task.requester_user_id
    });
    let rows = steps.iter().rev().map(|step| Row {
        name: title(step, style),
        key: step.task_id.short().into(),
        tone: tone(step),
        blocks: vec![Block::Text(headline(step, STEP, style))],
        buttons: Vec::new(),
    });
    let card = style.with_rows(card(task, style), rows.collect());
    Ok(card.planned(&style.say(counts)))
}

/// Asks before a press stops a whole tree. Either answer leads back to the `place` of that press, or else to the task.
pub fn stop_question(task: &Task, place: Option<&str>, style: &Style) -> Message {
    let id = id_in_button(&task.task_id);
    let back = match (
        place.and_then(|it| it.split_once(' ')),
        &task.parent_task_id,
    ) {
        (Some(("children", offset)), Some(parent)) => {
            format!("children {} {offset}", id_in_button(parent))
        }
        (Some((view @ ("list" | "all"), offset)), _) => format!("{view} {offset}"),
        _ => format!("show {id} @show 0"),
    };
    let stop = Button::new(
        &style.say(phrase!("button-stop-all")),
        format!("stop-all {id}"),
    );
    let title = text::head(&title(task, style), TITLE);
    let blocks = [
        Block::Title(style.say(phrase!("stop-question", title = title))),
        Block::Note(facts(
            task,
            [Some(standing(task, style)), brood(task)],
            style,
        )),
    ];
    style
        .message(blocks)
        .in_tone(Tone::Attention)
        .with_buttons([
            stop.at(place.unwrap_or("show 0")),
            Button::new(&style.say(phrase!("button-keep-running")), back),
        ])
}

/// A task in brief.
pub(super) fn card(task: &Task, style: &Style) -> Message {
    let facts = facts(
        task,
        [
            runtime(task),
            Some(standing(task, style)),
            time_left(task, style).or_else(|| usual_time(task)),
            brood(task),
        ],
        style,
    );
    let mut blocks = vec![
        Block::Title(headline(task, TITLE, style)),
        Block::Note(facts),
    ];
    // Once it has ended, the notice has the details, and the card does not say them again.
    if task.is_active() && style.is_detailed() {
        let words =
            (task.progress_summary.as_ref()).map(|it| text::excerpt(&style.word(it), PROGRESS));
        let figures = task.progress.as_ref().map(ToString::to_string);
        let figures = figures.filter(|figures| Some(figures) != words.as_ref());
        let lines = [task.fraction_done().map(bar), figures, words];
        blocks.extend(lines.into_iter().flatten().map(Block::Text));
    }
    style
        .message(blocks)
        .in_tone(tone(task))
        .with_buttons(to_look_into(task, style))
}

const CELLS: usize = 10;

/// A percentage, or a fraction that is not part of a date or a path.
static MEASURE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?:^|[^\w/.,-])(?:(\d+(?:\.\d+)?) ?%|(\d[\d,]*)(?: ?/ ?| of )(\d[\d,]*)(?:$|[^\w/]))",
    )
    .ok()
});

/// Of progress that holds a percentage or a fraction, like `40%`, `3/10` or `50 of 100`.
fn fraction(progress: &str) -> Option<f64> {
    MEASURE.as_ref()?.captures_iter(progress).find_map(|found| {
        let number = |group| {
            found
                .get(group)
                .and_then(|number| number.as_str().replace(',', "").parse::<f64>().ok())
        };
        let fraction = number(1)
            .map(|percent| percent / 100.0)
            .or_else(|| Some(number(2)? / number(3)?))?;
        (0.0..=1.0).contains(&fraction).then_some(fraction)
    })
}

impl Task {
    /// How far it has got, from 0 to 1, if its progress says.
    pub fn fraction_done(&self) -> Option<f64> {
        match &self.progress {
            _ if self.status() != Status::Running => None,
            Some(figures) => figures.fraction(),
            None => fraction(&text::excerpt(self.progress_summary.as_deref()?, PROGRESS)),
        }
    }

    /// A guess, from its pace up to its last progress, or else from its job's usual time.
    pub fn time_left(&self, now: Timestamp) -> Option<Duration> {
        let started = self
            .started_at
            .filter(|_| self.status() == Status::Running)?;
        let by_pace = |done| {
            Duration::try_from_secs_f64(self.last_activity().since(started).as_secs_f64() / done)
                .ok()
        };
        let usual = self
            .typical_ms
            .map(|usual| Duration::from_millis(usual.unsigned_abs()));
        self.fraction_done()
            .and_then(by_pace)
            .or(usual)?
            .checked_sub(now.since(started))
    }
}

pub(crate) fn bar(fraction: f64) -> String {
    // Rounded down, so that nothing unfinished shows as 100%; the nudge undoes binary rounding, as in 0.29 * 100.
    let percent = (fraction * 100.0 + 1e-9) as usize;
    let filled = percent * CELLS / 100;
    format!(
        "{}{} {percent}%",
        "█".repeat(filled),
        "░".repeat(CELLS - filled)
    )
}

#[cfg(test)]
mod tests {
    fn bar(progress: &str) -> Option<String> {
        super::fraction(progress).map(super::bar)
    }

    #[test]
    fn fractions_and_percentages_make_a_bar() {
        assert_eq!(bar("copied 50 of 100 files").unwrap(), "█████░░░░░ 50%");
        assert_eq!(bar("[3/10] compiling").unwrap(), "███░░░░░░░ 30%");
        assert_eq!(bar("at 99.9%").unwrap(), "█████████░ 99%");
        assert_eq!(bar("29%").unwrap(), "██░░░░░░░░ 29%");
        assert_eq!(bar("1,000 of 4,000").unwrap(), "██░░░░░░░░ 25%");
    }

    #[test]
    fn dates_paths_and_impossible_fractions_do_not() {
        for text in [
            "12/25/2026",
            "reading /srv/1/2",
            "7/3",
            "0/0",
            "250%",
            "working",
        ] {
            assert_eq!(bar(text), None, "{text}");
        }
    }
}
