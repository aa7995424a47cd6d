//! Choosing the words that a notice goes out in: its own, or a digest's.

use std::collections::HashSet;

use super::{dispatch, narrate, settle, show_question};
use crate::model::{AccountSettings, Delivery, Hold, Kind, Message, Phrase, Result, State, Task};
use crate::phrase;
use crate::rules::settlement::Enclosure;
use crate::rules::wording::{self, Style};
use crate::rules::{addressing, card};
use crate::store::{Db, deliveries, job_runs, tasks};

/// A backlog this short goes as separate notices, each in full.
const MAX_SEPARATE: usize = 3;

const MAX_DIGESTED: u32 = 200;

/// The message that `head` goes out in, with every notice that it stands for. `None` if `head` was set aside.
pub(super) fn message_for(
    db: &Db<'_>,
    mut head: Delivery,
    account: AccountSettings,
) -> Result<Option<(Message, Vec<Delivery>)>> {
    if let Some(message) = head
        .message
        .clone()
        .filter(|_| head.kind.tells_the_result())
    {
        let notices = deliveries::sharing_message(db, &head)?;
        let kinds: Vec<_> = notices.iter().map(|notice| notice.kind).collect();
        let message = match tasks::get(db, &head.task_id)? {
            Some(task) => dated(message, &task, &kinds, &Style::new(account, db.now)),
            None => message,
        };
        return Ok(Some((message, notices)));
    }
    let Some(task) = tasks::get(db, &head.task_id)? else {
        return settle::give_up(db, head, Hold::Refused, "its task cannot be read".into())
            .map(|()| None);
    };
    if head.kind == Kind::Question {
        return show_question::message_for(db, head, &task, account);
    }
    if matches!(head.kind, Kind::File | Kind::Log) {
        return dispatch::message_for(db, head, &task, account);
    }
    if card::is_overtaken(&head, &task, &account.capabilities) {
        head.enter(
            if head.message_id.is_some() {
                State::Sent
            } else {
                State::Dropped
            },
            None,
        );
        return deliveries::save(db, &mut head).map(|()| None);
    }
    let (backlog, style) = (backlog(db, &head, &account)?, Style::new(account, db.now));
    if backlog.len() > MAX_SEPARATE {
        return digest(db, backlog, &style).map(Some);
    }
    let style = style.brief_if(head.brief);
    let message = if head.kind == Kind::Card {
        wording::card(&task, &style)
    } else {
        dated(
            narrate::notice(db, &task, &head, style.clone())?,
            &task,
            &[head.kind],
            &style,
        )
    };
    Ok(Some((message, vec![head])))
}

/// Why the message that stands for `notices` may not be news.
pub(super) fn caveat(
    db: &Db<'_>,
    notices: &[Delivery],
    may_repeat: bool,
) -> Result<Option<Phrase>> {
    for notice in notices
        .iter()
        .filter(|it| it.message_id.is_none() && it.kind != Kind::Log)
    {
        if tasks::is_restored(db, &notice.task_id)? {
            return Ok(Some(phrase!("notice-restored")));
        }
    }
    Ok(may_repeat.then(|| phrase!("notice-repeat")))
}

/// The file that `row` sends, if it sends one.
pub(super) fn file_in(db: &Db<'_>, row: &Delivery) -> Result<Option<Enclosure>> {
    let Some(name) = &row.file else {
        return Ok(None);
    };
    let (task, is_log) = (tasks::get(db, &row.task_id)?, row.kind == Kind::Log);
    let mut files = task.iter().flat_map(Task::attachments);
    let image = files.find(|file| file.name == *name && !is_log);
    Ok(Some(Enclosure {
        task: row.task_id.clone(),
        name: name.clone(),
        image: image.and_then(|file| file.image.clone()),
        is_log,
    }))
}

fn digest(
    db: &Db<'_>,
    mut backlog: Vec<(Delivery, Task)>,
    style: &Style,
) -> Result<(Message, Vec<Delivery>)> {
    let entries: Vec<_> = backlog
        .iter()
        .map(|(notice, task)| (task, notice.brief))
        .collect();
    let (mut message, named) = wording::digest(&entries, style);
    backlog.retain(|(_, task)| named.contains(&task.task_id));
    let mut jobs = HashSet::new();
    for (_, task) in backlog
        .iter()
        .rev()
        .filter(|(_, task)| jobs.insert(&task.source_id))
    {
        if let Some(tally) = job_runs::closed_sweep(db, task, &named)? {
            message = style.extended(message, wording::total(&tally, style));
        }
    }
    if let Some((_, first)) = backlog.first() {
        let kinds: Vec<_> = backlog.iter().map(|(notice, _)| notice.kind).collect();
        message = dated(message, first, &kinds, style);
    }
    Ok((
        message,
        backlog.into_iter().map(|(notice, _)| notice).collect(),
    ))
}

/// `message`, which stands for notices of these `kinds`, with the time of the first one's ending if it is late.
fn dated(message: Message, first: &Task, kinds: &[Kind], style: &Style) -> Message {
    let ended_at = match kinds.first() {
        Some(Kind::Result | Kind::Recovery | Kind::Correction | Kind::Flapping) => first.ended_at,
        Some(Kind::LateResult) => first.late_result.as_ref().map(|late| late.ended_at),
        _ => None,
    };
    match ended_at {
        Some(ended_at) => wording::dated(message, ended_at, kinds.len() > 1, style),
        None => message,
    }
}

/// The run of plain results, starting with `head`, that a digest could stand for. Like any message, it pings one
/// person at most.
fn backlog(
    db: &Db<'_>,
    head: &Delivery,
    account: &AccountSettings,
) -> Result<Vec<(Delivery, Task)>> {
    let (mut backlog, mut pinged) = (Vec::new(), None);
    if wording::is_digestible(head) {
        for notice in deliveries::queued_with(db, head, MAX_DIGESTED)?
            .into_iter()
            .take_while(wording::is_digestible)
        {
            // A digest's one line has no room for the results that a task speaks for.
            if deliveries::tells_of_others(db, &notice.task_id)? {
                break;
            }
            let Some(task) = tasks::get(db, &notice.task_id)? else {
                continue;
            };
            // Nor for the files that were left out.
            if task.has_omissions() {
                break;
            }
            if let Some(target) = &notice.target
                && let Some(user) = addressing::pinged(&task, notice.kind, target, account)
                && pinged.get_or_insert_with(|| user.clone()) != user
            {
                break;
            }
            backlog.push((notice, task));
        }
    }
    Ok(backlog)
}
