//! Which files a task takes, and what it remembers of those that it does not.

use crate::base::Error;
use crate::message::{Attachment, Image, LeftOut, Omission};
use crate::task::{MAX_LEFT_OUT, Task};
use crate::{limits, text, view};

/// Bytes in a file's name, which leaves room for a number within any file system's 255.
const NAME: usize = 200;

/// A name becomes a path in the state dir, and a header in a request.
pub(super) fn check_name(name: &str) -> Result<(), Omission> {
    let is_plain = !name.contains(['/', '\\', '\n', '\t']) && text::inert(name) == name;
    let is_sound = is_plain && name.len() <= NAME && !matches!(name.trim(), "" | "." | "..");
    is_sound.then_some(()).ok_or(Omission::BadName)
}

pub(super) fn check_size(size: u64) -> Result<(), Omission> {
    match size {
        0 => Err(Omission::Empty),
        1..=limits::FILE => Ok(()),
        _ => Err(Omission::TooLarge),
    }
}

/// A file may always take the place of one with its name.
pub(super) fn check_room(task: &Task, name: &str) -> Result<(), Omission> {
    let is_other = |file: &&Attachment| file.size.is_some() && file.name != name;
    let others = task.attachments().iter().filter(is_other).count();
    (others < limits::FILES)
        .then_some(())
        .ok_or(Omission::TooMany)
}

/// `name`, or `name-2.ext` and so on if that is taken. Some file systems ignore case.
pub(crate) fn distinct_name<'a>(
    name: &str,
    taken: impl Iterator<Item = &'a str> + Clone,
) -> String {
    let (stem, extension) =
        name.split_at(name.rfind('.').filter(|&at| at > 0).unwrap_or(name.len()));
    let numbered = (2..).map(|number| format!("{stem}-{number}{extension}"));
    std::iter::once(name.to_owned())
        .chain(numbered)
        .find(|name| !taken.clone().any(|other| other.eq_ignore_ascii_case(name)))
        .unwrap_or_default()
}

/// Whether another attempt at the same file may go better. For any other reason, it was another file of that name.
fn may_pass(reason: Omission) -> bool {
    matches!(reason, Omission::Unreadable | Omission::NotKept)
}

pub(super) fn keep(task: &mut Task, name: String, size: u64, image: Option<Image>) {
    let file = Attachment {
        name,
        size: Some(size),
        image,
        left_out: None,
        error: None,
        kept: true,
    };
    let files = &mut task.files.get_or_insert_default().0;
    let is_the_same =
        |other: &Attachment| other.size.is_some() || other.left_out.is_some_and(may_pass);
    match files
        .iter_mut()
        .find(|other| other.name == file.name && is_the_same(other))
    {
        Some(earlier) => *earlier = file,
        None => files.push(file),
    }
}

/// Says whether that is news. A copy that the task already has stays.
pub(super) fn leave_out(task: &mut Task, LeftOut { name, reason }: LeftOut) -> bool {
    let name = text::excerpt(&name, NAME);
    let known = task.attachments();
    if known
        .iter()
        .any(|file| file.name == name && (may_pass(reason) || file.left_out == Some(reason)))
        || known.iter().filter(|file| file.size.is_none()).count() >= MAX_LEFT_OUT
    {
        return false;
    }
    task.files.get_or_insert_default().0.push(Attachment {
        name,
        size: None,
        image: None,
        left_out: Some(reason),
        error: None,
        kept: false,
    });
    true
}

pub(super) fn mark_refused(task: &mut Task, name: &str, why: Option<String>) {
    let mut files = task.files.iter_mut().flat_map(|files| &mut files.0);
    if let Some(file) = files.find(|file| file.name == name && file.size.is_some()) {
        (file.left_out, file.error) = (Some(Omission::Refused), why);
    }
}

/// Returns the names of those that are still kept.
pub(super) fn unmark_refused(task: &mut Task) -> Vec<String> {
    let files = task.files.iter_mut().flat_map(|files| &mut files.0);
    let refused = files.filter(|file| file.kept && file.left_out == Some(Omission::Refused));
    let unmark = |file: &mut Attachment| {
        (file.left_out, file.error) = (None, None);
        file.name.clone()
    };
    refused.map(unmark).collect()
}

pub(super) fn mark_cleared(task: &mut Task) {
    let files = task.files.iter_mut().flat_map(|files| &mut files.0);
    files.for_each(|file| file.kept = false);
}

impl From<LeftOut> for Error {
    fn from(file: LeftOut) -> Self {
        let why = view::omission(file.reason);
        let line = format!("{} is left out: {why}", text::quoted(&file.name));
        match file.reason {
            Omission::TooLarge | Omission::TooMany => Self::too_large(line),
            Omission::NotKept => Self::Unavailable(line),
            _ => Self::invalid(line),
        }
    }
}
