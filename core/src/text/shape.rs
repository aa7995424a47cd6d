//! What is left of a failure's words without what differs from run to run.
//!
//! Everything is kept unless something marks it as a time, a count or an id: a failure that is told twice costs less
//! than a new one that is not told.

use std::net::{IpAddr, SocketAddr};

const OF_DATES: &str = "mon tue wed thu fri sat sun jan feb mar apr may jun jul aug sep oct nov dec am pm \
    monday tuesday wednesday thursday friday saturday sunday january february march april june july august \
    september october november december";
/// What follows one of these is a code.
const BEFORE_A_CODE: &str =
    "code status errno errcode err error exit exited rc signal sqlstate http smtp port";
/// What follows one of these, or is joined to it, is an id or a measure.
const BEFORE_A_SERIAL: &str = "id uid pid tid req trace span session txn transaction commit run attempt try \
    retry step epoch chunk page line row thread process offset count total size length depth processed took \
    elapsed duration latency time tmp temp";
/// These are numbered too, but they also name machines, like `backup2`, and programs that say a code.
const NUMBERED: &str = "request job task build batch part record item file backup dump log";
/// What comes before one of these is an amount, even if it looks like a code.
const UNITS: &str = "of out b kb mb gb tb kib mib gib ms s sec min h left more failed \
    bytes seconds minutes times errors failures warnings tests entries messages";
/// A number before one of these does not count it.
const LINKS: &str = "for from on in at to by with while when after and but";
/// The ports from here on are handed out afresh for each connection.
const EPHEMERAL: u16 = 32768;
/// A longer number is a time or an id, unless it is said to be a code.
const CODE_DIGITS: usize = 5;

/// Words that hyphens, dots or the like join, such as `db-1.example.org`, and what stands between them and the next.
#[derive(Clone, Copy, Default)]
struct Term<'a> {
    text: &'a str,
    gap: &'a str,
}

pub(crate) fn of(line: &str) -> String {
    let terms = terms(line);
    let is_of_pods = terms.iter().any(|term| is_among("pod pods", term.text));
    let beside = |at: Option<usize>| at.and_then(|at| terms.get(at).copied()).unwrap_or_default();
    let mut steady = Vec::new();
    for (at, &term) in terms.iter().enumerate() {
        let (mut before, after) = (beside(at.checked_sub(1)), beside(Some(at + 1)));
        // Of `exit_code`, the last word counts.
        before.text = before.text.rsplit(['_', '-']).next().unwrap_or_default();
        if is_number(term.text) {
            steady.extend((!is_amount_or_serial(before, term, after)).then_some(term.text));
        } else if term.text.starts_with(char::is_numeric) {
            steady.extend(code_or_address(before, term.text));
        } else {
            steady.extend(steady_words(before, term.text, is_of_pods));
        }
    }
    steady.join(" ").to_lowercase()
}

fn terms(line: &str) -> Vec<Term<'_>> {
    let is_gap = |c: char| !c.is_alphanumeric();
    let (mut terms, mut rest) = (Vec::new(), line.trim_start_matches(is_gap));
    while !rest.is_empty() {
        // The colons of a time or an address hold it together. Those of `status:503` do not.
        let joints = if rest.starts_with(char::is_numeric) {
            "-_.:"
        } else {
            "-_."
        };
        let end = rest.find(|c| is_gap(c) && !joints.contains(c));
        let text = rest[..end.unwrap_or(rest.len())].trim_end_matches(is_gap);
        let after = &rest[text.len()..];
        rest = after.trim_start_matches(is_gap);
        let gap = &after[..after.len() - rest.len()];
        terms.push(Term { text, gap });
    }
    terms
}

/// Of a number that stands by itself.
fn is_amount_or_serial(before: Term<'_>, number: Term<'_>, after: Term<'_>) -> bool {
    let value = number.text.parse().unwrap_or(u16::MAX);
    let is_port = before.gap == ":" || is_among("port", before.text);
    let has_unit = number.gap.starts_with('%') || number.gap == " " && is_unit(after.text);
    // Like `1,024`, `3/10` and `26 Dec`.
    let is_joined = |one: Term<'_>, other: Term<'_>| {
        matches!(one.gap, "," | "/") && is_number(one.text) && is_number(other.text)
    };
    let is_part = is_joined(before, number)
        || is_joined(number, after)
        || is_among(OF_DATES, before.text)
        || is_among(OF_DATES, after.text);
    if has_unit || is_part || is_port && value >= EPHEMERAL {
        return true;
    }
    // `error:` starts any message, and `error 28` names one.
    let starts_message = is_among("error err", before.text) && before.gap == ": ";
    if is_among(BEFORE_A_CODE, before.text) && !starts_message {
        return false;
    }
    // HTTP and SMTP refuse with these.
    let is_status = matches!(value, 400..=599) && !is_among("is are has have", before.text);
    let counts_next_word = number.gap == " "
        && after.text.starts_with(char::is_alphabetic)
        && !is_among(LINKS, after.text)
        && !matches!(before.gap, ":" | "=");
    counts_next_word && !is_status
        || numbers_what_follows(before)
        || is_among("of after", before.text)
        || is_counted(before.text)
        // Like `sshd[4321]`.
        || before.gap == "["
        || number.text.len() > CODE_DIGITS
}

fn numbers_what_follows(Term { text, gap }: Term<'_>) -> bool {
    is_among(BEFORE_A_SERIAL, text) || is_among(NUMBERED, text) && !gap.contains(':')
}

fn is_unit(word: &str) -> bool {
    is_among(UNITS, word) || is_counted(word)
}

/// Like `rows` and `errors`.
fn is_counted(word: &str) -> bool {
    word.strip_suffix('s').is_some_and(|one| {
        is_among(BEFORE_A_SERIAL, one)
            || is_among(NUMBERED, one)
            || is_among("error failure warning", one)
    })
}

/// What is steady in a term that starts with a digit. Most are times, measures and ids.
fn code_or_address<'a>(before: Term<'_>, term: &'a str) -> Option<&'a str> {
    // A longer one is a place in memory.
    let is_hex_code = term
        .strip_prefix("0x")
        .is_some_and(|digits| digits.len() <= 8);
    // Like SMTP's `5.7.1`, or a version.
    let is_dotted = matches!(Vec::from_iter(term.split('.'))[..], [first, _, last] if first.len() == 1 && last.len() <= 3);
    if is_hex_code || is_dotted || is_among("sqlstate", before.text) {
        return Some(term);
    }
    let (ip, fixed) = match term.parse::<SocketAddr>() {
        Ok(socket) if socket.port() < EPHEMERAL => (socket.ip(), term),
        Ok(socket) => (socket.ip(), term.rsplit_once(':')?.0),
        Err(_) => (term.parse().ok()?, term),
    };
    // A private address names a machine. A public one is often the next of a service's many.
    matches!(ip, IpAddr::V4(ip) if ip.is_private() || ip.is_loopback()).then_some(fixed)
}

/// The words of a name, up to where an id or a date begins: the rest of one can look like anything.
fn steady_words<'a>(before: Term<'a>, term: &'a str, is_of_pods: bool) -> Vec<&'a str> {
    let words = Vec::from_iter(term.split(['-', '_', '.']).filter(|word| !word.is_empty()));
    let (mut steady, mut previous, mut is_in_an_id) = (Vec::new(), before, false);
    for (at, &word) in words.iter().enumerate() {
        let has_digit = word.contains(char::is_numeric);
        let is_year = word.len() == 4
            && word.starts_with("20")
            && words.get(at + 1).is_some_and(|next| is_number(next));
        // `backup db1` names what is backed up, and `backup-17` which backup it is.
        let follows_serial = match is_among(NUMBERED, previous.text) {
            true => at > 0 && is_number(word) || is_hex(word) && word.len() >= 5,
            false => is_among(BEFORE_A_SERIAL, previous.text) && (has_digit || is_hex(word)),
        };
        is_in_an_id = is_year
            || follows_serial
            || is_random(word)
            || is_in_an_id && is_hex(word)
            || has_digit && (is_in_an_id || is_numbered(word) || is_among(OF_DATES, previous.text))
            || at > 0 && (is_temporary(previous.text) || is_of_pods && is_pod_suffix(word));
        steady.extend((!is_in_an_id && !is_among(OF_DATES, word)).then_some(word));
        previous = Term {
            text: word,
            gap: "",
        };
    }
    steady
}

/// Like `run41`, `build1234` and `dec26`.
fn is_numbered(word: &str) -> bool {
    let letters = word.trim_end_matches(char::is_numeric);
    let digits = word.len() - letters.len();
    digits > CODE_DIGITS + 1
        || is_among(BEFORE_A_SERIAL, letters)
        || is_among(OF_DATES, letters)
        || is_among(NUMBERED, letters) && digits > 2
}

fn is_random(word: &str) -> bool {
    // A name may end in a number, but seldom has one inside.
    let stem = word.trim_end_matches(char::is_numeric);
    let has_both_cases =
        stem.chars().skip(1).any(char::is_uppercase) && stem.contains(char::is_lowercase);
    stem.contains(char::is_numeric) && (has_both_cases || word.len() >= 10)
        || is_hex(word) && word.len() >= 7
        || is_number(word) && word.len() > CODE_DIGITS
        || word.starts_with("tmp") && word != "tmp"
}

fn is_temporary(word: &str) -> bool {
    word.starts_with("tmp") || word == "temp"
}

/// Kubernetes draws these from an alphabet with no vowels.
fn is_pod_suffix(word: &str) -> bool {
    matches!(word.len(), 5 | 8..=10)
        && word
            .chars()
            .all(|c| "bcdfghjklmnpqrstvwxz2456789".contains(c))
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.chars().all(char::is_numeric)
}

fn is_hex(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_hexdigit())
}

fn is_among(list: &str, word: &str) -> bool {
    (list.split_whitespace()).any(|listed| listed.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {

    /// Each line is some words with `{one|other}` in them.
    fn pairs(lines: &str) -> impl Iterator<Item = (&str, [String; 2])> {
        lines.lines().map(|line| {
            let choose = |side| {
                let parts = line.split(['{', '}']);
                String::from_iter(parts.map(|part| part.split('|').nth(side).unwrap_or(part)))
            };
            (line, [0, 1].map(|side| super::of(&choose(side))))
        })
    }

    #[test]
    fn another_code_or_name_is_another_failure() {
        let lines = "error: {503|401}
            curl: (22) The requested URL returned error: {503|404}
            HTTP/1.1 {502|504}
            upstream answered {500|403} for /api
            request failed (\"status\":{429|500})
            exit code {1|137}
            make: *** [all] Error {1|2}
            [Errno {13|28}]
            SQLSTATE[{42P01|23505}]
            error[{E0308|E0599}]
            cannot reach {db1|s3}
            cannot reach {db1|db2}
            cannot reach {db01|db02}.example.org
            cannot reach {db|cafe}
            no answer in {us-east-1|us-east-2}
            cannot mount /dev/{sda1|sdb1}
            cannot reach 10.0.0.{5|6}
            refused by 127.0.0.1:{5432|6379}
            {403|503} access denied
            backup: {401|403} credentials refused
            curl: ({6|28}) it failed
            ORA-{00942|01017}: it failed
            smtp {550|535}
            the relay said {550|535} rejected
            550 {5.1.1|5.7.1} rejected
            failed with {0x80070005|0x80070070}
            ERROR {1045|1044} (28000): access denied
            exited with {2|3} after a while
            exit code {3221225477|3221225786}
            cannot reach {worker1|worker2}
            cannot reach worker-{1|2}
            cannot reach {dc01|dc02}
            cannot reach {backup1|backup2}
            cannot reach pg-{1001|2002}
            cannot reach {WebServer1|WebServer2}
            cannot reach db-{pgsql|mssql}
            cannot back up: dump {db1|db2} failed
            db:{5432|6379} refused
            pod {web|api}-xkqzp crashed
            {net blip|DISK FULL}";
        for (line, [one, other]) in pairs(lines) {
            assert_ne!(one, other, "{line}");
        }
    }

    #[test]
    fn another_time_count_or_id_is_the_same_failure() {
        let lines = "{Sat Dec 26 03:00:01|Sun Jan  3 13:10:59} UTC {2026|2027} failed
            error: {2027-01-15T03:00:01.503Z|2027-02-01T11:30:00.401Z} failed
            pid {503|401}: req {9f3a-beef|ab12-0c1d} timed out after {30.5s|2s}
            error: {503|401} rows were rejected
            error: {3|17} of {500|404} failed
            took {503|401} ms
            rejected rows: {412|7}
            DISK FULL, {500|0} MB free
            attempt {1|2}/5 of run{41|42}
            lost {5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278|abcdefab-12ab-4cde-face-0123456789ab}
            at commit {abcde12|9f00c1d}
            bad object {deadbeef|12ab34cd}
            pod web-{7d9f8b6c5-xkq2p|55c4f7d9b8-zzqwt} crashed
            cannot write /tmp/{tmp.kQzPwLabcd|tmp.A81bZ0qq7x} or /tmp/{tmpab_cdefg|tmpx81kq0z2}
            cannot read backup-{2027-01-15|2027-02-03}.tar
            read tcp 10.0.0.5:{51234|40022}: reset by 52.1.{2.3|9.77}:443
            queue is {412|97} deep
            {3|7} invalid
            error: {3|7} invalid
            read {1,024|998,120} users, disk at {91|97}%
            pod web-{xkqzp|tmbrw}
            cannot read report-{2027-01-15|2027-02-03}.csv
            [{26/Dec/2026|03/Jan/2027}:03:00:01 +0100] sshd[{812|4321}]: refused
            ./job.sh: line 3: {4321|98765} Killed
            <Pool at {0x7f3a9c1b2d40|0x7fe01200aa10}> closed at {1798218000|1798304400}
            error: 503 (request id {Zx81Kq|ab12})";
        for (line, [one, other]) in pairs(lines) {
            assert_eq!(one, other, "{line}");
        }
    }
}
