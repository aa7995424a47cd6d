//! The words that Telegram would turn into a mention, a command or a link of its own accord.

use std::net::Ipv4Addr;
use std::ops::Range;

/// Where they are in `text`, in bytes and in order.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let mut start = 0;
    let live = |chunk: &str| {
        let word = chunk.trim_end();
        let range = start..start + word.len();
        start += chunk.len();
        is_live(word).then_some(range)
    };
    text.split_inclusive(char::is_whitespace)
        .filter_map(live)
        .collect()
}

/// Whether Telegram would make something tappable of `word` that was not meant so. It looks everywhere except in code.
fn is_live(word: &str) -> bool {
    let web_address = ["https://", "http://"]
        .iter()
        .filter_map(|scheme| word.find(scheme))
        .min();
    holds_mention_or_command(word)
        || looks_like_an_address(&word[..web_address.unwrap_or(word.len())])
}

/// `build.sh` and `train.py` are domains too, and new endings keep coming, so any ending of letters counts.
fn looks_like_an_address(word: &str) -> bool {
    let has_domain = word.match_indices('.').any(|(at, _)| {
        let ending = word[at + 1..].chars().take_while(|c| c.is_alphabetic());
        at > 0 && ending.count() >= 2
    });
    let mut numbers = word.split(|c: char| !c.is_ascii_digit() && c != '.');
    has_domain
        || word.contains("://")
        || numbers.any(|number| number.trim_matches('.').parse::<Ipv4Addr>().is_ok())
}

fn holds_mention_or_command(word: &str) -> bool {
    word.match_indices(['@', '/']).any(|(at, sign)| {
        let continues_a_path =
            sign == "/" && word[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/');
        !continues_a_path
            && word[at + 1..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
    })
}
