//! Finding web addresses in text.

/// A run of text.
pub enum Piece<'a> {
    /// Anything but a link.
    Words(&'a str),
    /// An address with no character that is markup inside a link.
    Link(&'a str),
}

/// All of `text`, in order, so that its web addresses can stay tappable where escaping would break them.
pub fn split_links(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut done = 0;
    for (start, _) in text.match_indices("http") {
        if let Some(link) = link_at(&text[start..]).filter(|_| start >= done) {
            pieces.extend((start > done).then(|| Piece::Words(&text[done..start])));
            pieces.push(Piece::Link(link));
            done = start + link.len();
        }
    }
    pieces.extend((done < text.len()).then(|| Piece::Words(&text[done..])));
    pieces
}

fn link_at(text: &str) -> Option<&str> {
    let end = text
        .find(|c: char| !c.is_ascii_alphanumeric() && !"-._:/?#&=%+,;".contains(c))
        .unwrap_or(text.len());
    // Half an address would lead somewhere else, so one that goes on, or was cut, stays plain.
    let is_whole = text[end..]
        .chars()
        .next()
        .is_none_or(|next| next.is_whitespace() || ")]>\"'".contains(next));
    let link = text[..end].trim_end_matches(['.', ',', ':', ';', '?']);
    let is_web = link.starts_with("https://") || link.starts_with("http://");
    (is_whole && is_web && url::Url::parse(link).is_ok()).then_some(link)
}
