//! What is left of a failure's words without what differs from run to run: times, counts and ids.
//!
//! Digits are kept where they say which failure it is: in a code, like `error: 503`, and in a name, like `db1`.

use std::net::{IpAddr, SocketAddr};

const OF_DATES: &str = "mon tue wed thu fri sat sun jan feb mar apr may jun jul aug sep oct nov dec am pm \
    monday tuesday wednesday thursday friday saturday sunday january february march april june july august \
    september october november december";
/// What follows one of these is a code.
const BEFORE_A_CODE: &str =
    "code status errno errcode err error exit exited rc signal sqlstate http port localhost";
/// What follows one of these, or is joined to it, tells one run, try or piece from the next.
const BEFORE_A_SERIAL: &str = "id uid pid tid req request trace span session txn transaction commit run job task \
    build attempt try retry step epoch batch chunk part shard page line row record item file backup dump log \
    worker thread process offset count total size length depth processed after took of at in tmp temp";
/// What comes before one of these is an amount. So is what comes before a plural.
const AFTER_AN_AMOUNT: &str = "of out b kb mb gb tb kib mib gib ms s sec min h left more failed";
/// These end like plurals.
const NO_PLURALS: &str = "is was has as says returns responds gives status https this";
/// The ports from here on are handed out afresh for each connection.
const EPHEMERAL: u16 = 32768;

pub(crate) fn of(line: &str) -> String {
    let is_gap = |c: char| !c.is_alphanumeric() && !"-_.:".contains(c);
    let mut terms = Vec::new();
    for term in line.split(is_gap) {
        let term = term.trim_matches(|c: char| !c.is_alphanumeric());
        // The colons of a time or an address hold it together. Those of `status:503` do not.
        match term.starts_with(char::is_numeric) {
            true => terms.push(term),
            false => terms.extend(term.split(':').filter(|part| !part.is_empty())),
        }
    }
    let lower = Vec::from_iter(terms.iter().map(|term| term.to_lowercase()));
    let beside = |at: Option<usize>| at.and_then(|at| lower.get(at)).map_or("", String::as_str);
    let steady = terms.iter().enumerate().flat_map(|(at, term)| {
        // Of `exit_code`, the last word counts.
        let before = beside(at.checked_sub(1)).rsplit(['_', '-']).next();
        steady_words(before.unwrap_or_default(), term, beside(Some(at + 1)))
    });
    Vec::from_iter(steady).join(" ").to_lowercase()
}

/// A term is words that hyphens, dots or the like join, such as `db-1.example.org`.
fn steady_words<'a>(before: &'a str, term: &'a str, after: &str) -> Vec<&'a str> {
    if is_code(before, term, after) {
        return vec![term];
    }
    if let Some(address) = fixed_address(term) {
        return vec![address];
    }
    let (mut steady, mut previous, mut is_in_an_id) = (Vec::new(), before, false);
    let words = term.split(|c: char| !c.is_alphanumeric());
    for (at, word) in words.filter(|word| !word.is_empty()).enumerate() {
        let is_serial =
            is_among(BEFORE_A_SERIAL, previous) && !is_among("of at in after", previous);
        let is_steady = match word.contains(char::is_numeric) {
            _ if is_in_an_id || is_random(word) => false,
            true if is_serial || is_among(OF_DATES, previous) => false,
            // The 1 of `db-1`.
            true if word.chars().all(char::is_numeric) => at > 0 && word.len() <= 2,
            true => is_name(word),
            false => !(is_serial && is_hex(word) || at > 0 && is_among("tmp temp", previous)),
        };
        // The rest of an id can look like anything.
        is_in_an_id = !is_steady;
        steady.extend((is_steady && !is_among(OF_DATES, word)).then_some(word));
        previous = word;
    }
    steady
}

fn is_code(before: &str, term: &str, after: &str) -> bool {
    let Ok(number) = term.parse::<u16>() else {
        return before == "sqlstate";
    };
    let is_plural = |word: &str| word.ends_with('s') && !is_among(NO_PLURALS, word);
    let is_an_amount = is_among(AFTER_AN_AMOUNT, after) || is_plural(after);
    let is_http_status = matches!(number, 400..=431 | 451 | 500..=511 | 520..=530)
        && !is_among(BEFORE_A_SERIAL, before)
        && !is_plural(before);
    !is_an_amount && (is_http_status || is_among(BEFORE_A_CODE, before) && number < EPHEMERAL)
}

/// A private address names a machine. A public one is often the next of a service's many.
fn fixed_address(term: &str) -> Option<&str> {
    let (ip, fixed) = match term.parse::<SocketAddr>() {
        Ok(socket) if socket.port() < EPHEMERAL => (socket.ip(), term),
        Ok(socket) => (socket.ip(), term.rsplit_once(':')?.0),
        Err(_) => (term.parse().ok()?, term),
    };
    matches!(ip, IpAddr::V4(ip) if ip.is_private() || ip.is_loopback()).then_some(fixed)
}

/// Letters and then a short number, like `s3` and `web01`, or a compiler's code, like `E0308`.
fn is_name(word: &str) -> bool {
    let letters = word.trim_end_matches(char::is_numeric);
    let digits = word.len() - letters.len();
    let is_a_compilers = letters.len() <= 3 && !letters.contains(char::is_lowercase) && digits <= 5;
    let could_be_hex = is_hex(word) && word.len() >= 4 && letters != "db";
    !letters.is_empty()
        && !letters.contains(char::is_numeric)
        && !is_among(BEFORE_A_SERIAL, letters)
        && !is_among(OF_DATES, letters)
        && (is_a_compilers || digits <= 3 && !could_be_hex)
}

fn is_random(word: &str) -> bool {
    let has_capital_inside = word.chars().skip(1).any(char::is_uppercase);
    let is_jumbled =
        has_capital_inside && word.contains(char::is_lowercase) && word.contains(char::is_numeric);
    is_jumbled || is_hex(word) && word.len() >= 6 || word.starts_with("tmp") && word != "tmp"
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
            attempt {1|2}/5 of run{41|42} on worker-{3|12}
            lost {5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278|abcdefab-12ab-4cde-face-0123456789ab}
            at commit {abcde12|9f00c1d}
            bad object {deadbeef|12ab34cd}
            pod web-{7d9f8b6c5-xkq2p|55c4f7d9b8-zzqwt} crashed
            cannot write /tmp/{tmp.kQzPwLabcd|tmp.A81bZ0qq7x} or /tmp/{tmpab_cdefg|tmpx81kq0z2}
            cannot read backup-{2027-01-15|2027-02-03}.tar
            read tcp 10.0.0.5:{51234|40022}: reset by 52.1.{2.3|9.77}:443
            error: 503 (request id {Zx81Kq|ab12})";
        for (line, [one, other]) in pairs(lines) {
            assert_eq!(one, other, "{line}");
        }
    }
}
