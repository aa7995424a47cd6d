//! `task_words`: the index that a search reads.

use super::db::Db;
use crate::model::Result;
use crate::rules::searching::Wanted;

/// The last change that is in the index.
pub(crate) fn position(db: &Db<'_>) -> Result<i64> {
    Ok(db
        .value("SELECT seq FROM search_position", [])?
        .unwrap_or(0))
}

pub(crate) fn move_to(db: &Db<'_>, position: i64) -> Result<()> {
    db.execute("UPDATE search_position SET seq = ?1", [position])
        .map(drop)
}

/// Each task's place, with its words. It is one statement, since the index is written out after each.
pub(crate) fn put(db: &Db<'_>, tasks: &[(i64, String)]) -> Result<()> {
    let sql =
        "REPLACE INTO task_words (rowid, words) SELECT value ->> 0, value ->> 1 FROM json_each(?1)";
    db.execute(sql, [serde_json::json!(tasks)]).map(drop)
}

/// The places of the newest `limit` tasks before `place` that may have what is wanted, each with whether it has.
pub(crate) fn candidates(
    db: &Db<'_>,
    wanted: &Wanted,
    place: i64,
    limit: u16,
) -> Result<Vec<(i64, bool)>> {
    let quoted = |trigram: String| format!("\"{}\"", trigram.replace('"', "\"\""));
    let query = Vec::from_iter(wanted.trigrams().into_iter().map(quoted)).join(" ");
    let selection = if query.is_empty() {
        "?1 = ''"
    } else {
        "task_words MATCH ?1"
    };
    let sql = format!(
        "SELECT rowid, words FROM task_words WHERE {selection} AND rowid < ?2 ORDER BY rowid DESC LIMIT ?3"
    );
    db.map(&sql, (query, place, limit), |row| {
        Ok((row.get(0)?, wanted.is_in(&row.get::<_, String>(1)?)))
    })
}
