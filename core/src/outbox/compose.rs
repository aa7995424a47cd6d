//! Choosing the words that a notice goes out in, and whom it is addressed to.

use std::collections::HashSet;

use super::rules::{self, Enclosure};
use super::settle;
use crate::base::Result;
use crate::db::Db;
use crate::message::{Addressee, Message, Tone};
use crate::notice::{self, Hold, Kind, Notice, Stands, State};
use crate::question::{self, Withheld};
use crate::route::Target;
use crate::settings::{AccountSettings, Detail};
use crate::task::{self, Task, audience};
use crate::text::Phrase;
use crate::view::{self, Style};
use crate::{files, phrase, session};

/// A backlog this short goes as separate notices, each in full.
const MAX_SEPARATE: usize = 3;

const MAX_DIGESTED: u32 = 200;

/// The message that `head` goes out in, with every notice that it stands for. `None` if `head` was set aside.
pub(super) fn message_for(
    db: &Db<'_>,
    mut head: Notice,
    account: AccountSettings,
) -> Result<Option<(Message, Vec<Notice>)>> {
    if let Some(message) = head
        .message
        .clone()
        .filter(|_| head.kind().tells_the_result())
    {
        let notices = notice::sql::sharing_message(db, &head)?;
        let kinds: Vec<_> = notices.iter().map(|notice| notice.kind()).collect();
        let message = match task::sql::get(db, &head.task_id)? {
            Some(task) => dated(message, &task, &kinds, &Style::new(account, db.now)),
            None => message,
        };
        return Ok(Some((message, notices)));
    }
    let Some(task) = task::sql::get(db, &head.task_id)? else {
        return settle::give_up(db, head, Hold::Refused, "its task cannot be read".into())
            .map(|()| None);
    };
    if head.kind() == Kind::Question {
        return question_message(db, head, &task, account);
    }
    if matches!(head.kind(), Kind::File | Kind::Log) {
        return files::sending::message_for(db, head, &task, account);
    }
    if notice::rules::is_overtaken(&head, &task, &account.capabilities) {
        head.stands = match head.message_id.is_some() {
            true => Stands::Sent,
            false => Stands::Dropped,
        };
        return notice::sql::save(db, &mut head).map(|()| None);
    }
    let (backlog, style) = (backlog(db, &head, &account)?, Style::new(account, db.now));
    if backlog.len() > MAX_SEPARATE {
        return digest(db, backlog, &style).map(Some);
    }
    let style = style.brief_if(head.brief);
    let message = if head.kind() == Kind::Card {
        view::card_in_context(db, &task, &style)?
    } else {
        dated(
            view::notice_in_context(db, &task, &head, style.clone())?,
            &task,
            &[head.kind()],
            &style,
        )
    };
    Ok(Some((message, vec![head])))
}

/// Why the message that stands for `notices` may not be news.
pub(super) fn caveat(db: &Db<'_>, notices: &[Notice], may_repeat: bool) -> Result<Option<Phrase>> {
    for notice in notices
        .iter()
        .filter(|it| it.message_id.is_none() && it.kind() != Kind::Log)
    {
        if task::sql::is_restored(db, &notice.task_id)? {
            return Ok(Some(phrase!("notice-restored")));
        }
    }
    Ok(may_repeat.then(|| phrase!("notice-repeat")))
}

/// Whether the message that stands for `notices` asks something or tells of trouble, and so rings at any hour.
pub(super) fn needs_attention(db: &Db<'_>, notices: &[Notice]) -> Result<bool> {
    for notice in notices {
        let Some(task) = task::sql::get(db, &notice.task_id)? else {
            continue;
        };
        let included = notice::sql::told_with(db, &task.task_id, &[State::Included])?;
        let below = task::sql::spoken_for(db, &task)?;
        let is_trouble = |it: &Task| matches!(view::tone(it), Tone::Bad | Tone::Attention);
        if matches!(notice.kind(), Kind::Question | Kind::Stall)
            || notice.kind() != Kind::Card
                && included.iter().chain(&below).chain([&task]).any(is_trouble)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The file that `row` sends, if it sends one.
pub(super) fn file_in(db: &Db<'_>, row: &Notice) -> Result<Option<Enclosure>> {
    let Some(name) = row.file() else {
        return Ok(None);
    };
    let (task, is_log) = (task::sql::get(db, &row.task_id)?, row.kind() == Kind::Log);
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
    mut backlog: Vec<(Notice, Task)>,
    style: &Style,
) -> Result<(Message, Vec<Notice>)> {
    let entries: Vec<_> = backlog
        .iter()
        .map(|(notice, task)| (task, notice.brief))
        .collect();
    let (mut message, named) = view::digest(&entries, style);
    backlog.retain(|(_, task)| named.contains(&task.task_id));
    let mut jobs = HashSet::new();
    for (_, task) in backlog
        .iter()
        .rev()
        .filter(|(_, task)| jobs.insert(&task.source_id))
    {
        if let Some(tally) = task::sql::closed_batch(db, task, &named)? {
            message = style.extended(message, view::total(&tally, style));
        }
    }
    if let Some((_, first)) = backlog.first() {
        let kinds: Vec<_> = backlog.iter().map(|(notice, _)| notice.kind()).collect();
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
        Some(Kind::Result | Kind::Recovery | Kind::Correction | Kind::Flapping) => first.ended_at(),
        Some(Kind::LateResult) => first.late_result().map(|late| late.ended_at),
        _ => None,
    };
    match ended_at {
        Some(ended_at) => view::dated(message, ended_at, kinds.len() > 1, style),
        None => message,
    }
}

/// The run of plain results, starting with `head`, that a digest could stand for. Like any message, it pings one
/// person at most.
fn backlog(db: &Db<'_>, head: &Notice, account: &AccountSettings) -> Result<Vec<(Notice, Task)>> {
    let (mut backlog, mut pinged, mut answers) = (Vec::new(), None, None);
    if view::is_digestible(head) {
        for notice in notice::sql::queued_with(db, head, MAX_DIGESTED)?
            .into_iter()
            .take_while(view::is_digestible)
        {
            // A digest's one line has no room for the results that a task speaks for.
            if notice::sql::tells_of_others(db, &notice.task_id)? {
                break;
            }
            let Some(task) = task::sql::get(db, &notice.task_id)? else {
                continue;
            };
            // Nor for a host's buttons, or the files that do not follow it.
            let has_buttons = task.end().is_some_and(|end| end.buttons.is_some());
            if has_buttons || task.has_omissions() || notice.brief && !task.attachments().is_empty()
            {
                break;
            }
            // In a group, each ask gets an answer of its own.
            let ask = task
                .asked_by_message()
                .filter(|_| notice::rules::is_for_a_group(&task))
                .cloned();
            if *answers.get_or_insert_with(|| ask.clone()) != ask {
                break;
            }
            if let Some(target) = &notice.target
                && let Some(user) = rules::pinged(&task, notice.kind(), target, account)
                && pinged.get_or_insert_with(|| user.clone()) != user
            {
                break;
            }
            backlog.push((notice, task));
        }
    }
    Ok(backlog)
}

/// `None` if `notice` was set aside.
fn question_message(
    db: &Db<'_>,
    mut notice: Notice,
    task: &Task,
    account: AccountSettings,
) -> Result<Option<(Message, Vec<Notice>)>> {
    let Some(mut question) = question::sql::put_by(db, &notice)? else {
        let why = "its question cannot be read".into();
        return settle::give_up(db, notice, Hold::Unreadable, why).map(|()| None);
    };
    let is_posted = notice.message_id.is_some();
    if !(question.is_open() || is_posted && account.capabilities.edits) {
        notice.stands = match is_posted {
            true => Stands::Sent,
            false => Stands::Dropped,
        };
        return notice::sql::save(db, &mut notice).map(|()| None);
    }
    if let Some(why) = question::rules::deafness(&account).filter(|_| !is_posted) {
        return settle::give_up(db, notice, Hold::NoAccount, why.to_string()).map(|()| None);
    }
    let is_status_only = account.detail == Detail::Status;
    let style = Style::new(account, db.now);
    // Only the sender knows how much its account may show, and how much fits in a message there.
    if question.pages.0.is_empty() {
        if is_status_only && (question.permission || question.detail.is_some()) {
            question.withheld = Some(Withheld::StatusOnly);
        }
        question.pages = question::words::question_pages(&question, &style);
        question::sql::save(db, &question)?;
        question::asking::refresh_waiting(db, &mut task.clone())?;
    }
    notice.outdated = false;
    Ok(Some((
        question::words::question(&question, task, &style),
        vec![notice],
    )))
}

/// Of the message that stands for `notices`. A digest answers no single message.
pub(super) fn addressee(
    db: &Db<'_>,
    notices: &[Notice],
    target: &Target,
    account: &AccountSettings,
) -> Result<Addressee> {
    let mut addressee = Addressee::default();
    for notice in notices.iter().filter(|notice| notice.file().is_none()) {
        let Some(task) = task::sql::get(db, &notice.task_id)? else {
            continue;
        };
        let included = notice::sql::told_with(db, &task.task_id, &[State::Included])?;
        if let Some(user) = (included.iter().chain([&task]))
            .find_map(|it| rules::pinged(it, notice.kind(), target, account))
            && !is_continuation(db, notice)?
        {
            addressee.user = Some(user.clone());
        }
        let is_an_answer =
            notice.kind() == Kind::Reply || notice.brief && notice.kind().tells_the_result();
        let task = if is_an_answer {
            asked_for(db, task)?
        } else {
            task
        };
        if let ([_], Some(asked)) = (notices, audience::asked_in(&task)) {
            let asked_now = session::sql::current_name(db, &asked)?;
            addressee.reply_to = rules::answered(&task, &asked_now, target, account).cloned();
        }
    }
    Ok(addressee)
}

/// The task that a message asked for: this one, or else the nearest above it.
fn asked_for(db: &Db<'_>, task: Task) -> Result<Task> {
    if task.asked_by_message().is_some() {
        return Ok(task);
    }
    let is_its_ask = |it: &Task| {
        it.asked_by_message().is_some() && it.requester_user_id == task.requester_user_id
    };
    Ok(task::sql::ancestors(db, &task)?
        .into_iter()
        .find(is_its_ask)
        .unwrap_or(task))
}

/// A long question or an agent's long reply comes in parts, and pings once.
fn is_continuation(db: &Db<'_>, notice: &Notice) -> Result<bool> {
    if let Some(id) = notice.question_id() {
        return Ok(question::sql::get(db, id)?.is_some_and(|question| question.pages_sent > 0));
    }
    Ok(notice.kind() == Kind::Reply
        && notice::sql::of_task(db, &notice.task_id)?
            .iter()
            .any(|other| other.kind() == Kind::Reply && other.id < notice.id))
}
