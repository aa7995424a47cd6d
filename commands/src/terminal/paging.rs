//! Printing a list that the ledger gives a page at a time.

use serde::Serialize;
use taskbell_core::task::Cursor;
use taskbell_core::{Error, Result};

use super::Terminal;
use super::output::{Format, unwritable};
use crate::Ledger;

/// How many rows a person is shown unless they ask for more.
const TABLE_ROWS: usize = 50;

/// How much of a list to print, and how.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::Args)]
pub(super) struct Extent {
    /// No more than this many [default: 50, or all with --json]
    #[arg(long, value_name = "N", value_parser = parse_limit)]
    limit: Option<usize>,
    #[command(flatten)]
    format: Format,
}

fn parse_limit(text: &str) -> Result<usize> {
    text.parse()
        .ok()
        .filter(|&limit| limit > 0)
        .ok_or_else(|| Error::Invalid("give a whole number above zero".into()))
}

/// Some rows, and where the next ones start if there are more.
pub(super) type Rows<T> = (Vec<T>, Option<Cursor>);

/// A query whose rows come newest first.
pub(super) trait Listing {
    type Row: Serialize;
    /// What the rows are, in the plural.
    const NAME: &str;

    /// The members of the JSON object that repeat the query.
    fn echo(&self) -> String;

    /// No more than `wanted` rows.
    async fn page(
        &self,
        ledger: &Ledger,
        from: Option<Cursor>,
        wanted: usize,
    ) -> Result<Rows<Self::Row>>;

    async fn table(&self, terminal: &Terminal<'_>, rows: Vec<Self::Row>) -> Result<String>;
}

impl Terminal<'_> {
    pub(super) async fn print_list(&mut self, query: &impl Listing, extent: Extent) -> Result<()> {
        if extent.format.json {
            self.stream_json(query, extent.limit).await
        } else {
            self.print_table(query, extent.limit).await
        }
    }

    /// Holds two pages at most. The brackets close only after the last, so a list that broke off does not parse.
    async fn stream_json<L: Listing>(&mut self, query: &L, limit: Option<usize>) -> Result<()> {
        let (ledger, limit) = (self.ledger, limit.unwrap_or(usize::MAX));
        let mut next = Some(query.page(ledger, None, limit).await?);
        let mut buffer = format!(r#"{{{},"{}":["#, query.echo(), L::NAME).into_bytes();
        let mut count = 0;
        while let Some((rows, cursor)) = next.filter(|_| !self.out.is_closed()) {
            let left = limit.saturating_sub(count + rows.len());
            let read_ahead = async {
                let cursor = cursor.filter(|_| left > 0)?;
                Some(query.page(ledger, Some(cursor), left).await)
            };
            // The rows are also freed here, while the next ones are being read.
            let print = async {
                for row in rows {
                    buffer.extend_from_slice(if count == 0 { b"\n" } else { b",\n" });
                    serde_json::to_writer(&mut buffer, &row).map_err(unwritable)?;
                    count += 1;
                }
                self.out.bytes(&buffer)
            };
            let (page, printed) = tokio::join!(biased; read_ahead, print);
            printed?;
            buffer.clear();
            next = page.transpose()?;
        }
        self.out.line(format_args!("\n],\"count\":{count}}}"))
    }

    async fn print_table<L: Listing>(&mut self, query: &L, limit: Option<usize>) -> Result<()> {
        let wanted = limit.unwrap_or(TABLE_ROWS);
        let (mut rows, mut cursor) = query.page(self.ledger, None, wanted).await?;
        while cursor.is_some() && rows.len() < wanted {
            let (more, next) = query.page(self.ledger, cursor, wanted - rows.len()).await?;
            rows.extend(more);
            cursor = next;
        }
        if rows.is_empty() {
            return self.out.line(format_args!("No {}", L::NAME));
        }
        let table = query.table(self, rows).await?;
        self.out.line(table)?;
        if cursor.is_some() && limit.is_none() {
            self.out.line(format_args!(
                "These are the newest {wanted}; for more, use --limit"
            ))?;
        }
        Ok(())
    }
}
